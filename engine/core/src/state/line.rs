//! `parallel`: only so many children of a card are worked at once, and the others stand in line.
//!
//! A child keeps its place from its first attempt to its end, through its review and its merge. It
//! gives the place up while it is blocked, so that a question holds up no other.

use super::parts::record::Flag;
use super::root::State;
use crate::model::{CardId, CardState};

impl State {
    /// Puts a changed card in its parent's line or takes it out, and adds to `affected` the cards
    /// that thereby get a place.
    pub(super) fn update_line(&mut self, id: CardId, affected: &mut Vec<CardId>) {
        let record = &self.cards[id];
        let Some(parent) = record
            .parent()
            .filter(|&parent| self.cards[parent].extra().line.is_some())
        else {
            return;
        };
        let is_open = matches!(record.state, CardState::Pending | CardState::Waiting);
        let wants_place = record.has_processes() || (is_open && !record.has(Flag::Staged));
        let line = self.cards[parent].extra_mut().line.get_or_insert_default();
        if !wants_place {
            line.placed.remove(&id);
            line.waiting.remove(&id);
        } else if !line.placed.contains(&id) {
            line.waiting.insert(id);
        }
        while line.placed.len() < usize::from(line.places)
            && let Some(next) = line.waiting.pop_first()
        {
            line.placed.insert(next);
            affected.push(next);
        }
    }

    /// How many places there are, if this card is waiting for one.
    pub(super) fn places_awaited(&self, id: CardId) -> Option<u16> {
        let line = self.cards[self.cards[id].parent()?].extra().line.as_ref()?;
        line.waiting.contains(&id).then_some(line.places)
    }
}
