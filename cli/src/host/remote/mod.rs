//! The server's side of remote workers. It prepares and verifies their attempts as it does an outside worker's; only
//! the work itself runs elsewhere.

mod assign;
mod ending;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use relevo_core::internal::{Attempt, Command, SERVER_TAG, Source, Worker, awake_ms};
use relevo_core::{Actor, Change, Code, Error, ErrorKind, Reason, Result, Span};

use super::{Host, Role, lock};

const LOST_AFTER: Span = Span::from_secs(30);
/// A worker polls every second.
const NAMESAKE_WAITS_MS: u64 = 5000;

#[derive(Default)]
pub struct Remotes {
    /// When each was last heard from, and which instance of it.
    heard: Mutex<BTreeMap<String, (u64, String)>>,
    /// Attempts that a request is preparing or verifying.
    in_hand: Mutex<BTreeSet<Attempt>>,
    /// For each harness that is down on a worker: how many cards have tried it since, and when the last did.
    trials: Mutex<BTreeMap<String, (u32, relevo_core::Time)>>,
    /// So that no two polls both take an agent's last place.
    choosing: Mutex<()>,
}

impl Host {
    pub fn greet(&self, worker: &Worker, instance: &str) -> Result<()> {
        if worker.tags.iter().any(|tag| tag == SERVER_TAG) {
            return Err(Error::invalid("only the server has the tag `server`"));
        }
        let (mut heard, now) = (lock(&self.remotes.heard), awake_ms());
        if heard.get(&worker.name).is_some_and(|(last, other)| {
            !other.is_empty() && other != instance && now < last + NAMESAKE_WAITS_MS
        }) {
            return Err(Error::refused(format!(
                "another worker is connected as `{}`",
                worker.name
            ))
            .with_hint("give this one a --name"));
        }
        heard.insert(worker.name.clone(), (now, instance.to_owned()));
        drop(heard);
        let joined = Change::WorkerJoined {
            worker: Box::new(worker.clone()),
        };
        self.engine
            .command(&Actor::worker(&worker.name), Command::Announce(joined))
            .map(drop)
    }

    pub fn bid_farewell(&self, name: &str, instance: &str) -> Result<()> {
        let mut heard = lock(&self.remotes.heard);
        if heard.get(name).is_none_or(|(_, other)| other != instance) {
            return Ok(());
        }
        heard.remove(name);
        let left = Change::WorkerLeft {
            name: name.to_owned(),
            reason: None,
        };
        self.engine
            .command(&Actor::worker(name), Command::Announce(left))
            .map(drop)
    }

    pub(super) fn notice_lost_workers(&self) -> Result<()> {
        let present = |state: &relevo_core::internal::State| -> Vec<_> {
            state
                .workers()
                .filter(|worker| worker.lost.is_none())
                .map(|worker| worker.name.clone())
                .collect()
        };
        for name in self
            .engine
            .look(present)?
            .into_iter()
            .filter(|_| self.role == Role::Serve)
        {
            let last = lock(&self.remotes.heard)
                .entry(name.clone())
                .or_insert((awake_ms(), String::new()))
                .0;
            if awake_ms() > last + LOST_AFTER.millis() {
                let reason = Reason::new(
                    Code::WorkerLost,
                    format!("the worker `{name}` has been silent for over {LOST_AFTER}"),
                )
                .with_hint(format!(
                    "start it again; or `relevo ack worker:{name}` forgets it"
                ));
                self.engine.command(
                    &Actor::engine(),
                    Command::Announce(Change::WorkerLeft {
                        name,
                        reason: Some(reason),
                    }),
                )?;
            }
        }
        Ok(())
    }

    /// With its lease held, and never twice at once: a worker repeats a request whose answer it has not had.
    fn with_in_hand<T>(&self, attempt: Attempt, act: impl FnOnce() -> Result<T>) -> Result<T> {
        if !lock(&self.remotes.in_hand).insert(attempt) {
            return Err(Error::new(
                ErrorKind::Busy,
                "an earlier request is still at work on this attempt",
            ));
        }
        let result = self.while_holding(&[attempt], act);
        lock(&self.remotes.in_hand).remove(&attempt);
        result
    }
}

/// The name under which a harness is down on one worker.
fn harness_at(harness: &str, worker: &str) -> String {
    format!("{harness}@{worker}")
}
