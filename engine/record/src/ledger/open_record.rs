//! The changes that have been found since one attempt began.

use std::collections::{BTreeMap, BTreeSet};

use bincode::{Decode, Encode};
use relevo_core::internal::{Attempt, FileChange, FileState, Seq};

/// The stretch of the log between two looks.
#[derive(Clone, Copy, PartialEq, Encode, Decode)]
pub struct Window {
    /// The last event before the earlier look began.
    pub after: Seq,
    /// The last event before the later look ended.
    pub upto: Seq,
}

/// A change, with when it can have been made.
#[derive(Clone, Encode, Decode)]
pub struct Noted {
    /// Its `others` are so far only the attempts that were open on the same root.
    pub change: FileChange,
    /// One for each look that found the path changed.
    pub windows: Vec<Window>,
}

/// One attempt's part of a ledger.
#[derive(Clone, Default, Encode, Decode)]
pub struct OpenRecord {
    /// By their names from the root.
    changes: BTreeMap<Vec<u8>, Noted>,
    /// The attempts that were open on this root at some time with it. Of those, the ledger knows
    /// better than the log which could have made a change.
    pub met: BTreeSet<Attempt>,
}

impl OpenRecord {
    /// Each path that is no longer as it was, in order.
    pub fn changes(&self) -> impl Iterator<Item = &Noted> {
        self.changes.values()
    }

    /// Adds a change to those that the path has had already.
    pub(super) fn note(&mut self, name: &[u8], change: FileChange, window: Window) {
        let mut noted = match self.changes.remove(name) {
            Some(mut noted) => {
                noted.change.after = change.after;
                noted.change.may_be_later |= change.may_be_later;
                noted.change.others.extend(change.others);
                noted.change.others.sort_unstable();
                noted.change.others.dedup();
                noted
            }
            None => Noted {
                change,
                windows: Vec::new(),
            },
        };
        noted.windows.push(window);
        if !FileState::are_same(noted.change.before.as_ref(), noted.change.after.as_ref()) {
            self.changes.insert(name.to_vec(), noted);
        }
    }
}
