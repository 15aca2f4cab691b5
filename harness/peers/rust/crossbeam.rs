//! Threads that share a bounded crossbeam channel of functions and their arguments.
mod target;
use target::{run, target, Job, Target, Ticket};

const CAPACITY: usize = 2048; // as the lane that it is set against

struct Pool(crossbeam_channel::Sender<(fn(Ticket), Ticket)>);

impl Job for Pool {
    fn post(&self, ticket: Ticket) {
        self.0.send((run, ticket)).expect("the workers have gone");
    }
}

#[no_mangle]
pub extern "C" fn peer_post(threads: u32) -> Target {
    let (sender, receiver) = crossbeam_channel::bounded::<(fn(Ticket), Ticket)>(CAPACITY);
    for _ in 0..threads {
        let tasks = receiver.clone();
        std::thread::spawn(move || tasks.iter().for_each(|(task, ticket)| task(ticket)));
    }
    target(Pool(sender))
}

#[no_mangle]
pub extern "C" fn peer_main(_threads: u32) -> Target {
    peer_post(1)
}
