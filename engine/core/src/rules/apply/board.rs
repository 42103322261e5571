//! Events that concern no single card.

use crate::model::{Change, Condition, Event, Outage, Reason};
use crate::state::{Delivery, State};

impl State {
    pub(super) fn apply_to_board(&mut self, event: &Event) {
        match &event.change {
            Change::Paused { flow } => drop(self.root.paused.insert(flow.clone(), event.time)),
            Change::Resumed { flow } => drop(self.root.paused.remove(flow)),
            Change::AlertRaised {
                key,
                reason,
                severity,
                parks,
                channels,
            } => {
                let earlier = self.root.conditions.get(key);
                // Without channels it is a quiet update of what people have been told already.
                let (told, acknowledged, seen) = earlier
                    .filter(|_| channels.is_empty())
                    .map_or((event.time, false, 0), |open| {
                        (open.told, open.acknowledged, open.seen)
                    });
                let since = earlier.map_or(event.time, |open| open.since);
                let (reason, severity, parks) = (reason.clone(), *severity, parks.clone());
                self.post(event, key, &reason, channels);
                self.root.conditions.insert(
                    key.clone(),
                    Condition {
                        key: key.clone(),
                        reason,
                        since,
                        severity,
                        parks,
                        acknowledged,
                        seen,
                        told,
                    },
                );
            }
            Change::AlertReminded {
                key,
                reason,
                channels,
            } => {
                self.post(event, key, reason, channels);
                if let Some(open) = self.root.conditions.get_mut(key) {
                    (open.told, open.reason) = (event.time, reason.clone());
                }
            }
            Change::AlertAcknowledged { key } => self.acknowledge(key),
            Change::AlertCleared { key, channels } => {
                if let Some(closed) = self.root.conditions.remove(key) {
                    self.post(event, key, &closed.reason, channels);
                }
            }
            Change::HarnessDown {
                harness,
                reason,
                until,
                model,
            } => {
                let since = self
                    .root
                    .outages
                    .get(harness)
                    .map_or(event.time, |known| known.since);
                self.root.outages.insert(
                    harness.clone(),
                    Outage {
                        reason: reason.clone(),
                        since,
                        until: *until,
                        model: model.clone(),
                    },
                );
            }
            Change::WorkerJoined { worker } => drop(
                self.root
                    .workers
                    .known
                    .insert(worker.name.clone(), *worker.clone()),
            ),
            Change::WorkerLeft { name, reason: None } => drop(self.root.workers.known.remove(name)),
            Change::WorkerLeft { name, reason } => self
                .root
                .workers
                .known
                .get_mut(name)
                .into_iter()
                .for_each(|worker| worker.lost = reason.clone()),
            Change::HarnessUp { harness } => drop(self.root.outages.remove(harness)),
            Change::Delivered { event, channel, .. } => {
                drop(self.root.outbox.remove(&(*event, channel.clone())))
            }
            _ => {}
        }
    }

    fn post(&mut self, event: &Event, key: &str, reason: &Reason, channels: &[String]) {
        let delivery = Delivery {
            kind: event.change.kind().to_owned(),
            key: key.to_owned(),
            reason: reason.clone(),
            time: event.time,
        };
        self.root.outbox.extend(
            channels
                .iter()
                .map(|channel| ((event.seq, channel.clone()), delivery.clone())),
        );
    }
}
