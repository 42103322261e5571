//! Where a card and its attempt stand.
//!
//! A [`Status`] is a copy, so the views can take it away from the writer's thread and add the
//! card's fields from the log at their leisure.

use super::parts::record::Flag;
use super::root::State;
use crate::model::{Attempt, CardId, CardState, Executor, Intent, Reason, Seq};

/// What the state knows of one card.
#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    /// The card's id.
    pub id: CardId,
    /// Where it is in its life.
    pub state: CardState,
    /// How many attempts have started.
    pub attempts: u32,
    /// How many attempts count against its limit.
    pub failures: u16,
    /// It is pending, and a dependency will never be done.
    pub stuck: bool,
    /// It is done because there was nothing to do.
    pub skipped: bool,
    /// It is done, but a card that it was built on has been retried since.
    pub outdated: bool,
    /// Its children are done, and its next attempt only verifies.
    pub closing: bool,
    /// Who takes its next attempt.
    pub executor: Executor,
    /// The flow that it belongs to.
    pub flow: Option<String>,
    /// Why it is in its state. Only a done card has none.
    pub reason: Option<Reason>,
    /// The card that it waits for, or that stopped it.
    pub cause: Option<CardId>,
    /// Its latest event.
    pub last: Seq,
}

impl State {
    /// Where the card stands, and why.
    pub fn status(&self, id: CardId) -> Status {
        let record = &self.cards[id];
        let lane = self.lane_of(id);
        let explanation = self.explain(id);
        Status {
            id,
            state: record.state,
            attempts: record.attempts,
            failures: record.failures,
            stuck: record.is_stuck(),
            skipped: record.has(Flag::Skipped),
            outdated: record.has(Flag::Outdated),
            closing: record.has(Flag::Closing),
            executor: lane.executor.clone(),
            flow: lane.flow.clone(),
            cause: explanation.as_ref().and_then(|why| why.cause),
            reason: explanation.map(|why| why.reason),
            last: record.last,
        }
    }

    /// Whether an event after `seq`, of another card or of the board, may have changed where this
    /// card stands or why.
    pub fn is_affected_after(&self, id: CardId, seq: Seq) -> bool {
        let record = &self.cards[id];
        let has_changed = |other: CardId| {
            let other = &self.cards[other];
            other.last > seq || other.links().shifted > seq
        };
        match record.state {
            CardState::Waiting => self.children(id).iter().copied().any(has_changed),
            CardState::Pending => {
                // The card gets no event when its delay ends or a lock or a place is freed, so for such a card
                // any event may hide a change.
                let extra = record.extra();
                let is_limited = record
                    .parent()
                    .is_some_and(|parent| self.cards[parent].extra().line.is_some());
                let changes_silently =
                    extra.delay.is_some() || !extra.locks.is_empty() || is_limited;
                record.links().shifted > seq
                    || self.root.gates_changed > seq
                    || (changes_silently && self.seq() > seq)
                    || self.dependencies(id).iter().copied().any(has_changed)
                    || self.ancestors(id).any(has_changed)
            }
            _ => false,
        }
    }

    /// How many attempts of the card have started.
    pub fn attempts_so_far(&self, id: CardId) -> u32 {
        self.cards[id].attempts
    }

    /// Whether this attempt is the one that is running. Its card need not exist.
    pub fn is_current(&self, attempt: Attempt) -> bool {
        if !self.has_card(attempt.card) {
            return false;
        }
        let record = &self.cards[attempt.card];
        record.state == CardState::Running && record.attempts == attempt.number
    }

    /// Whether this is an outside worker's current attempt, and its word is enough to complete it.
    pub fn closes_on_its_word(&self, attempt: Attempt) -> bool {
        if !self.is_current(attempt) {
            return false;
        }
        let record = &self.cards[attempt.card];
        !self.has_keeper(attempt.card)
            && !record.has(Flag::Verifies)
            && !record.has(Flag::Timed)
            && !record.has(Flag::Reviews)
    }

    /// Whether this attempt is running, and was claimed with a `timeout`.
    pub fn is_timed(&self, attempt: Attempt) -> bool {
        self.is_current(attempt) && self.cards[attempt.card].has(Flag::Timed)
    }

    /// What the running attempt has reported, and whether it has children to wait for.
    pub fn progress(&self, id: CardId) -> (Option<Intent>, bool) {
        let record = &self.cards[id];
        let intent = record.extra().intent.as_deref().cloned();
        (intent, record.has_children_to_wait_for())
    }
}
