//! The server's threads, which take turns.
//!
//! They are real threads, but only one runs at a time. The world gives one a turn and waits. The
//! turn ends when that thread sleeps, waits for a process, or returns. The order of the turns is
//! therefore the seed's choice, and never the operating system's.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};
use std::time::Duration;
use std::{io, iter};

use crossbeam_channel::{Receiver, Sender, bounded};
use relevo_core::internal::Now;
use relevo_host::threads::Threads;

/// Says whether a waiting thread can go on at this time.
type Readiness = Arc<dyn Fn(Now) -> bool + Send + Sync>;

type Work = Box<dyn FnOnce() + Send>;

/// Starts threads, and decides when each runs.
pub struct TurnTaker {
    /// Every thread but the one that has the turn, in the order in which they began to wait.
    waiting: Mutex<Vec<Waiting>>,
    /// A thread ends its turn by sending on this, with its panic if it had one.
    end_turn: Sender<thread::Result<()>>,
    turn_ended: Receiver<thread::Result<()>>,
    /// Threads that have done their work wait for more on this, since a new one is costly. It has no
    /// buffer, so an offer succeeds only if one is waiting.
    offer_work: Sender<Work>,
    offered_work: Receiver<Work>,
    world_thread: ThreadId,
}

struct Waiting {
    is_ready: Readiness,
    turn: Sender<Turn>,
}

/// What a waiting thread is woken with.
struct Turn {
    now: Now,
    is_killed: bool,
}

/// A thread's place among those that wait. It holds until the next turn.
#[derive(Clone, Copy)]
pub struct Place(usize);

/// What a killed thread unwinds with.
struct Killed;

impl TurnTaker {
    /// The calling thread is the one that gives the turns.
    pub fn new() -> Self {
        let (end_turn, turn_ended) = bounded(1);
        let (offer_work, offered_work) = bounded(0);
        Self {
            waiting: Mutex::default(),
            end_turn,
            turn_ended,
            offer_work,
            offered_work,
            world_thread: thread::current().id(),
        }
    }

    /// The threads that can go on.
    pub fn ready(&self, now: Now) -> Vec<Place> {
        let waiting = self.waiting();
        (0..waiting.len())
            .filter(|&place| (waiting[place].is_ready)(now))
            .map(Place)
            .collect()
    }

    /// The thread that was spawned just now.
    pub fn newest(&self) -> Place {
        Place(self.waiting().len() - 1)
    }

    /// Lets a thread run, and returns when its turn is over.
    pub fn give_turn(&self, Place(place): Place, now: Now) {
        let thread = self.waiting().remove(place);
        thread
            .turn
            .send(Turn {
                now,
                is_killed: false,
            })
            .unwrap();
        self.await_end_of_turn();
    }

    /// Unwinds every thread from where it waits, one after another.
    pub fn kill_all(&self) {
        loop {
            let Some(thread) = self.waiting().pop() else {
                return;
            };
            // It may still look at the board on its way out. With the clock of its last turn, that
            // would pass for a correction of the clock.
            thread
                .turn
                .send(Turn {
                    now: Now::read(),
                    is_killed: true,
                })
                .unwrap();
            self.await_end_of_turn();
        }
    }

    /// Ends the calling thread's turn. It gets another only once `is_ready` says so.
    pub fn wait_until(&self, is_ready: impl Fn(Now) -> bool + Send + Sync + 'static) {
        assert!(
            thread::current().id() != self.world_thread,
            "a service's pass waits for time or for a process"
        );
        let turn = self.enqueue(Arc::new(is_ready));
        self.end_turn.send(Ok(())).unwrap();
        await_turn(&turn);
    }

    fn enqueue(&self, is_ready: Readiness) -> Receiver<Turn> {
        let (turn, given) = bounded(1);
        self.waiting().push(Waiting { is_ready, turn });
        given
    }

    fn run_on_another_thread(&self, work: Work) -> io::Result<()> {
        let Err(refused) = self.offer_work.try_send(work) else {
            return Ok(());
        };
        let later_work = self.offered_work.clone();
        thread::Builder::new().spawn(move || {
            for work in iter::once(refused.into_inner()).chain(later_work) {
                work();
            }
        })?;
        Ok(())
    }

    fn await_end_of_turn(&self) {
        if let Err(panic) = self.turn_ended.recv().unwrap()
            && !panic.is::<Killed>()
        {
            resume_unwind(panic);
        }
    }

    fn waiting(&self) -> MutexGuard<'_, Vec<Waiting>> {
        self.waiting.lock().unwrap()
    }
}

impl Threads for TurnTaker {
    fn spawn(&self, _name: String, work: Work) -> io::Result<()> {
        let first_turn = self.enqueue(Arc::new(|_| true));
        let end_turn = self.end_turn.clone();
        self.run_on_another_thread(Box::new(move || {
            let outcome = catch_unwind(AssertUnwindSafe(move || {
                await_turn(&first_turn);
                work();
            }));
            // Nobody listens once a run has failed.
            let _ = end_turn.send(outcome);
        }))
    }

    fn sleep(&self, duration: Duration) {
        let due = Now::read().awake + duration.as_millis() as u64;
        self.wait_until(move |now| now.awake >= due);
    }
}

fn await_turn(turn: &Receiver<Turn>) {
    // After a run has failed, nobody gives turns.
    let Ok(Turn { now, is_killed }) = turn.recv() else {
        resume_unwind(Box::new(Killed));
    };
    // Each thread has a simulated clock of its own.
    now.simulate();
    if is_killed {
        resume_unwind(Box::new(Killed));
    }
}
