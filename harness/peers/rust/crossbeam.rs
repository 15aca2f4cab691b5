//! Threads that share a bounded crossbeam channel of functions and their arguments.
mod crossbeam_patterns;
mod target;
mod workload;
use target::{answer, run, target, Job, Target, Ticket};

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

/// A task, and the channel for its result alone.
type Request = (Ticket, crossbeam_channel::Sender<Ticket>);

struct Submit(crossbeam_channel::Sender<Request>);

impl Job for Submit {
    fn post(&self, ticket: Ticket) {
        self.post_batch(&[ticket]);
    }

    fn post_batch(&self, tickets: &[Ticket]) {
        let start = |&ticket| {
            let (reply, result) = crossbeam_channel::bounded(1);
            self.0.send((ticket, reply)).expect("the workers have gone");
            result
        };
        let results: Vec<_> = tickets.iter().map(start).collect();
        for (result, &ticket) in results.iter().zip(tickets) {
            assert_eq!(result.recv(), Ok(ticket));
        }
    }
}

#[no_mangle]
pub extern "C" fn peer_submit(threads: u32) -> Target {
    let (sender, receiver) = crossbeam_channel::bounded::<Request>(CAPACITY);
    for _ in 0..threads {
        let requests = receiver.clone();
        std::thread::spawn(move || {
            requests.iter().try_for_each(|(ticket, reply)| reply.send(answer(ticket)))
        });
    }
    target(Submit(sender))
}
