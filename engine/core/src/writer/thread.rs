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

pub fn run(mut writer: Writer, jobs: &Receiver<Job>) -> Writer {
    let mut subscribers: Vec<Sender<()>> = Vec::new();
    let mut last_tick = Now::read().awake;
    let (mut last_job, mut last_snapshot) = (last_tick, last_tick);
    loop {
        let first = match wait_limit(&writer, last_job) {
            Some(limit) => jobs.recv_timeout(limit),
            None => jobs.recv().map_err(RecvTimeoutError::from),
        };
        let now = Now::read();
        if now.awake.saturating_sub(std::mem::replace(&mut last_tick, now.awake)) > STALL_MS {
            writer.renew_leases(now);
        }
        let mut closing = matches!(first, Err(RecvTimeoutError::Disconnected));
        if first.is_ok() {
            last_job = now.awake;
        }
        let (mut submissions, mut calls) = (Vec::new(), Vec::new());
        for job in first.into_iter().chain(jobs.try_iter().take(MOST_JOBS)) {
            match job {
                Job::Submit(requests, reply) => submissions.push((requests, reply)),
                Job::Call(call) => calls.push(call),
                Job::Subscribe(subscriber) => subscribers.push(subscriber),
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
        calls.into_iter().for_each(|call| call(&mut writer));
        if writer.head != before {
            subscribers.retain(|subscriber| !matches!(subscriber.try_send(()), Err(TrySendError::Disconnected(()))));
        }
        let is_time = closing
            || now.awake - last_job >= IDLE_BEFORE_SNAPSHOT_MS
            || now.awake - last_snapshot >= BUSY_BEFORE_SNAPSHOT_MS;
        if writer.unsaved_events() >= if is_time { WORTH_A_SNAPSHOT } else { EVENTS_PER_SNAPSHOT } {
            writer.snapshot();
            last_snapshot = now.awake;
        }
        if closing {
            return writer;
        }
    }
}

fn wait_limit(writer: &Writer, last_job: u64) -> Option<Duration> {
    let awake = Now::read().awake;
    let lease = writer.next_lease_deadline().map(|deadline| deadline.saturating_sub(awake).min(TICK_MS));
    let snapshot = (writer.unsaved_events() >= WORTH_A_SNAPSHOT)
        .then(|| (last_job + IDLE_BEFORE_SNAPSHOT_MS).saturating_sub(awake));
    lease.into_iter().chain(snapshot).min().map(Duration::from_millis)
}
