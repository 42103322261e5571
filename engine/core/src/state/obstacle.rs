//! What keeps a pending card from starting.
//!
//! Dispatch and `why` both ask here, so they cannot disagree. There are three kinds of obstacle: a
//! card's own keep it out of its ready set, a lane's make dispatch skip the whole lane, and a lock
//! is found only when dispatch reaches the card.

use super::locking::LockConflict;
use super::parts::lanes::LaneKey;
use super::parts::record::Flag;
use super::root::State;
use crate::model::{CardId, Code, Condition, Throttle, Time};

/// One reason why a pending card does not start.
#[derive(Debug)]
pub enum Obstacle<'a> {
    /// The attempt that added it has not ended well yet.
    Staged,
    /// The processes of its last attempt are not gone yet.
    Stopping,
    /// A dependency will never be done.
    Stuck,
    /// The card itself, or one above it, is on hold.
    Held { by: CardId },
    /// A dependency has not ended yet.
    Dependencies,
    /// Its run has not had this signal.
    Signal(&'a str),
    /// As many of its siblings as `parallel` allows are being worked.
    InLine { places: u16 },
    /// It waits for this time.
    Delayed(Time),
    /// Its flow is paused, or with `None` the whole board.
    Paused { flow: Option<&'a str> },
    /// An open alert parks its executor.
    Condition(&'a Condition),
    /// Its queue or one of its labels is at a limit.
    Throttled(&'a Throttle),
    /// Another card holds a lock that it needs.
    Locked(LockConflict<'a>),
}

/// Where a card would run. A harness that is down on the server holds back only the server.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Server,
    Elsewhere,
}

impl State {
    /// The first thing that keeps the card from starting in this place.
    pub(crate) fn obstacle(&self, id: CardId, place: Place) -> Option<Obstacle<'_>> {
        self.own_obstacle(id)
            .or_else(|| self.lane_obstacle(self.lane_of(id), place))
            .or_else(|| self.lock_conflict(id).map(Obstacle::Locked))
    }

    /// What keeps a card out of its ready set.
    pub(super) fn own_obstacle(&self, id: CardId) -> Option<Obstacle<'_>> {
        let record = &self.cards[id];
        if record.has(Flag::Staged) {
            return Some(Obstacle::Staged);
        }
        if record.has(Flag::Stopping) {
            return Some(Obstacle::Stopping);
        }
        if record.is_stuck() {
            return Some(Obstacle::Stuck);
        }
        let is_held = |card: &CardId| self.cards[*card].has(Flag::Held);
        if let Some(by) = self.lineage(id).find(is_held) {
            return Some(Obstacle::Held { by });
        }
        if record.links().dependencies.open > 0 {
            return Some(Obstacle::Dependencies);
        }
        if let Some(name) = &record.extra().awaits
            && self.signalled_card(id, name).is_none()
        {
            return Some(Obstacle::Signal(name));
        }
        if let Some(places) = self.places_awaited(id) {
            return Some(Obstacle::InLine { places });
        }
        let delay = self.holding_delay(id)?;
        Some(Obstacle::Delayed(delay.due))
    }

    /// What holds back a whole lane.
    pub(super) fn lane_obstacle(&self, lane: &LaneKey, place: Place) -> Option<Obstacle<'_>> {
        for flow in self.root.paused.keys() {
            if flow.is_none() || *flow == lane.flow {
                return Some(Obstacle::Paused {
                    flow: flow.as_deref(),
                });
            }
        }
        for condition in self.root.conditions.values() {
            let applies_here = place == Place::Server || condition.reason.code != Code::HarnessDown;
            if applies_here && condition.parks.contains(&lane.executor) {
                return Some(Obstacle::Condition(condition));
            }
        }
        self.throttle_on(lane).map(Obstacle::Throttled)
    }

    /// The card that has had this signal: this one, or the nearest above it.
    pub fn signalled_card(&self, id: CardId, name: &str) -> Option<CardId> {
        self.lineage(id)
            .find(|card| self.cards[*card].extra().signals.contains(name))
    }

    /// Whether a limit lets no card like this one start now.
    pub(crate) fn is_throttled(&self, id: CardId) -> bool {
        self.throttle_on(self.lane_of(id)).is_some()
    }
}
