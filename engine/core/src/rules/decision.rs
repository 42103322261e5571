//! What every rule works with: the state, the commit that is being built, and who is acting.
//!
//! A rule changes the board by emitting an event, which adds it to the commit and applies it to the
//! state at once. The writer makes the commit durable before anyone is answered.

use std::mem;

use crate::model::{Actor, CardId, CardSpec, Change, Creation, Event, Header};
use crate::state::State;
use crate::store::FrameBuilder;

/// The caps on agents, which the settings can adjust.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Policy {
    /// How many children an agent may give one card.
    pub max_children: usize,
    /// How many times its children may wake a card.
    pub max_wakes: u32,
    /// How many levels of agents may work under one another.
    pub max_depth: usize,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            max_children: 100,
            max_wakes: 200,
            max_depth: 3,
        }
    }
}

/// Decides the requests of one commit.
pub struct Decision<'a> {
    pub state: &'a mut State,
    /// The commit that is being built.
    pub frames: &'a mut FrameBuilder,
    pub policy: Policy,
    /// Whom the next event is attributed to.
    pub actor: Actor,
}

impl Decision<'_> {
    /// Emits an event of a card.
    pub(super) fn emit(&mut self, card: CardId, change: Change) {
        self.write(Some(card), None, change);
    }

    /// Emits an event of the card's latest attempt.
    pub(super) fn emit_in_attempt(&mut self, card: CardId, change: Change) {
        let attempt = self.state.cards[card].attempts;
        self.write(Some(card), Some(attempt), change);
    }

    /// Emits an event that concerns no single card.
    pub(super) fn emit_on_board(&mut self, change: Change) {
        self.write(None, None, change);
    }

    /// Emits a card's creation, without the copy of its fields that a [`Change`] would need.
    pub(super) fn emit_created(&mut self, card: CardId, fields: &CardSpec, parent: Option<CardId>) {
        let header = Header {
            seq: self.state.seq() + 1,
            time: self.state.now.wall,
            card: Some(card),
            attempt: None,
            actor: &self.actor,
        };
        self.frames.push(header, 0, &Creation { fields, parent });
        self.state.apply_creation(header, card, fields, parent);
    }

    /// Adds an event to the commit, and applies it.
    pub(super) fn write(&mut self, card: Option<CardId>, attempt: Option<u32>, change: Change) {
        // Each event points to its card's previous one, so a card's history needs no scan.
        let previous = match card {
            Some(id) if self.state.has_card(id) => self.state.cards[id].last,
            _ => 0,
        };
        let event = Event {
            seq: self.state.seq() + 1,
            time: self.state.now.wall,
            change,
            card,
            attempt,
            actor: self.actor.clone(),
        };
        self.frames.push(event.header(), previous, &event.change);
        self.state.apply(&event);
    }

    /// Attributes the events of `act` to the engine. It is for what follows from the rules rather
    /// than from the caller's wish.
    pub(super) fn as_engine<T>(&mut self, act: impl FnOnce(&mut Self) -> T) -> T {
        let caller = mem::replace(&mut self.actor, Actor::engine());
        let result = act(self);
        self.actor = caller;
        result
    }
}
