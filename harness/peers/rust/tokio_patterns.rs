//! tokio's tasks, channels and timers.
use crate::target::timer_delay_ms;
use crate::workload::{Work, PIPELINE_STAGES};
use crate::{start, Nobody};
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;
use tokio::runtime::{Builder, Handle};
use tokio::sync::mpsc::{channel, unbounded_channel};
use tokio::time::{sleep, sleep_until, Instant};

extern "C" {
    fn lw_time_until(time: u64) -> u64;
}

#[no_mangle]
pub extern "C" fn pattern_open(threads: u32) -> Box<Handle> {
    Box::new(start(Builder::new_multi_thread().enable_time(), threads))
}

/// Spawning is cheapest from a worker, which has a queue of its own.
#[no_mangle]
pub extern "C" fn pattern_tasks(runtime: &Handle, work: Work) {
    (work.start)();
    let spawner = runtime.spawn(async move {
        for unit in 1..=work.count {
            tokio::spawn(async move { (work.task)(unit) });
        }
    });
    runtime.block_on(spawner).expect("the spawner failed");
    (work.stop)();
}

/// A task and a channel for each key.
#[no_mangle]
pub extern "C" fn pattern_strands(runtime: &Handle, work: Work) {
    let actor = |_| {
        let (sender, mut units) = unbounded_channel();
        let task = runtime.spawn(async move {
            while let Some(unit) = units.recv().await {
                (work.message)(unit);
            }
        });
        (sender, task)
    };
    let (keys, tasks): (Vec<_>, Vec<_>) = (0..work.keys).map(actor).unzip();
    (work.start)();
    for unit in 1..=work.count {
        keys[unit % work.keys].send(unit).expect("a key's task has gone");
    }
    (work.stop)();
    drop(keys);
    runtime.block_on(async {
        for task in tasks {
            task.await.expect("a key's task failed");
        }
    });
}

/// A task for each stage, which keeps the order by itself.
#[no_mangle]
pub extern "C" fn pattern_pipeline(runtime: &Handle, work: Work) {
    let (first, mut items) = channel(work.channel_capacity());
    for stage in 0..PIPELINE_STAGES {
        let (sender, receiver) = channel(work.channel_capacity());
        runtime.spawn(async move {
            while let Some(item) = items.recv().await {
                sender.send((work.stage)(stage, item)).await.expect("a stage has gone");
            }
        });
        items = receiver;
    }
    let sink = runtime.spawn(async move {
        while let Some(item) = items.recv().await {
            (work.sink)(item);
        }
    });
    (work.start)();
    runtime.spawn(async move {
        for item in work.items() {
            first.send(item).await.expect("a stage has gone");
        }
    });
    runtime.block_on(sink).expect("the sink failed");
    (work.stop)();
}

/// A sleep joins the timer wheel when it is first polled, and leaves it when it is dropped. These
/// lie in one array, with no task and no allocation of their own.
#[no_mangle]
pub extern "C" fn pattern_timers(runtime: &Handle, work: Work) {
    let _inside = runtime.enter();
    let waker: Waker = Arc::new(Nobody).into();
    (work.start)();
    let mut sleeps = Vec::with_capacity(work.count);
    for unit in 1..=work.count {
        sleeps.push(sleep(Duration::from_millis(timer_delay_ms(unit as u32))));
        // The array never grows, and drops them in place, so none moves.
        let pinned = unsafe { Pin::new_unchecked(&mut sleeps[unit - 1]) };
        assert!(pinned.poll(&mut Context::from_waker(&waker)).is_pending());
    }
    (work.weigh)();
    drop(sleeps);
    (1..=work.count).for_each(|unit| (work.task)(unit));
    (work.stop)();
}

#[no_mangle]
pub extern "C" fn pattern_lateness(runtime: &Handle, work: Work) {
    (work.start)();
    let arm = |unit| {
        let left = Duration::from_nanos(unsafe { lw_time_until((work.due)(unit)) });
        let due = Instant::now() + left;
        runtime.spawn(async move {
            sleep_until(due).await;
            (work.fire)(unit);
        })
    };
    if let Some(last) = (1..=work.count).map(arm).last() {
        runtime.block_on(last).expect("a timer's task failed");
    }
    (work.stop)();
}
