//! Turns faults into alerts.
//!
//! A fault normally becomes a condition in the log, and the notifier delivers it like any other.
//! When the log takes no writes, or the notifier is the one at fault, the channels are told
//! directly.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use relevo_core::internal::{Condition, Delivery};
use relevo_core::{Change, Code, Result, Severity, Time};

use super::faults::{Fault, Faults, key_of};
use super::service::NOTIFIER;
use crate::alerts::open_conditions;
use crate::board::OpenBoard;
use crate::notify::{self, Message, alert_channels};

/// A condition with one of these codes is the supervisor's to clear.
const OWN_CODES: [Code; 3] = [
    Code::StoreFailing,
    Code::DispatchFailing,
    Code::ChoreFailing,
];

/// Keeps the alerts in step with the faults.
pub(super) struct Reporter {
    board: Arc<OpenBoard>,
    faults: Arc<Faults>,
    /// By the key of each open fault that had to go round the log.
    direct: BTreeMap<String, DirectMessages>,
}

#[derive(Default)]
struct DirectMessages {
    told: Vec<String>,
    last_try: Option<Instant>,
}

impl Reporter {
    pub fn new(board: Arc<OpenBoard>, faults: Arc<Faults>) -> Self {
        Self {
            board,
            faults,
            direct: BTreeMap::new(),
        }
    }

    /// Raises an alert for each fault that has none, and clears those whose fault is over.
    pub fn report(&mut self) {
        let faults = self.faults.open();
        self.direct
            .retain(|key, _| faults.iter().any(|fault| fault.key == *key));
        // If the log cannot be read, it cannot be written either, and that is dealt with below.
        let open = open_conditions(&self.board.engine).unwrap_or_default();
        for fault in &faults {
            if fault.key == key_of(NOTIFIER) {
                self.tell_directly(fault);
            }
            match self.raise(fault, &open) {
                Ok(()) => self.faults.mark_reported(&fault.key),
                // A follower never writes the log.
                Err(_) if self.board.follows => {
                    self.tell_directly(fault);
                    self.faults.mark_reported(&fault.key);
                }
                // It is raised again at each look, which also shows when the store takes writes again.
                Err(_) if fault.reason.code == Code::StoreFailing => self.tell_directly(fault),
                Err(error) => self.faults.blame_store(&fault.key, error),
            }
        }
        if self.board.follows {
            return;
        }
        for condition in open
            .iter()
            .filter(|condition| self.is_over(condition, &faults))
        {
            let cleared = Change::AlertCleared {
                key: condition.key.clone(),
                channels: alert_channels(&self.board.settings()),
            };
            if let Err(error) = self.board.announce(cleared) {
                tracing::warn!(key = condition.key, %error, "cannot clear an alert yet");
            }
        }
    }

    fn is_over(&self, condition: &Condition, faults: &[Fault]) -> bool {
        OWN_CODES.contains(&condition.reason.code)
            && faults.iter().all(|fault| fault.key != condition.key)
            && !self.faults.is_undecided(&condition.key)
    }

    fn raise(&self, fault: &Fault, open: &[Condition]) -> Result<()> {
        let earlier = open.iter().find(|condition| condition.key == fault.key);
        if earlier.is_some_and(|condition| condition.reason == fault.reason) {
            return Ok(());
        }
        let mut channels = alert_channels(&self.board.settings());
        if let Some(direct) = self.direct.get(&fault.key) {
            channels.retain(|channel| !direct.told.contains(channel));
        }
        self.board.announce(Change::AlertRaised {
            key: fault.key.clone(),
            reason: fault.reason.clone(),
            severity: Severity::Broken,
            parks: Vec::new(),
            channels,
            covers: None,
        })
    }

    /// Tells each channel once. One that does not take the message is tried again each round.
    fn tell_directly(&mut self, fault: &Fault) {
        let workspace = &self.board.workspace;
        let settings = self.board.settings();
        let direct = self.direct.entry(fault.key.clone()).or_default();
        if direct
            .last_try
            .is_some_and(|last| last.elapsed() < Duration::from(settings.round))
        {
            return;
        }
        direct.last_try = Some(Instant::now());
        let delivery = Delivery {
            kind: "alert_raised".to_owned(),
            key: fault.key.clone(),
            reason: fault.reason.clone(),
            time: Time::now(),
        };
        let message = Message::about_condition(workspace, None, delivery);
        for (name, channel) in &settings.channels {
            if !channel.alerts || direct.told.contains(name) {
                continue;
            }
            match notify::send(workspace, channel, &message) {
                Ok(()) => direct.told.push(name.clone()),
                Err(failure) => tracing::error!(
                    channel = name,
                    cause = failure.cause,
                    "cannot tell of a fault"
                ),
            }
        }
    }
}
