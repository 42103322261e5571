//! Saving the state to the cache, and starting from it.
//!
//! The pages and the index write their own rows. The cache's root row holds their checksums and the
//! rest of the state, behind a layout number. The cache is never the only copy of anything, so a
//! snapshot that cannot be used is simply rebuilt from the log.

use std::sync::Arc;

use bincode::{Decode, Encode};

use super::index::Index;
use super::pages::Pages;
use super::root::{Root, State};
use crate::codec;
use crate::error::Result;
use crate::model::CardId;
use crate::store::{Cache, Checksum, Head, Snapshot};

/// Raise this when a change in `state/` or `rules/apply/` alters what is stored or what it means.
/// A snapshot with another number is rebuilt.
const LAYOUT: u32 = 13;

/// All of a saved state that is in no row of its own.
#[derive(Encode, Decode)]
pub(crate) struct StoredRoot {
    layout: u32,
    body: Vec<u8>,
}

/// What a snapshot says about itself and its other rows. The [`Root`] follows it.
#[derive(Encode, Decode)]
struct Contents {
    head: Head,
    card_count: CardId,
    page_sums: Vec<u8>,
    index_sum: Option<Checksum>,
}

impl State {
    /// Saves the state, which reflects the log up to `head`. After an error it must not be used
    /// again, because it takes its changes for saved.
    pub(crate) fn save(&mut self, head: Head, cache: &Cache) -> Result<()> {
        let mut snapshot = Snapshot::default();
        let root = self.put_rows(head, &mut snapshot);
        snapshot.put_root(&root);
        cache.save(snapshot)
    }

    /// Puts the rows that have changed in the snapshot, and returns the root that leads to all of them.
    pub(crate) fn put_rows(&mut self, head: Head, snapshot: &mut Snapshot) -> StoredRoot {
        let contents = Contents {
            head,
            card_count: self.card_count(),
            page_sums: self.cards.save(snapshot),
            index_sum: self.index.save(snapshot),
        };
        let mut body = codec::to_bytes(&contents);
        codec::put(&mut body, &self.root);
        StoredRoot {
            layout: LAYOUT,
            body,
        }
    }

    /// The state that is saved in this cache, with the head of the log that it reflects.
    pub(crate) fn from_cache(cache: &Arc<Cache>) -> Option<(Self, Head)> {
        Self::from_root(cache.root()?, cache)
    }

    /// The same for one of several states whose rows are in the cache.
    pub(crate) fn from_root(stored: StoredRoot, cache: &Arc<Cache>) -> Option<(Self, Head)> {
        if stored.layout != LAYOUT {
            return None;
        }
        let mut rest = &stored.body[..];
        // Bytes that cannot be decoded count as no snapshot, and the caller replays the log.
        let contents: Contents = codec::take(&mut rest).ok()?;
        let root: Root = codec::take(&mut rest).ok()?;
        let state = Self {
            root,
            cards: Pages::stored(contents.card_count, contents.page_sums, cache.clone()),
            index: Index::stored(cache.clone(), contents.index_sum),
            ..Self::default()
        };
        Some((state, contents.head))
    }
}
