//! Applies the events that concern no single card: pauses, alerts, outages, workers and the clock.
//!
//! An event of an alert names the channels that should hear of it. Applying it puts a message for
//! each in the outbox, where it stays until a `delivered` event takes it out. So a crash can repeat
//! a message, but cannot lose one.

use crate::model::{Change, Condition, Event, Outage, Reason, outage_key};
use crate::state::{Delivery, Spent, State};

impl State {
    pub(super) fn apply_to_board(&mut self, event: &Event) {
        if self.moves_a_gate(&event.change) {
            self.root.gates_changed = event.seq;
        }
        match &event.change {
            Change::ClockCorrected { from } => self.correct_clock(*from, event.time),
            Change::Paused { flow } => {
                self.root.paused.insert(flow.clone(), event.time);
            }
            Change::Resumed { flow } => {
                self.root.paused.remove(flow);
            }
            Change::HarnessDown {
                harness,
                reason,
                until,
                model,
                only_model,
            } => {
                let key = outage_key(harness, model.as_deref().filter(|_| *only_model));
                let known = self.root.outages.get(&key);
                let outage = Outage {
                    harness: harness.clone(),
                    only_model: *only_model,
                    reason: reason.clone(),
                    since: known.map_or(event.time, |known| known.since),
                    until: *until,
                    model: model.clone(),
                };
                self.root.outages.insert(key, outage);
            }
            Change::HarnessUp { harness, model } => {
                self.root
                    .outages
                    .remove(&outage_key(harness, model.as_deref()));
            }
            Change::Probed { harness, usage } => {
                self.root.harness_uses.note(harness, event.time);
                let usd = usage
                    .as_ref()
                    .and_then(|usage| usage.usd)
                    .unwrap_or_default();
                // No agent has an empty name, so it counts only toward the whole board's budget.
                self.root
                    .ledger
                    .book(event.time, "", Spent { usd, attempts: 0 });
            }
            Change::Evaluated { usd: Some(usd), .. } => self.root.ledger.book(
                event.time,
                "",
                Spent {
                    usd: *usd,
                    attempts: 0,
                },
            ),
            Change::WorkerJoined { worker } => {
                let known = &mut self.root.workers.known;
                known.insert(worker.name.clone(), worker.as_ref().clone());
            }
            Change::WorkerLeft { name, reason } => self.worker_left(name, reason.as_ref()),
            _ => self.apply_to_alerts(event),
        }
    }

    /// A worker that left for a reason was lost, and it stays listed so that an alert can say so.
    fn worker_left(&mut self, name: &str, reason: Option<&Reason>) {
        let known = &mut self.root.workers.known;
        if reason.is_none() {
            known.remove(name);
        } else if let Some(worker) = known.get_mut(name) {
            worker.lost = reason.cloned();
        }
    }

    fn apply_to_alerts(&mut self, event: &Event) {
        match &event.change {
            Change::AlertRaised {
                key,
                reason,
                severity,
                parks,
                channels,
                covers,
            } => {
                self.queue_messages(event, key, reason, channels);
                let entry = self.root.conditions.entry(key.clone());
                let open = entry.or_insert_with(|| Condition {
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
                // A quiet update only rewords what people have been told already.
                let is_quiet_update = covers.is_none() && channels.is_empty();
                if !is_quiet_update {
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
                self.queue_messages(event, key, reason, channels);
                if let Some(open) = self.root.conditions.get_mut(key) {
                    open.told = event.time;
                    open.reason = reason.clone();
                }
            }
            Change::AlertAcknowledged { key } => self.acknowledge(key),
            Change::AlertCleared { key, channels } => {
                if let Some(closed) = self.root.conditions.remove(key) {
                    self.queue_messages(event, key, &closed.reason, channels);
                }
            }
            Change::Delivered {
                event: called_for_by,
                channel,
                ..
            } => {
                self.root.outbox.remove(&(*called_for_by, channel.clone()));
            }
            _ => {}
        }
    }

    /// Whether this may change why ready cards do not start.
    fn moves_a_gate(&self, change: &Change) -> bool {
        match change {
            Change::AlertRaised { key, parks, .. } => !parks.is_empty() || self.is_parking(key),
            Change::AlertCleared { key, .. } => self.is_parking(key),
            Change::Paused { .. }
            | Change::Resumed { .. }
            | Change::WorkerJoined { .. }
            | Change::WorkerLeft { .. } => true,
            _ => false,
        }
    }

    /// Whether this alert is open, and holds back the cards of any executor.
    fn is_parking(&self, key: &str) -> bool {
        let condition = self.root.conditions.get(key);
        condition.is_some_and(|open| !open.parks.is_empty())
    }

    fn queue_messages(&mut self, event: &Event, key: &str, reason: &Reason, channels: &[String]) {
        for channel in channels {
            let delivery = Delivery {
                kind: event.change.kind().to_owned(),
                key: key.to_owned(),
                reason: reason.clone(),
                time: event.time,
            };
            self.root
                .outbox
                .insert((event.seq, channel.clone()), delivery);
        }
    }
}
