//! The writer's thread. Whatever arrives during one commit shares the next; there is no batching timer.

use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TrySendError};

use super::{EVENTS_PER_SNAPSHOT, WORTH_A_SNAPSHOT, Writer};
use crate::error::Result;
use crate::model::{Answer, Request};
use crate::system::Now;

/// With leases out, the thread looks at the clock at least this often, so that it can tell when it was stalled.
const TICK_MS: u64 = 250;
/// A longer gap means that heartbeats could not get through.
const STALL_MS: u64 = 1000;
const IDLE_BEFORE_SNAPSHOT_MS: u64 = 2000;
/// Ended cards leave memory only at a snapshot, so a board that is never idle needs them too.
const BUSY_BEFORE_SNAPSHOT_MS: u64 = 20_000;
const MOST_JOBS: usize = 1024;

type Answers = Result<Vec<Result<Answer>>>;

pub enum Job {
    /// The requests come back with the answers, so that the caller's thread frees them.
    Submit(Vec<Request>, Sender<(Answers, Vec<Request>)>),
    /// Runs between commits.
    Call(Box<dyn FnOnce(&mut Writer) + Send>),
    Subscribe(Sender<()>),
    Close,
}

/// What the thread does each time that it wakes. A simulation takes the same turns without a thread.
pub struct Turns {
    writer: Writer,
    subscribers: Vec<Sender<()>>,
    last_tick: u64,
    last_job: u64,
    last_snapshot: u64,
}

impl Turns {
    pub fn new(writer: Writer) -> Self {
        let now = Now::read().awake;
        Self { writer, subscribers: Vec::new(), last_tick: now, last_job: now, last_snapshot: now }
    }

    pub fn run(mut self, jobs: &Receiver<Job>) -> Writer {
        loop {
            let first = match self.wait_limit() {
                Some(limit) => jobs.recv_timeout(limit),
                None => jobs.recv().map_err(RecvTimeoutError::from),
            };
            let first = first.map(Some).unwrap_or_else(|cause| cause.is_disconnected().then_some(Job::Close));
            if !self.take(first.into_iter().chain(jobs.try_iter().take(MOST_JOBS))) {
                return self.writer;
            }
        }
    }

    /// Returns whether to go on.
    pub fn take(&mut self, jobs: impl Iterator<Item = Job>) -> bool {
        let (writer, now) = (&mut self.writer, Now::read());
        if now.awake.saturating_sub(std::mem::replace(&mut self.last_tick, now.awake)) > STALL_MS {
            writer.renew_leases(now);
        }
        let (mut submissions, mut calls, mut closing) = (Vec::new(), Vec::new(), false);
        for job in jobs {
            self.last_job = now.awake;
            match job {
                Job::Submit(requests, reply) => submissions.push((requests, reply)),
                Job::Call(call) => calls.push(call),
                Job::Subscribe(subscriber) => self.subscribers.push(subscriber),
                Job::Close => closing = true,
            }
        }
        let before = writer.head;
        if !submissions.is_empty() || writer.next_lease_deadline().is_some_and(|deadline| deadline <= now.awake) {
            let answers = writer.process(submissions.iter().flat_map(|(requests, _)| requests), now);
            let mut answers =
                answers.inspect_err(|error| tracing::debug!(%error, "a commit failed")).map(Vec::into_iter);
            for (requests, reply) in submissions {
                let own = answers.as_mut().map(|answers| answers.take(requests.len()).collect());
                let _ = reply.send((own.map_err(|error| error.clone()), requests));
            }
        }
        calls.into_iter().for_each(|call| call(writer));
        if writer.head != before {
            self.subscribers
                .retain(|subscriber| !matches!(subscriber.try_send(()), Err(TrySendError::Disconnected(()))));
        }
        let is_time = closing
            || now.awake - self.last_job >= IDLE_BEFORE_SNAPSHOT_MS
            || now.awake - self.last_snapshot >= BUSY_BEFORE_SNAPSHOT_MS;
        if writer.unsaved_events() >= if is_time { WORTH_A_SNAPSHOT } else { EVENTS_PER_SNAPSHOT } {
            writer.snapshot();
            self.last_snapshot = now.awake;
        }
        !closing
    }

    fn wait_limit(&self) -> Option<Duration> {
        let awake = Now::read().awake;
        let lease = self.writer.next_lease_deadline().map(|deadline| deadline.saturating_sub(awake).min(TICK_MS));
        let snapshot = (self.writer.unsaved_events() >= WORTH_A_SNAPSHOT)
            .then(|| (self.last_job + IDLE_BEFORE_SNAPSHOT_MS).saturating_sub(awake));
        lease.into_iter().chain(snapshot).min().map(Duration::from_millis)
    }
}
