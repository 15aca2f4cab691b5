//! rayon: tasks spawned on a pool from outside it.
mod rayon_patterns;
mod target;
mod workload;
use rayon::prelude::*;
use target::{answer, run, target, Job, Target, Ticket};

struct Pool(rayon::ThreadPool);

impl Job for Pool {
    fn post(&self, ticket: Ticket) {
        self.0.spawn(move || run(ticket));
    }

    /// One task, which a parallel iterator splits as far as other workers steal from it.
    fn post_batch(&self, tickets: &[Ticket]) {
        let batch = tickets.to_vec();
        self.0.spawn(move || batch.into_par_iter().for_each(run));
    }
}

#[no_mangle]
pub extern "C" fn peer_post(threads: u32) -> Target {
    // A worker that waits for half of a batch starts later batches, on the same stack.
    let builder = rayon::ThreadPoolBuilder::new().stack_size(256 << 20);
    let pool = builder.num_threads(threads as usize).build();
    target(Pool(pool.expect("cannot start rayon")))
}

struct Submit(rayon::ThreadPool);

/// The caller sleeps until the pool has every result.
impl Job for Submit {
    fn post(&self, ticket: Ticket) {
        assert_eq!(self.0.install(|| answer(ticket)), ticket);
    }

    fn post_batch(&self, tickets: &[Ticket]) {
        let mut results = vec![0; tickets.len()];
        self.0.in_place_scope(|scope| {
            for (result, &ticket) in results.iter_mut().zip(tickets) {
                scope.spawn(move |_| *result = answer(ticket));
            }
        });
        assert_eq!(results, tickets);
    }
}

#[no_mangle]
pub extern "C" fn peer_submit(threads: u32) -> Target {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads as usize).build();
    target(Submit(pool.expect("cannot start rayon")))
}
