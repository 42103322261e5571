//! Which remote workers are there.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use relevo_core::internal::{Command, Now, SERVER_TAG, Source};
use relevo_core::{Actor, Change, Code, Error, Reason, Result, Span, Worker};

use crate::board::OpenBoard;
use crate::locking::lock;

const LOST_AFTER: Span = Span::from_secs(30);
/// A worker polls every second, so a name that has been silent for this long is free.
const NAME_IS_HELD_FOR: Span = Span::from_secs(5);

/// When each worker was last heard from.
pub struct Roster {
    pub board: Arc<OpenBoard>,
    heard: Mutex<BTreeMap<String, Heard>>,
}

struct Heard {
    /// In awake time.
    at: u64,
    /// `None` for a worker that the log knows, and that this server has yet to hear from.
    instance: Option<String>,
}

impl Roster {
    /// It has heard from nobody yet.
    pub fn new(board: Arc<OpenBoard>) -> Self {
        Self {
            board,
            heard: Mutex::default(),
        }
    }

    /// Notes a poll. The first, and any with another offer, is an event.
    pub fn note_present(&self, worker: &Worker, instance: &str) -> Result<()> {
        if worker.tags.iter().any(|tag| tag == SERVER_TAG) {
            return Err(Error::invalid("only the server has the tag `server`"));
        }
        self.hold_name(&worker.name, instance)?;
        let joined = Change::WorkerJoined {
            worker: Box::new(worker.clone()),
        };
        self.board
            .engine
            .command(&Actor::worker(&worker.name), Command::Announce(joined))?;
        Ok(())
    }

    /// Notes that a worker has stopped in good order, which raises no alert.
    pub fn note_left(&self, name: &str, instance: &str) -> Result<()> {
        let mut heard = lock(&self.heard);
        // A namesake that was refused must not sign off the worker that has the name.
        if heard
            .get(name)
            .is_none_or(|last| last.instance.as_deref() != Some(instance))
        {
            return Ok(());
        }
        heard.remove(name);
        let left = Change::WorkerLeft {
            name: name.to_owned(),
            reason: None,
        };
        self.board
            .engine
            .command(&Actor::worker(name), Command::Announce(left))?;
        Ok(())
    }

    /// Records each worker that has fallen silent as lost.
    pub fn note_silent(&self, now: Now) -> Result<()> {
        let present: Vec<_> = self.board.engine.look(|state| {
            let present = state.workers().filter(|worker| worker.lost.is_none());
            present.map(|worker| worker.name.clone()).collect()
        })?;
        for name in present {
            let unheard = Heard {
                at: now.awake,
                instance: None,
            };
            let last_heard = lock(&self.heard).entry(name.clone()).or_insert(unheard).at;
            if now.awake > last_heard + LOST_AFTER.millis() {
                let message = format!("the worker `{name}` has been silent for over {LOST_AFTER}");
                let hint = format!("start it again; or `relevo ack worker:{name}` forgets it");
                let reason = Some(Reason::new(Code::WorkerLost, message).with_hint(hint));
                self.board.announce(Change::WorkerLeft { name, reason })?;
            }
        }
        Ok(())
    }

    fn hold_name(&self, name: &str, instance: &str) -> Result<()> {
        let mut heard = lock(&self.heard);
        let now = Now::read().awake;
        if let Some(last) = heard.get(name)
            && last
                .instance
                .as_ref()
                .is_some_and(|other| other != instance)
            && now < last.at + NAME_IS_HELD_FOR.millis()
        {
            return Err(
                Error::refused(format!("another worker is connected as `{name}`"))
                    .with_hint("give this one a --name"),
            );
        }
        heard.insert(
            name.to_owned(),
            Heard {
                at: now,
                instance: Some(instance.to_owned()),
            },
        );
        Ok(())
    }
}
