//! The causes for alerts that the log itself shows, and the messages that await delivery.

use bincode::{Decode, Encode};

use super::{IdSet, LaneKey, State};
use crate::model::{CardId, Code, Condition, Reason, Seq, Time};

/// How many of a lane's latest completions say whether it is flaky.
const FLAKY_WINDOW: u32 = 10;

/// A message about a condition, to be sent to one channel.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Delivery {
    /// The kind of the event that called for it.
    pub kind: String,
    pub key: String,
    pub reason: Reason,
    pub time: Time,
}

/// Retries that ended in success, which would otherwise go unseen.
pub struct Flakiness {
    pub key: String,
    pub lane: String,
    pub retried: u32,
    pub window: u32,
    pub last: (CardId, Time),
}

impl LaneKey {
    fn label(&self) -> String {
        match &self.flow {
            Some(flow) => format!("{flow}/{}", self.executor),
            None => self.executor.to_string(),
        }
    }

    fn flaky_key(&self) -> String {
        format!("flaky:{}", self.label())
    }
}

impl State {
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.root.conditions.values()
    }

    /// Oldest first: the event that called for each message, its channel, and the message.
    pub fn outbox(&self) -> impl Iterator<Item = (Seq, &str, &Delivery)> {
        self.root
            .outbox
            .iter()
            .map(|((seq, channel), delivery)| (*seq, channel.as_str(), delivery))
    }

    pub fn unseen_failures(&self) -> impl Iterator<Item = (&str, &IdSet)> {
        self.root
            .unseen_failures
            .iter()
            .map(|(key, ids)| (key.as_str(), ids))
    }

    pub fn flakiness(&self) -> impl Iterator<Item = Flakiness> {
        self.root
            .lanes
            .iter()
            .filter(|lane| lane.retried != 0)
            .map(|lane| Flakiness {
                key: lane.key.flaky_key(),
                lane: lane.key.label(),
                retried: lane.retried.count_ones(),
                window: FLAKY_WINDOW,
                last: lane.last_retried,
            })
    }

    /// For each open lane with ready cards: its next card, how many there are, and since when none was claimed.
    pub fn ready_lanes(&self) -> impl Iterator<Item = (CardId, u64, Time)> {
        let open = self
            .root
            .lanes
            .iter()
            .filter(|lane| self.lane_obstacle(&lane.key, true).is_none());
        open.filter_map(|lane| {
            Some((
                lane.in_order().next()?.1,
                lane.ready_count(),
                lane.idle_since,
            ))
        })
    }

    pub(crate) fn note_completion(&mut self, id: CardId, time: Time) {
        let record = &self.cards[id];
        let lane = &mut self.root.lanes[record.extra().home_lane.unwrap_or(record.lane)];
        lane.retried =
            (lane.retried << 1 | u16::from(record.failures > 0)) & ((1 << FLAKY_WINDOW) - 1);
        if record.failures > 0 {
            lane.last_retried = (id, time);
        }
    }

    pub(crate) fn note_failure(&mut self, id: CardId, code: Code) {
        // The child that failed is the cause, and has been noted.
        if code != Code::ChildFailed {
            let key = format!("failed:{}:{code}", self.lane_of(id).label());
            self.root.unseen_failures.entry(key).or_default().insert(id);
        }
    }

    pub(crate) fn forget_failure(&mut self, id: CardId) {
        self.root
            .unseen_failures
            .retain(|_, ids| !(ids.remove(id) && ids.is_empty()));
    }

    /// What happened in the past cannot clear by itself, so acknowledging it ends it.
    pub(crate) fn acknowledge(&mut self, key: &str) {
        self.root.unseen_failures.remove(key);
        self.root.workers.known.retain(|name, worker| {
            worker.lost.is_none() || key.strip_prefix("worker:") != Some(name)
        });
        key.strip_prefix("missed:")
            .and_then(|flow| self.root.flows.get_mut(flow))
            .into_iter()
            .for_each(|mark| mark.missed = None);
        self.root
            .lanes
            .iter_mut()
            .filter(|lane| lane.key.flaky_key() == key)
            .for_each(|lane| lane.retried = 0);
        if let Some(condition) = self.root.conditions.get_mut(key) {
            (condition.acknowledged, condition.seen) = (true, self.root.seq);
        }
    }
}
