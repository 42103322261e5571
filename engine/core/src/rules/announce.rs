//! Events about the board's conditions: alerts, outages, workers and deliveries.
//!
//! An announcement is dropped if it says nothing new. So a service can report what it sees on every
//! pass, without remembering what it has reported before.

use super::decision::Decision;
use super::validate::validate_name;
use crate::error::{Error, Result};
use crate::model::{Change, Outage, Reason, Time, Worker, outage_key};

impl Decision<'_> {
    pub(super) fn announce(&mut self, change: &Change) -> Result<()> {
        if let Change::WorkerJoined { worker } = change {
            validate_worker(worker)?;
        }
        if self.is_news(change)? {
            self.emit_on_board(change.clone());
        }
        Ok(())
    }

    /// It is an error if the change is not of a kind that can be announced.
    fn is_news(&self, change: &Change) -> Result<bool> {
        let root = &self.state.root;
        let is_news = match change {
            Change::AlertRaised {
                key,
                reason,
                severity,
                parks,
                channels,
                covers,
            } => {
                let Some(open) = root.conditions.get(key) else {
                    return Ok(true);
                };
                let has_changed =
                    open.reason != *reason || open.severity != *severity || open.parks != *parks;
                let is_told_again = open.acknowledged && !channels.is_empty();
                let covers_more = covers.is_some_and(|covers| covers > open.seen);
                has_changed || is_told_again || covers_more
            }
            Change::AlertReminded { key, .. } | Change::AlertCleared { key, .. } => {
                root.conditions.contains_key(key)
            }
            Change::AlertAcknowledged { key } => root
                .conditions
                .get(key)
                .is_some_and(|open| !open.acknowledged),
            Change::HarnessDown {
                harness,
                reason,
                until,
                model,
                only_model,
            } => {
                let known = root.outages.get(&outage_key(
                    harness,
                    model.as_deref().filter(|_| *only_model),
                ));
                known.is_none_or(|known| self.updates_outage(known, reason, *until))
            }
            Change::HarnessUp { harness, model } => root
                .outages
                .contains_key(&outage_key(harness, model.as_deref())),
            Change::Delivered { event, channel, .. } => {
                root.outbox.contains_key(&(*event, channel.clone()))
            }
            Change::Collected { logs, files, .. } => logs + files > 0,
            Change::WorkerJoined { worker } => root.workers.known.get(&worker.name) != Some(worker),
            Change::WorkerLeft { name, .. } => root.workers.known.contains_key(name),
            Change::DefinitionsNoticed { .. } => root.context.definitions.is_none(),
            Change::TokenIssued { .. }
            | Change::TokenRevoked { .. }
            | Change::DefinitionChanged { .. }
            | Change::Erased { .. }
            | Change::Evaluated { .. }
            | Change::DigestSent { .. }
            | Change::Probed { .. } => true,
            other => {
                let message = format!("`{}` cannot be announced", other.kind());
                return Err(Error::invalid(message));
            }
        };
        Ok(is_news)
    }

    /// A known outage is updated for another cause, for its first time of reset, or for a later
    /// reset once the known one has passed.
    fn updates_outage(&self, known: &Outage, reason: &Reason, until: Option<Time>) -> bool {
        if known.reason.code != reason.code {
            return true;
        }
        let Some(new_reset) = until else {
            return false;
        };
        known
            .until
            .is_none_or(|reset| reset < self.state.now.wall && reset < new_reset)
    }
}

fn validate_worker(worker: &Worker) -> Result<()> {
    let names = [&worker.name]
        .into_iter()
        .chain(&worker.tags)
        .chain(&worker.harnesses);
    for name in names {
        validate_name("a worker's name, tag or harness", name)?;
    }
    Ok(())
}
