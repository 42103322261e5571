//! Saving the state to the cache, and starting from it.

use std::sync::Arc;

use super::index::Index;
use super::pages::Pages;
use super::{Root, State};
use crate::model::CardId;
use crate::store::{Cache, Head, Snapshot, codec};

/// Raise this when anything in `state/` or `rules/apply/` changes: a snapshot with another number is rebuilt.
const LAYOUT: u32 = 4;

impl State {
    pub(crate) fn snapshot(&self, head: Head) -> Snapshot {
        let root = codec::seal(&(LAYOUT, codec::to_bytes(&(head, self.card_count(), &self.root))));
        Snapshot { root, pages: self.cards.dirty(), index: self.index.dirty() }
    }

    pub(crate) fn snapshot_saved(&mut self) {
        self.cards.saved();
        self.index.saved();
    }

    /// The snapshot in this cache, with the head of the log that it reflects.
    pub(crate) fn from_cache(cache: &Arc<Cache>) -> Option<(Self, Head)> {
        let (LAYOUT, body) = codec::unseal::<(u32, Vec<u8>)>(&cache.root().ok()??)? else { return None };
        let (head, count, root): (Head, CardId, Root) = codec::take(&mut &body[..]).ok()?;
        let (cards, index) = (Pages::stored(count, cache.clone()), Index::stored(cache.clone()));
        Some((Self { root, cards, index, ..Self::default() }, head))
    }
}
