//! Recording an undo, and marking the cards whose results no longer stand.

use std::collections::BTreeSet;

use super::decision::Decision;
use crate::error::Result;
use crate::model::{CardId, CardState, Change, Dependence};
use crate::state::Flag;

impl Decision<'_> {
    /// The files have changed already, so nothing about the cards' states can refuse it.
    pub(super) fn undo(&mut self, undone: &Change, affected: &[Dependence]) -> Result<()> {
        for dependence in affected {
            self.require_card(dependence.card)?;
        }
        self.emit_on_board(undone.clone());
        self.mark_outdated(affected);
        Ok(())
    }

    /// Call right after the event that took work back. It also marks all that was built on these.
    pub(super) fn mark_outdated(&mut self, affected: &[Dependence]) {
        let undo = Some(self.state.seq());

        let mut to_visit: Vec<_> = affected.iter().rev().copied().collect();
        let mut seen = BTreeSet::new();
        while let Some(Dependence { card, on }) = to_visit.pop() {
            let record = &self.state.cards[card];
            if record.state != CardState::Done || !seen.insert(card) {
                continue;
            }
            let is_marked = record.has(Flag::Outdated);
            // A parent's result is made of its children's.
            let dependents = record.links().dependents.iter().copied();
            let built_on_it: Vec<CardId> = dependents.chain(record.parent()).collect();
            to_visit.extend(built_on_it.iter().map(|&next| Dependence {
                card: next,
                on: card,
            }));
            if !is_marked {
                let outdated = Change::Outdated {
                    dependency: on,
                    undo,
                };
                self.as_engine(|engine| engine.emit(card, outdated));
            }
        }
    }
}
