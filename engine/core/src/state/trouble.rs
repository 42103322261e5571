//! The causes for alerts that the log itself shows, and the messages that await delivery.
//!
//! A card is listed under its cause when it fails or blocks, and taken off the list when it leaves
//! that state. The service that raises alerts reads these lists, and never has to scan the cards.

use super::parts::causes::{Causes, sample};
use super::parts::delivery::Delivery;
use super::parts::lanes::{FLAKY_WINDOW, LaneKey};
use super::parts::record::{Flag, Standing};
use super::root::State;
use crate::model::{CardId, CardState, Code, Condition, Likeness, Reason, Seq, Time};

/// A lane whose cards lately succeeded only after a retry, which would otherwise go unseen.
pub struct Flakiness {
    /// The key of its alert.
    pub key: String,
    /// The lane's name for people.
    pub lane: String,
    /// How many of the latest completions needed a retry.
    pub retried: u32,
    /// How many completions are looked at.
    pub window: u32,
    /// The last card that needed a retry, and when it completed.
    pub last: (CardId, Time),
}

fn flaky_key(lane: &LaneKey) -> String {
    format!("flaky:{}", lane.label())
}

impl State {
    /// The open alerts.
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.root.conditions.values()
    }

    /// The messages that await delivery, oldest first, each after the event that called for it and
    /// its channel.
    pub fn outbox(&self) -> impl Iterator<Item = (Seq, &str, &Delivery)> {
        let outbox = self.root.outbox.iter();
        outbox.map(|((seq, channel), delivery)| (*seq, channel.as_str(), delivery))
    }

    /// Cards that failed for good and that nobody has acknowledged, by the key of their alert.
    pub fn unseen_failures(&self) -> impl Iterator<Item = (&str, &Causes)> {
        let failures = self.root.unseen_failures.iter();
        failures.map(|(key, causes)| (key.as_str(), causes))
    }

    /// Blocked cards by why they are blocked, except those that are only on hold.
    pub fn blockages(&self) -> impl Iterator<Item = (Code, &Causes)> {
        let blockages = self.root.blockages.iter();
        blockages.map(|(code, causes)| (*code, causes))
    }

    /// Up to `count` blocked cards and as many unacknowledged failures, with every cause among them
    /// if there is room.
    pub fn needing_attention(&self, count: usize) -> Vec<CardId> {
        let mut cards = sample(self.root.blockages.values(), count);
        cards.extend(sample(self.root.unseen_failures.values(), count));
        cards
    }

    /// The card that a stuck one is directly behind, and the event since which it has been, unless
    /// a failure's alert covers it. That alert covers the cards that existed at the failure.
    pub fn stranded_behind(&self, id: CardId) -> Option<(CardId, Seq)> {
        let created = self.created(id);
        for &dependency in self.dependencies(id) {
            let record = &self.cards[dependency];
            let has_no_alert = match record.state {
                CardState::Cancelled => true,
                CardState::Failed => created > record.last,
                _ => false,
            };
            if record.standing == Standing::Dead && has_no_alert {
                return Some((dependency, created.max(record.last)));
            }
        }
        None
    }

    /// The lanes in which any of the latest completions needed a retry.
    pub fn flakiness(&self) -> impl Iterator<Item = Flakiness> {
        let flaky = self.root.lanes.iter().filter(|lane| lane.retried != 0);
        flaky.map(|lane| Flakiness {
            key: flaky_key(&lane.key),
            lane: lane.key.label(),
            retried: lane.retried.count_ones(),
            window: FLAKY_WINDOW,
            last: (lane.last_retried, lane.last_retried_at),
        })
    }

    /// Counts a completion towards the flakiness of the card's own lane.
    pub(crate) fn note_completion(&mut self, id: CardId, time: Time) {
        let record = &self.cards[id];
        let home = record.extra().home_lane.unwrap_or(record.lane);
        self.root.lanes[home].note_completion(id, record.failures, time);
    }

    /// Lists a card that has failed for good under its cause.
    pub(crate) fn note_failure(&mut self, id: CardId, reason: &Reason) {
        // The child that failed is the cause, and it has been listed already.
        if reason.code == Code::ChildFailed {
            return;
        }
        let key = format!("failed:{}:{}", self.lane_of(id).label(), reason.code);
        let likeness = self.assign_likeness(id, reason);
        let causes = self.root.unseen_failures.entry(key).or_default();
        causes.insert(likeness, id, self.root.seq);
    }

    /// Lists a blocked card under its cause.
    pub(crate) fn note_blockage(&mut self, id: CardId, reason: &Reason) {
        // Someone asked for a hold, so it is no trouble.
        if reason.code == Code::Held {
            return;
        }
        let likeness = self.assign_likeness(id, reason);
        let causes = self.root.blockages.entry(reason.code).or_default();
        causes.insert(likeness, id, self.root.seq);
    }

    /// Works out which cause the card belongs under, and records that so that it can be found.
    fn assign_likeness(&mut self, id: CardId, reason: &Reason) -> Likeness {
        let job = match self.cards[id].parent() {
            // The cards that `each` makes are titled after their items, but they are one job.
            Some(parent) if self.cards[parent].has(Flag::FansOut) => self.cards[parent].job,
            _ => self.cards[id].job,
        };
        let likeness = Likeness::of(job, reason);
        self.cards[id].extra_mut().likeness = Some(likeness);
        likeness
    }

    /// Call when a card is no longer failed, or no longer blocked.
    pub(crate) fn forget_trouble(&mut self, id: CardId) {
        let Some(likeness) = self.cards[id].extra_mut().likeness.take() else {
            return;
        };
        let has_others = |causes: &mut Causes| {
            causes.remove(likeness, id);
            !causes.is_empty()
        };
        self.root
            .unseen_failures
            .retain(|_, causes| has_others(causes));
        self.root.blockages.retain(|_, causes| has_others(causes));
    }

    /// Marks an alert as seen. What happened in the past cannot clear by itself, so if the alert is
    /// about failures, a lost worker, missed firings or retries, those are forgotten too.
    pub(crate) fn acknowledge(&mut self, key: &str) {
        let root = &mut self.root;
        root.unseen_failures.remove(key);
        if let Some(name) = key.strip_prefix("worker:") {
            root.workers.forget_if_lost(name);
        }
        if let Some(flow) = key.strip_prefix("missed:")
            && let Some(mark) = root.flows.get_mut(flow)
        {
            mark.missed.clear();
        }
        for lane in root.lanes.iter_mut() {
            if flaky_key(&lane.key) == key {
                lane.retried = 0;
            }
        }
        if let Some(condition) = root.conditions.get_mut(key) {
            condition.acknowledged = true;
            condition.seen = root.seq;
            condition.tellings = 0;
        }
    }
}
