//! rayon: tasks spawned on a pool from outside it.
mod target;
use rayon::prelude::*;
use target::{run, target, Job, Target, Ticket};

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
