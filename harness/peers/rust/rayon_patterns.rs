//! rayon's scopes.
use crate::workload::Work;
use rayon::{Scope, ThreadPool};

#[no_mangle]
pub extern "C" fn pattern_open(threads: u32) -> Option<Box<ThreadPool>> {
    rayon::ThreadPoolBuilder::new().num_threads(threads as usize).build().ok().map(Box::new)
}

#[no_mangle]
pub extern "C" fn pattern_tasks(pool: &ThreadPool, work: Work) {
    (work.start)();
    pool.scope(|scope| {
        for unit in 1..=work.count {
            scope.spawn(move |_| (work.task)(unit));
        }
    });
    (work.stop)();
}

fn visit(scope: &Scope, work: Work, unit: usize) {
    for child in 2 * unit..(2 * unit + 2).min(work.count + 1) {
        scope.spawn(move |scope| visit(scope, work, child));
    }
    (work.task)(unit);
}

#[no_mangle]
pub extern "C" fn pattern_tree(pool: &ThreadPool, work: Work) {
    (work.start)();
    pool.scope(|scope| visit(scope, work, 1));
    (work.stop)();
}
