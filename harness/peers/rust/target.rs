//! lane/peer_pool.h and laneway/load.h, for the peers that are written in Rust.
#![allow(dead_code)] // no peer needs it all

use std::os::raw::{c_int, c_void};

const LW_OK: c_int = 0;
pub const MIDDLE_THREADS: u32 = 2;
pub const STANDING_TIMERS: u32 = 1_000_000;

pub fn timer_delay_ms(n: u32) -> u64 {
    u64::from(3_600_000 + n.wrapping_mul(2_654_435_761) % 3_600_000)
}

/// An opaque word, which any thread may hold.
pub type Ticket = usize;

extern "C" {
    fn lw_load_task(ticket: Ticket);
}

pub fn run(ticket: Ticket) {
    unsafe { lw_load_task(ticket) }
}

/// A task with a result.
pub fn answer(ticket: Ticket) -> Ticket {
    run(ticket);
    ticket
}

/// A job. Producers call it from several threads at once.
pub trait Job: Sync + 'static {
    fn post(&self, ticket: Ticket);

    fn post_batch(&self, tickets: &[Ticket]) {
        for &ticket in tickets {
            self.post(ticket);
        }
    }
}

/// lw_load_target.
#[repr(C)]
pub struct Target {
    job: *const c_void,
    post: unsafe extern "C" fn(*const c_void, c_int, Ticket) -> c_int,
    post_batch: unsafe extern "C" fn(*const c_void, c_int, *const Ticket, usize, *mut usize) -> c_int,
    may_discard: bool,
}

unsafe extern "C" fn post<J: Job>(job: *const c_void, _priority: c_int, ticket: Ticket) -> c_int {
    (*job.cast::<J>()).post(ticket);
    LW_OK
}

unsafe extern "C" fn post_batch<J: Job>(
    job: *const c_void,
    _priority: c_int,
    tickets: *const Ticket,
    count: usize,
    taken: *mut usize,
) -> c_int {
    (*job.cast::<J>()).post_batch(std::slice::from_raw_parts(tickets, count));
    *taken = count;
    LW_OK
}

/// The job lasts until the trial's process ends.
pub fn target<J: Job>(job: J) -> Target {
    Target {
        job: Box::into_raw(Box::new(job)).cast(),
        post: post::<J>,
        post_batch: post_batch::<J>,
        may_discard: false,
    }
}
