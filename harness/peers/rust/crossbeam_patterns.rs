//! Threads joined by bounded crossbeam channels.
use crate::workload::{Work, PIPELINE_STAGES};
use crate::CAPACITY;
use crossbeam_channel::{bounded, Sender};
use std::thread::spawn;

type Task = (extern "C" fn(usize), usize);

pub struct Pools {
    shared: Sender<Task>,
    shards: Vec<Sender<Task>>,
}

fn served_by(threads: u32) -> Sender<Task> {
    let (sender, receiver) = bounded::<Task>(CAPACITY);
    for _ in 0..threads {
        let tasks = receiver.clone();
        spawn(move || tasks.iter().for_each(|(task, unit)| task(unit)));
    }
    sender
}

#[no_mangle]
pub extern "C" fn pattern_open(threads: u32) -> Box<Pools> {
    let shards = (0..threads).map(|_| served_by(1)).collect();
    Box::new(Pools { shared: served_by(threads), shards })
}

#[no_mangle]
pub extern "C" fn pattern_tasks(pools: &Pools, work: Work) {
    (work.start)();
    for unit in 1..=work.count {
        pools.shared.send((work.task, unit)).expect("the workers have gone");
    }
    (work.stop)();
}

/// Each key belongs to one thread for good, so a slow key holds up others that a strand would not.
#[no_mangle]
pub extern "C" fn pattern_strands(pools: &Pools, work: Work) {
    (work.start)();
    for unit in 1..=work.count {
        let shard = &pools.shards[unit % work.keys % pools.shards.len()];
        shard.send((work.message, unit)).expect("a worker has gone");
    }
    (work.stop)();
}

/// A thread for each stage, which keeps the order by itself.
#[no_mangle]
pub extern "C" fn pattern_pipeline(_: &Pools, work: Work) {
    let (first, mut items) = bounded(work.channel_capacity());
    for stage in 0..PIPELINE_STAGES {
        let (sender, receiver) = bounded(work.channel_capacity());
        spawn(move || items.iter().try_for_each(|item| sender.send((work.stage)(stage, item))));
        items = receiver;
    }
    let sink = spawn(move || items.iter().for_each(|item| (work.sink)(item)));
    (work.start)();
    work.items().try_for_each(|item| first.send(item)).expect("a stage has gone");
    drop(first);
    sink.join().expect("the sink failed");
    (work.stop)();
}
