//! The causes for alerts that the log itself shows, and the messages that await delivery.

use bincode::{Decode, Encode};

use super::causes::sample;
use super::{Causes, Flag, LaneKey, Standing, State};
use crate::model::{CardId, CardState, Code, Condition, Likeness, Reason, Seq, Time};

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

    /// Cards that failed for good and that nobody has acknowledged, by the key of their alert.
    pub fn unseen_failures(&self) -> impl Iterator<Item = (&str, &Causes)> {
        self.root
            .unseen_failures
            .iter()
            .map(|(key, causes)| (key.as_str(), causes))
    }

    /// Blocked cards, except those that are only on hold.
    pub fn blockages(&self) -> impl Iterator<Item = (Code, &Causes)> {
        self.root
            .blockages
            .iter()
            .map(|(code, causes)| (*code, causes))
    }

    /// Up to `count` blocked cards and as many unacknowledged failures, with every cause among them if there is room.
    pub fn needing_attention(&self, count: usize) -> Vec<CardId> {
        let mut cards = sample(self.root.blockages.values(), count);
        cards.extend(sample(self.root.unseen_failures.values(), count));
        cards
    }

    /// The card that a stuck one is directly behind, and the event since which it is, if no failure's alert says so.
    /// Cards that were waiting when their dependency failed are part of that failure's alert.
    pub fn stranded_behind(&self, id: CardId) -> Option<(CardId, Seq)> {
        let created = self.created(id);
        self.dependencies(id).iter().find_map(|&dependency| {
            let record = &self.cards[dependency];
            let is_untold = record.standing == Standing::Dead
                && (record.state == CardState::Cancelled
                    || (record.state == CardState::Failed && created > record.last));
            is_untold.then_some((dependency, created.max(record.last)))
        })
    }

    /// A card that only a pause or a condition can be keeping from starting.
    pub fn any_ready(&self) -> Option<CardId> {
        self.root
            .lanes
            .iter()
            .filter_map(|lane| Some(lane.in_order().next()?.1))
            .min()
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

    pub(crate) fn note_failure(&mut self, id: CardId, reason: &Reason) {
        // The child that failed is the cause, and has been noted.
        if reason.code != Code::ChildFailed {
            let key = format!("failed:{}:{}", self.lane_of(id).label(), reason.code);
            let likeness = self.liken(id, reason);
            self.root
                .unseen_failures
                .entry(key)
                .or_default()
                .insert(likeness, id, self.root.seq);
        }
    }

    pub(crate) fn note_blockage(&mut self, id: CardId, reason: &Reason) {
        if reason.code != Code::Held {
            let likeness = self.liken(id, reason);
            self.root
                .blockages
                .entry(reason.code)
                .or_default()
                .insert(likeness, id, self.root.seq);
        }
    }

    fn liken(&mut self, id: CardId, reason: &Reason) -> Likeness {
        // The cards that `each` makes are titled after their items, and are one job.
        let fan = self.cards[id]
            .parent()
            .filter(|&parent| self.cards[parent].has(Flag::FansOut));
        let likeness = Likeness::of(self.cards[fan.unwrap_or(id)].job, reason);
        self.cards[id].extra_mut().likeness = Some(likeness);
        likeness
    }

    /// Call when a card is no longer failed, or no longer blocked.
    pub(crate) fn forget_trouble(&mut self, id: CardId) {
        if let Some(likeness) = self.cards[id].extra_mut().likeness.take() {
            self.root
                .unseen_failures
                .retain(|_, causes| causes.remove(likeness, id));
            self.root
                .blockages
                .retain(|_, causes| causes.remove(likeness, id));
        }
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
            .for_each(|mark| mark.missed.clear());
        self.root
            .lanes
            .iter_mut()
            .filter(|lane| lane.key.flaky_key() == key)
            .for_each(|lane| lane.retried = 0);
        if let Some(condition) = self.root.conditions.get_mut(key) {
            condition.acknowledged = true;
            condition.seen = self.root.seq;
            condition.tellings = 0;
        }
    }
}
