//! Telling the files that nothing has touched since the last look, which are nearly all.
//!
//! Their entries stay where they are. So a look holds one listing in memory and not two, and all
//! its other steps deal only with what has been touched.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use relevo_core::internal::{NotKept, Time};

use crate::entry::{Content, Entry};

/// The last look's entries, which the threads of this look tick off.
pub struct Checklist<'a> {
    entries: &'a [Entry],
    /// When they were listed.
    looked: Time,
    positions: HashMap<&'a [u8], usize>,
    ticks: Vec<AtomicBool>,
}

/// For each of the last look's entries, whether this look found it untouched.
pub struct Ticks(Vec<AtomicBool>);

impl<'a> Checklist<'a> {
    pub fn new(entries: &'a [Entry], looked: Time) -> Self {
        let names = entries.iter().map(|entry| &entry.name[..]);
        Self {
            entries,
            looked,
            positions: names.zip(0..entries.len()).collect(),
            ticks: entries.iter().map(|_| AtomicBool::new(false)).collect(),
        }
    }

    pub fn has(&self, name: &[u8]) -> bool {
        self.positions.contains_key(name)
    }

    /// Returns whether the last look's entry of this name still holds.
    pub fn tick_if_untouched(&self, found: &Entry) -> bool {
        let Some(&position) = self.positions.get(&found.name[..]) else {
            return false;
        };
        let old = &self.entries[position];
        // A file that was left unread, as for lack of room, gets another chance at each look.
        let was_read = matches!(
            old.content,
            Content::Kept(_) | Content::NotKept(NotKept::Secret)
        );
        let is_untouched =
            was_read && old.stamp == found.stamp && !old.stamp.is_too_close_to(self.looked);
        if is_untouched {
            self.ticks[position].store(true, Relaxed);
        }
        is_untouched
    }

    pub fn into_ticks(self) -> Ticks {
        Ticks(self.ticks)
    }
}

impl Ticks {
    /// Leaves only the untouched ones in `entries`, and returns the others.
    pub fn remove_unticked(self, entries: &mut Vec<Entry>) -> Vec<Entry> {
        let mut ticks = self.0.into_iter().map(AtomicBool::into_inner);
        entries
            .extract_if(.., |_| ticks.next() == Some(false))
            .collect()
    }
}
