//! Finds chains of cards that wait for each other, so that a cycle can be refused or reported.

use rustc_hash::FxHashSet;

use super::parts::record::Standing;
use super::root::State;
use crate::model::{CardId, CardState};

/// Which kinds of waiting a search follows.
#[derive(Clone, Copy, PartialEq)]
pub enum Waits {
    /// For children and dependencies, even those that have ended, since a retry can reopen them.
    Declared,
    /// For children, dependencies and locks, among the cards that are still open.
    Present,
}

/// A card that the search has yet to look at.
struct Visit {
    id: CardId,
    /// How many cards come before it on its path.
    depth: usize,
}

impl State {
    /// If `from` cannot end before one of `targets` does, this is the chain of cards from the one
    /// to the other, with both ends.
    pub(crate) fn waits_for(
        &self,
        from: CardId,
        targets: &[CardId],
        waits: Waits,
    ) -> Option<Vec<CardId>> {
        let mut seen = FxHashSet::default();
        let mut path = Vec::new();
        let mut to_visit = vec![Visit { id: from, depth: 0 }];
        while let Some(Visit { id, depth }) = to_visit.pop() {
            path.truncate(depth);
            path.push(id);
            if targets.contains(&id) {
                return Some(path);
            }
            let is_settled = waits == Waits::Present && self.cards[id].standing != Standing::Open;
            if is_settled || !seen.insert(id) {
                continue;
            }
            let holder = match waits {
                Waits::Declared => None,
                Waits::Present => self.idle_lock_holder(id),
            };
            let declared = self.children(id).iter().chain(self.dependencies(id));
            let awaited = declared.copied().chain(holder);
            to_visit.extend(awaited.map(|id| Visit {
                id,
                depth: depth + 1,
            }));
        }
        None
    }

    /// The card whose lock a pending card waits for. A holder with processes does not count,
    /// because its attempt will end whatever the others do.
    fn idle_lock_holder(&self, id: CardId) -> Option<CardId> {
        if self.state_of(id) != CardState::Pending {
            return None;
        }
        let holder = self.lock_conflict(id)?.holder;
        if self.cards[holder].has_processes() {
            return None;
        }
        Some(holder)
    }
}
