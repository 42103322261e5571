//! A remote worker. The server's side is real: the roster, the assigner, and the steps before and
//! after the work. The worker is slow, misses answers, and repeats itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use relevo_core::internal::{Attempt, Step};
use relevo_core::{Actor, Change, ErrorKind, Result, Worker};
use relevo_host::caller::Caller;
use relevo_host::operations::workers;
use relevo_protocol::worker::{
    About, Assignment, Ending, LogStretch, Poll, Sender, VERSION, WorkOutcome,
};

use crate::processes::{Keeper, Process};
use crate::promises::Report;
use crate::workspace::{HARNESS, LEASE};
use crate::world::World;

/// Every attempt that it has ever started.
#[derive(Default)]
pub struct RemoteWorker(Vec<Job>);

struct Job {
    process: Arc<Process>,
    /// Set once the server has accepted or refused its ending.
    is_reported: bool,
}

impl RemoteWorker {
    /// Sees to most of its attempts and sometimes to an old one, and then polls.
    pub fn act(&mut self, world: &mut World) {
        for job in &mut self.0 {
            if !job.is_reported && world.random.u8(0..4) > 0 {
                job.see_to(world);
            }
        }
        if world.random.u8(0..5) == 0
            && let Some(job) = world.random.choice(&mut self.0)
        {
            job.see_to(world);
        }
        self.poll(world);
        // The server holds a poll open while it prepares the cards, unless the connection breaks.
        if world.random.u8(0..4) > 0 {
            world.run_ready_threads();
            self.poll(world);
        }
    }

    /// Sees to all of its attempts, and then polls.
    pub fn finish_all(&mut self, world: &mut World) {
        for job in &mut self.0 {
            if !job.is_reported {
                job.see_to(world);
            }
        }
        self.poll(world);
    }

    fn poll(&mut self, world: &mut World) {
        let poll = Poll {
            version: VERSION.to_owned(),
            from: sender(),
            offer: Worker {
                harnesses: vec![HARNESS.to_owned()],
                slots: 1,
                ..Worker::default()
            },
            lease: LEASE,
            holding: self.0.iter().map(|job| job.process.attempt()).collect(),
        };
        let answer =
            world.call(|host| workers::poll(&host.roster, &host.assigner, &caller(), poll));
        let is_answer_lost = !world.is_calm && world.random.u8(0..8) == 0;
        let assignments = match answer {
            Ok(assignments) if !is_answer_lost => assignments,
            _ => return,
        };
        for assignment in assignments {
            // One that cannot be started is not among those held, so the server sends it again.
            if let Ok(job) = Job::start(world, assignment) {
                self.0.push(job);
            }
        }
    }
}

impl Job {
    fn start(world: &mut World, assignment: Assignment) -> Result<Self> {
        let attempt = assignment.plan.attempt;
        if let Some(agent) = assignment.plan.agent {
            let briefed = about(attempt, Box::new(agent.brief));
            world.call(|host| workers::brief(&host.board, &caller(), briefed))?;
        }
        let keeper = Keeper::Remote {
            lease_ends: AtomicU64::new(renew(world, attempt)?),
        };
        let process = world.processes.start(assignment.token, Step::Work, keeper);
        world.observe();
        Ok(Self {
            process,
            is_reported: false,
        })
    }

    fn see_to(&mut self, world: &mut World) {
        if self.process.is_alive() {
            self.keep_running(world);
        } else {
            self.report(world);
        }
    }

    fn keep_running(&self, world: &mut World) {
        let Keeper::Remote { lease_ends } = &self.process.keeper else {
            unreachable!("its processes are remote");
        };
        match renew(world, self.process.attempt()) {
            Ok(awake) => lease_ends.store(awake, Ordering::Relaxed),
            Err(error) if error.kind() == ErrorKind::Unavailable => {}
            Err(_) => self.process.stop(),
        }
    }

    fn report(&mut self, world: &mut World) {
        let attempt = self.process.attempt();
        let end = self.process.end().unwrap().clone();
        // The server looks for an outage only in work that was measured, as an agent's always is.
        let measured = end.report.is_some().then(|| Change::Measured {
            session: None,
            usage: None,
            touched: Vec::new(),
            branch: None,
            commit: None,
        });
        let outcome = WorkOutcome::Ended {
            end,
            files: Vec::new(),
        };
        let ending = about(attempt, Ending { outcome, measured });

        world.look(|_| ());
        let report = Report::begin(&world.model, attempt);
        let answer = world.call_slow(move |host| workers::end(&host.attempts, &caller(), ending));
        report.check(&world.model, answer.as_ref().err());
        self.is_reported = !answer.is_err_and(|error| error.kind() == ErrorKind::Unavailable);
    }
}

/// Returns the awake time until which the attempt's process may run.
fn renew(world: &mut World, attempt: Attempt) -> Result<u64> {
    let was_current = world.model.is_current(attempt);
    let nothing_new = LogStretch {
        offset: 0,
        hex: String::new(),
    };
    world.call(|host| workers::renew(&host.attempts, &caller(), about(attempt, nothing_new)))?;
    assert!(was_current, "a stale heartbeat was accepted");
    world.note_renewed(attempt.card);
    Ok(world.now.awake + LEASE.millis())
}

fn about<T>(attempt: Attempt, news: T) -> About<T> {
    About {
        from: sender(),
        attempt,
        news,
    }
}

fn sender() -> Sender {
    Sender {
        name: None,
        instance: "1".to_owned(),
    }
}

fn caller() -> Caller {
    Caller::owner(Actor::worker("far"))
}
