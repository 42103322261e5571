//! One turn of the writer: whatever has arrived shares a commit. There is no batching timer.

use super::{EVENTS_PER_SNAPSHOT, WORTH_A_SNAPSHOT, Writer};
use crate::error::Result;
use crate::model::{Answer, Request};
use crate::system::Now;

/// With leases out, a turn is taken at least this often, so that a stall can be told from a quiet spell.
const TICK_MS: u64 = 250;
/// A longer gap means that heartbeats could not get through.
const STALL_MS: u64 = 1000;
const IDLE_BEFORE_SNAPSHOT_MS: u64 = 2000;
/// Ended cards leave memory only at a snapshot, so a board that is never idle needs them too.
const BUSY_BEFORE_SNAPSHOT_MS: u64 = 20_000;

pub type Answers = Result<Vec<Result<Answer>>>;

pub enum Job {
    /// The requests come back with the answers, so that the caller's thread frees them.
    Submit(Vec<Request>, Box<dyn FnOnce(Answers, Vec<Request>) + Send>),
    /// Runs between commits.
    Call(Box<dyn FnOnce(&mut Writer) + Send>),
    /// Only has a turn taken.
    Tick,
    Close,
}

pub struct Turns {
    pub writer: Writer,
    last_tick: u64,
    last_job: u64,
    last_snapshot: u64,
}

impl Writer {
    /// Tells each subscriber that something may have changed, and forgets those that have left.
    pub(crate) fn wake_subscribers(&mut self) {
        use crossbeam_channel::TrySendError::Disconnected;
        self.subscribers
            .retain(|subscriber| subscriber.try_send(()) != Err(Disconnected(())));
    }
}

impl Turns {
    pub fn new(writer: Writer) -> Self {
        let now = Now::read().awake;
        Self {
            writer,
            last_tick: now,
            last_job: now,
            last_snapshot: now,
        }
    }

    /// Returns whether to go on.
    pub fn take(&mut self, jobs: impl Iterator<Item = Job>) -> bool {
        let (writer, now) = (&mut self.writer, Now::read());
        if now
            .awake
            .saturating_sub(std::mem::replace(&mut self.last_tick, now.awake))
            > STALL_MS
        {
            writer.renew_leases(now);
        }
        let (mut submissions, mut calls, mut closing) = (Vec::new(), Vec::new(), false);
        for job in jobs {
            match job {
                Job::Submit(requests, reply) => submissions.push((requests, reply)),
                Job::Call(call) => calls.push(call),
                Job::Tick => continue,
                Job::Close => closing = true,
            }
            self.last_job = now.awake;
        }
        let before = writer.head;
        if writer.watch_clock(now)
            || !submissions.is_empty()
            || writer
                .next_lease_deadline()
                .is_some_and(|deadline| deadline <= now.awake)
        {
            let answers =
                writer.process(submissions.iter().flat_map(|(requests, _)| requests), now);
            let mut answers = answers
                .inspect_err(|error| tracing::debug!(%error, "a commit failed"))
                .map(Vec::into_iter);
            for (requests, reply) in submissions {
                let own = answers
                    .as_mut()
                    .map(|answers| answers.take(requests.len()).collect());
                reply(own.map_err(|error| error.clone()), requests);
            }
        }
        calls.into_iter().for_each(|call| call(writer));
        if writer.head != before {
            writer.wake_subscribers();
        }
        let is_time = closing
            || now.awake - self.last_job >= IDLE_BEFORE_SNAPSHOT_MS
            || now.awake - self.last_snapshot >= BUSY_BEFORE_SNAPSHOT_MS;
        if writer.unsaved_events()
            >= if is_time {
                WORTH_A_SNAPSHOT
            } else {
                EVENTS_PER_SNAPSHOT
            }
        {
            writer.snapshot();
            self.last_snapshot = now.awake;
        }
        !closing
    }

    /// When a turn is due even if no job arrives, in awake time.
    pub fn next_due(&self) -> Option<u64> {
        let lease = self
            .writer
            .next_lease_deadline()
            .map(|deadline| deadline.min(self.last_tick + TICK_MS));
        let snapshot = (self.writer.unsaved_events() >= WORTH_A_SNAPSHOT)
            .then_some(self.last_job + IDLE_BEFORE_SNAPSHOT_MS);
        lease.into_iter().chain(snapshot).min()
    }
}
