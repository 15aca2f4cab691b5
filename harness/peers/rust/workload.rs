//! pattern/workload.h, for the peers that are written in Rust.
#![allow(dead_code)] // no peer needs it all

pub const PIPELINE_STAGES: usize = 3;

#[repr(C)]
pub struct Workload {
    pub count: usize,
    pub keys: usize,
    pub window: usize,
    pub start: extern "C" fn(),
    pub stop: extern "C" fn(),
    pub weigh: extern "C" fn(),
    pub task: extern "C" fn(usize),
    pub message: extern "C" fn(usize),
    pub source: extern "C" fn() -> usize,
    pub stage: extern "C" fn(usize, usize) -> usize,
    pub sink: extern "C" fn(usize),
    pub due: extern "C" fn(usize) -> u64,
    pub fire: extern "C" fn(usize),
}

pub type Work = &'static Workload;

impl Workload {
    pub fn items(&self) -> impl Iterator<Item = usize> + '_ {
        std::iter::from_fn(|| Some((self.source)()).filter(|&item| item != 0))
    }

    /// The window, shared among the channels of a pipeline.
    pub fn channel_capacity(&self) -> usize {
        (self.window / (PIPELINE_STAGES + 1)).max(1)
    }
}
