//! Events that concern no single card.

use crate::model::{Change, Condition, Event, Outage, Reason};
use crate::state::{Delivery, State};

impl State {
    pub(super) fn apply_to_board(&mut self, event: &Event) {
        if self.moves_a_gate(&event.change) {
            self.root.gates_changed = event.seq;
        }
        match &event.change {
            Change::ClockCorrected { from } => self.correct_clock(*from, event.time),
            Change::Paused { flow } => drop(self.root.paused.insert(flow.clone(), event.time)),
            Change::Resumed { flow } => drop(self.root.paused.remove(flow)),
            Change::AlertRaised {
                key,
                reason,
                severity,
                parks,
                channels,
                covers,
            } => {
                self.post(event, key, reason, channels);
                let open = self
                    .root
                    .conditions
                    .entry(key.clone())
                    .or_insert_with(|| Condition {
                        key: key.clone(),
                        reason: Reason::default(),
                        since: event.time,
                        severity: *severity,
                        parks: Vec::new(),
                        acknowledged: false,
                        seen: 0,
                        tellings: 0,
                        told: event.time,
                    });
                open.reason = reason.clone();
                open.severity = *severity;
                open.parks = parks.clone();
                // Otherwise it is a quiet update of what people have been told already.
                if covers.is_some() || !channels.is_empty() {
                    open.told = event.time;
                    open.acknowledged = false;
                    open.seen = covers.unwrap_or(event.seq);
                    open.tellings += 1;
                }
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

    /// Whether it may change why ready cards do not start.
    fn moves_a_gate(&self, change: &Change) -> bool {
        let is_parking = |key| {
            self.root
                .conditions
                .get(key)
                .is_some_and(|open: &Condition| !open.parks.is_empty())
        };
        match change {
            Change::AlertRaised { key, parks, .. } => !parks.is_empty() || is_parking(key),
            Change::AlertCleared { key, .. } => is_parking(key),
            Change::Paused { .. }
            | Change::Resumed { .. }
            | Change::WorkerJoined { .. }
            | Change::WorkerLeft { .. } => true,
            _ => false,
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
