//! rayon's parallel iterators and join, as a driver of scatter/driver.h.
use rayon::prelude::*;
use rayon::ThreadPool;
use std::ops::Range;

/// A pointer of the harness's, which it lets any thread use.
type Arg = usize;
type RangeFn = extern "C" fn(usize, usize, Arg);
type RunFn = extern "C" fn(Arg);

/// struct loop_driver.
#[repr(C)]
pub struct Driver {
    open: extern "C" fn(u32) -> Option<Box<ThreadPool>>,
    run: extern "C" fn(&ThreadPool, usize, usize, RangeFn, Arg),
    close: extern "C" fn(Box<ThreadPool>),
    enter: extern "C" fn(&ThreadPool, RunFn, Arg),
    join: extern "C" fn(&ThreadPool, RunFn, Arg, RunFn, Arg),
    run_nested: extern "C" fn(&ThreadPool, usize, usize, RangeFn, Arg),
}

/// A caller from outside sleeps while the pool works, so it is not one of the threads.
extern "C" fn open(threads: u32) -> Option<Box<ThreadPool>> {
    rayon::ThreadPoolBuilder::new().num_threads(threads as usize).build().ok().map(Box::new)
}

fn halve(range: Range<usize>) -> (Range<usize>, Option<Range<usize>>) {
    let middle = range.start + range.len() / 2;
    if middle == range.start {
        return (range, None);
    }
    (range.start..middle, Some(middle..range.end))
}

extern "C" fn run_nested(_: &ThreadPool, count: usize, batch: usize, body: RangeFn, arg: Arg) {
    if batch == 0 {
        rayon::iter::split(0..count, halve).for_each(|range| body(range.start, range.end, arg));
    } else {
        let starts = (0..count).into_par_iter().step_by(batch);
        starts.for_each(|start| body(start, count.min(start + batch), arg));
    }
}

extern "C" fn run(pool: &ThreadPool, count: usize, batch: usize, body: RangeFn, arg: Arg) {
    pool.install(|| run_nested(pool, count, batch, body, arg));
}

extern "C" fn close(_: Box<ThreadPool>) {}

extern "C" fn enter(pool: &ThreadPool, root: RunFn, arg: Arg) {
    pool.install(|| root(arg));
}

extern "C" fn join(_: &ThreadPool, a: RunFn, a_arg: Arg, b: RunFn, b_arg: Arg) {
    rayon::join(|| a(a_arg), || b(b_arg));
}

#[no_mangle]
#[allow(non_upper_case_globals)]
pub static harness_loop: Driver = Driver { open, run, close, enter, join, run_nested };
