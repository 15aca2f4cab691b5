//! tokio: tasks spawned on a runtime from outside it.
mod target;
mod tokio_patterns;
mod workload;
use std::future::Future;
use std::pin::Pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;
use target::{run, target, timer_delay_ms, Job, Target, Ticket, MIDDLE_THREADS, STANDING_TIMERS};
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinHandle;
use tokio::time::Sleep;

fn start(builder: &mut Builder, threads: u32) -> Handle {
    let runtime = builder.worker_threads(threads as usize).build();
    Box::leak(Box::new(runtime.expect("cannot start tokio"))).handle().clone()
}

fn pool(threads: u32) -> Handle {
    start(&mut Builder::new_multi_thread(), threads)
}

struct Post(Handle);

impl Job for Post {
    fn post(&self, ticket: Ticket) {
        self.0.spawn(async move { run(ticket) });
    }
}

#[no_mangle]
pub extern "C" fn peer_post(threads: u32) -> Target {
    target(Post(pool(threads)))
}

#[no_mangle]
pub extern "C" fn peer_main(_threads: u32) -> Target {
    let runtime = Builder::new_current_thread().build().expect("cannot start tokio");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    target(Post(handle))
}

struct Submit {
    first: Handle,
    middle: Option<&'static Handle>, // for a chain
}

impl Submit {
    fn start(&self, ticket: Ticket) -> JoinHandle<Ticket> {
        let middle = self.middle;
        self.first.spawn(async move {
            let ticket = match middle {
                Some(middle) => middle.spawn(async move { ticket }).await.expect("a stage failed"),
                None => ticket,
            };
            run(ticket);
            ticket
        })
    }
}

impl Job for Submit {
    fn post(&self, ticket: Ticket) {
        self.post_batch(&[ticket]);
    }

    fn post_batch(&self, tickets: &[Ticket]) {
        let results: Vec<_> = tickets.iter().map(|&ticket| self.start(ticket)).collect();
        self.first.block_on(async {
            for (result, &ticket) in results.into_iter().zip(tickets) {
                assert_eq!(result.await.ok(), Some(ticket));
            }
        });
    }
}

#[no_mangle]
pub extern "C" fn peer_submit(threads: u32) -> Target {
    target(Submit { first: pool(threads), middle: None })
}

#[no_mangle]
pub extern "C" fn peer_chain(threads: u32) -> Target {
    let middle = Box::leak(Box::new(pool(MIDDLE_THREADS)));
    target(Submit { first: pool(threads), middle: Some(middle) })
}

struct Nobody;

impl Wake for Nobody {
    fn wake(self: Arc<Self>) {}
}

struct Timers {
    runtime: Handle,
    waker: Waker,
    armed: AtomicU32, // there is one producer, so it is only loaded and stored
}

impl Timers {
    /// A sleep joins the timer wheel when it is first polled, and leaves it when it is dropped.
    fn arm(&self) -> Pin<Box<Sleep>> {
        let armed = self.armed.load(Ordering::Relaxed);
        self.armed.store(armed.wrapping_add(1), Ordering::Relaxed);
        let _inside = self.runtime.enter();
        let mut sleep = Box::pin(tokio::time::sleep(Duration::from_millis(timer_delay_ms(armed))));
        assert!(sleep.as_mut().poll(&mut Context::from_waker(&self.waker)).is_pending());
        sleep
    }
}

impl Job for Timers {
    fn post(&self, ticket: Ticket) {
        drop(self.arm());
        run(ticket);
    }
}

#[no_mangle]
pub extern "C" fn peer_timers(threads: u32) -> Target {
    let timers = Timers {
        runtime: start(Builder::new_multi_thread().enable_time(), threads),
        waker: Arc::new(Nobody).into(),
        armed: AtomicU32::new(0),
    };
    for _ in 0..STANDING_TIMERS {
        std::mem::forget(timers.arm());
    }
    target(timers)
}
