//! Events about conditions. Each is dropped if it says nothing new, so callers can repeat themselves freely.

use super::Decision;
use super::validate::validate_name;
use crate::error::{Error, Result};
use crate::model::{Answer, Attempt, Change};

impl Decision<'_> {
    pub(super) fn remember(&mut self, attempt: Option<Attempt>, change: &Change) -> Result<Answer> {
        attempt
            .map(|attempt| self.state.resolve(&attempt.card.into()))
            .transpose()?;
        self.write(
            attempt.map(|attempt| attempt.card),
            attempt.map(|attempt| attempt.number),
            change.clone(),
        );
        Ok(Answer::Nothing)
    }

    pub(super) fn announce(&mut self, change: &Change) -> Result<Answer> {
        let root = &self.state.root;
        let is_news = match change {
            Change::AlertRaised {
                key,
                reason,
                severity,
                parks,
                channels,
                covers,
            } => root.conditions.get(key).is_none_or(|open| {
                (&open.reason, open.severity, &open.parks) != (reason, *severity, parks)
                    || (open.acknowledged && !channels.is_empty())
                    || covers.is_some_and(|covers| covers > open.seen)
            }),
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
                ..
            } => root.outages.get(harness).is_none_or(|known| {
                known.reason.code != reason.code
                    || until.is_some_and(|until| {
                        known
                            .until
                            .is_none_or(|reset| reset < self.state.now.wall && reset < until)
                    })
            }),
            Change::HarnessUp { harness } => root.outages.contains_key(harness),
            Change::Delivered { event, channel, .. } => {
                root.outbox.contains_key(&(*event, channel.clone()))
            }
            Change::Collected { logs, files, .. } => logs + files > 0,
            Change::WorkerJoined { worker } => {
                [&worker.name]
                    .into_iter()
                    .chain(&worker.tags)
                    .chain(&worker.harnesses)
                    .try_for_each(|name| validate_name("a worker's name, tag or harness", name))?;
                root.workers.known.get(&worker.name) != Some(worker)
            }
            Change::WorkerLeft { name, .. } => root.workers.known.contains_key(name),
            Change::TokenIssued { .. } | Change::TokenRevoked { .. } => true,
            other => {
                return Err(Error::invalid(format!(
                    "`{}` cannot be announced",
                    other.kind()
                )));
            }
        };
        if is_news {
            self.write(None, None, change.clone());
        }
        Ok(Answer::Nothing)
    }
}
