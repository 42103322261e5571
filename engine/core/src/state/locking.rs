//! How cards take, wait for and free their locks.
//!
//! A card takes its locks when it is claimed, and keeps them until it ends. While it waits for its
//! children, they may borrow them.
//!
//! A card is found to be locked out only when dispatch reaches it. It is then parked behind the
//! holder, and goes back to its ready set when the holder's attempt ends.

use std::mem;

use super::root::State;
use crate::model::CardId;

/// A lock that keeps a card from starting.
#[derive(Debug)]
pub struct LockConflict<'a> {
    pub lock: &'a str,
    pub holder: CardId,
}

impl State {
    /// The first lock that keeps this card from starting, and who holds it.
    pub(crate) fn lock_conflict(&self, id: CardId) -> Option<LockConflict<'_>> {
        for wanted in &self.cards[id].extra().locks {
            for (lock, holders) in self.root.locks.overlapping(wanted) {
                if let Some(&holder) = holders.iter().find(|&&holder| self.excludes(holder, id)) {
                    return Some(LockConflict { lock, holder });
                }
            }
        }
        None
    }

    /// A card shares its locks with those above and below it, but only while nothing of it runs.
    fn excludes(&self, holder: CardId, id: CardId) -> bool {
        if holder == id {
            return false;
        }
        self.cards[holder].has_processes()
            || !(self.is_under(id, holder) || self.is_under(holder, id))
    }

    fn is_under(&self, id: CardId, other: CardId) -> bool {
        self.ancestors(id).any(|above| above == other)
    }

    /// Gives the card the locks that it asks for, in place of any that it held before an edit.
    pub(crate) fn take_locks(&mut self, id: CardId) {
        let extra = self.cards[id].extra();
        if extra.holding == extra.locks {
            return;
        }
        let wanted = extra.locks.clone();
        self.free_locks(id);
        for lock in &wanted {
            self.root.locks.add_holder(lock, id);
        }
        self.cards[id].extra_mut().holding = wanted;
    }

    /// Frees the card's locks, and lets the cards that were parked behind it try again.
    pub(crate) fn free_locks(&mut self, id: CardId) {
        if self.cards[id].extra().holding.is_empty() {
            return;
        }
        for lock in mem::take(&mut self.cards[id].extra_mut().holding) {
            self.root.locks.remove_holder(&lock, id);
        }
        self.unpark(id);
    }

    /// Takes a card out of its ready set, so that dispatch does not meet it again in vain.
    pub(crate) fn park(&mut self, id: CardId, holder: CardId) {
        self.set_ready(id, false);
        self.root.locks.parked.entry(holder).or_default().insert(id);
    }

    /// Returns the cards that were parked behind this one to their ready sets.
    pub(crate) fn unpark(&mut self, holder: CardId) {
        let Some(parked) = self.root.locks.parked.remove(&holder) else {
            return;
        };
        for id in parked.iter() {
            self.refresh(id);
        }
    }
}
