//! One turn of the writer.
//!
//! All the requests that have arrived share one commit. There is no batching timer: a batch is
//! whatever arrived during the turn before. After the commit a turn answers its callers, runs the
//! calls that read the state, wakes the subscribers, and starts a snapshot if one is due.

use super::Writer;
use crate::error::Result;
use crate::model::{Answer, Request, Seq};
use crate::system::Now;

/// With leases out, a turn is taken at least this often, so that a stall can be told from a quiet
/// spell.
const TICK_MS: u64 = 250;
/// A longer gap between two turns means that heartbeats could not get through.
const STALL_MS: u64 = 1000;
/// Bounds both the replay after a crash and the records held in memory.
const EVENTS_PER_SNAPSHOT: Seq = 250_000;
/// Fewer events than this replay faster than a snapshot is written.
const WORTH_A_SNAPSHOT: Seq = 500;
const IDLE_BEFORE_SNAPSHOT_MS: u64 = 2000;
/// Ended cards leave memory only at a snapshot, so a board that is never idle needs them too.
const BUSY_BEFORE_SNAPSHOT_MS: u64 = 20_000;

/// An answer for each request. The outer error is the store's, and the inner ones are refusals.
pub type Answers = Result<Vec<Result<Answer>>>;

/// Something for the writer to do in its next turn.
pub enum Job {
    /// Decides and commits requests.
    Submit(Submission),
    /// Runs between commits.
    Call(Box<dyn FnOnce(&mut Writer) + Send>),
    /// Does nothing but cause a turn.
    Tick,
    /// Makes this turn the last.
    Close,
}

/// The requests of one caller.
pub struct Submission {
    pub requests: Vec<Request>,
    /// Gets the requests back with their answers, so that the caller's thread can free them.
    pub reply: Box<dyn FnOnce(Answers, Vec<Request>) + Send>,
}

/// Whether more turns follow.
#[derive(Clone, Copy, PartialEq)]
pub enum AfterTurn {
    GoOn,
    Close,
}

/// A writer, with what it must remember from one turn to the next. The times are awake times.
pub struct TurnTaker {
    writer: Writer,
    last_turn: u64,
    /// The last turn that had a job other than a tick.
    last_job: u64,
    last_snapshot: u64,
}

impl TurnTaker {
    pub fn new(writer: Writer) -> Self {
        let now = Now::read().awake;
        Self {
            writer,
            last_turn: now,
            last_job: now,
            last_snapshot: now,
        }
    }

    pub fn into_writer(self) -> Writer {
        self.writer
    }

    /// Does all these jobs, with at most one commit.
    pub fn take_turn(&mut self, jobs: impl IntoIterator<Item = Job>) -> AfterTurn {
        let now = Now::read();
        if now.awake.saturating_sub(self.last_turn) > STALL_MS {
            // The workers are not to blame for heartbeats that the writer did not take in.
            self.writer.renew_leases(now);
        }
        self.last_turn = now.awake;

        let mut submissions = Vec::new();
        let mut calls = Vec::new();
        let mut after = AfterTurn::GoOn;
        for job in jobs {
            match job {
                Job::Submit(submission) => submissions.push(submission),
                Job::Call(call) => calls.push(call),
                Job::Tick => continue,
                Job::Close => after = AfterTurn::Close,
            }
            self.last_job = now.awake;
        }

        let head_before = self.writer.head;
        let is_clock_corrected = self.writer.watch_clock(now);
        if is_clock_corrected || !submissions.is_empty() || self.has_expired_lease(now) {
            self.commit_and_reply(submissions, now);
        }
        for call in calls {
            call(&mut self.writer);
        }
        if self.writer.head != head_before {
            self.writer.wake_subscribers(true);
        }
        if self.is_snapshot_due(now, after) {
            self.writer.snapshot();
            self.last_snapshot = now.awake;
        }
        after
    }

    /// When a turn is due even if no job arrives, in awake time.
    pub fn next_due(&self) -> Option<u64> {
        let next_tick = self.last_turn + TICK_MS;
        let lease_deadline = self.writer.next_lease_deadline();
        let for_leases = lease_deadline.map(|deadline| deadline.min(next_tick));
        if self.writer.unsaved_events() < WORTH_A_SNAPSHOT {
            return for_leases;
        }
        let for_snapshot = self.last_job + IDLE_BEFORE_SNAPSHOT_MS;
        Some(for_leases.map_or(for_snapshot, |due| due.min(for_snapshot)))
    }

    fn has_expired_lease(&self, now: Now) -> bool {
        let deadline = self.writer.next_lease_deadline();
        deadline.is_some_and(|deadline| deadline <= now.awake)
    }

    fn commit_and_reply(&mut self, submissions: Vec<Submission>, now: Now) {
        let requests = submissions.iter().flat_map(|each| &each.requests);
        match self.writer.process(requests, now) {
            Ok(answers) => {
                let mut answers = answers.into_iter();
                for Submission { requests, reply } in submissions {
                    let own = answers.by_ref().take(requests.len()).collect();
                    reply(Ok(own), requests);
                }
            }
            Err(error) => {
                // A follower turns every request away without trying to commit, which is no fault.
                if !self.writer.follows {
                    tracing::error!(%error, "a commit failed");
                }
                for Submission { requests, reply } in submissions {
                    reply(Err(error.clone()), requests);
                }
            }
        }
    }

    fn is_snapshot_due(&self, now: Now, after: AfterTurn) -> bool {
        let is_good_moment = after == AfterTurn::Close
            || now.awake - self.last_job >= IDLE_BEFORE_SNAPSHOT_MS
            || now.awake - self.last_snapshot >= BUSY_BEFORE_SNAPSHOT_MS;
        let enough = if is_good_moment {
            WORTH_A_SNAPSHOT
        } else {
            EVENTS_PER_SNAPSHOT
        };
        self.writer.unsaved_events() >= enough
    }
}
