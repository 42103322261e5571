//! Saving the state to the cache, and starting from it.

use std::sync::Arc;

use super::index::Index;
use super::pages::Pages;
use super::{Root, State};
use crate::error::Result;
use crate::store::{Cache, Head, Snapshot, codec};

/// Raise this when anything in `state/` or `rules/apply/` changes: a snapshot with another number is rebuilt.
const LAYOUT: u32 = 8;

impl State {
    /// After an error, the state must not be used again.
    pub(crate) fn save(&mut self, head: Head, cache: &Cache) -> Result<()> {
        let mut snapshot = Snapshot::default();
        let (pages, index) = (
            self.cards.save(&mut snapshot),
            self.index.save(&mut snapshot),
        );
        snapshot.put_root(&(
            LAYOUT,
            codec::to_bytes(&(head, self.card_count(), pages, index, &self.root)),
        ));
        cache.save(snapshot)
    }

    /// The snapshot in this cache, with the head of the log that it reflects.
    pub(crate) fn from_cache(cache: &Arc<Cache>) -> Option<(Self, Head)> {
        let (LAYOUT, body) = cache.root::<(u32, Vec<u8>)>()? else {
            return None;
        };
        let (head, count, pages, index, root): (_, _, _, _, Root) =
            codec::take(&mut &body[..]).ok()?;
        let (cards, index) = (
            Pages::stored(count, pages, cache.clone()),
            Index::stored(cache.clone(), index),
        );
        Some((
            Self {
                root,
                cards,
                index,
                ..Self::default()
            },
            head,
        ))
    }
}
