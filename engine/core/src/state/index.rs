//! Finds a card by its key, an earlier answer by the id of its request, and work that can be reused
//! by its fingerprint.
//!
//! All live in one map of bytes, told apart by their first byte. New entries stay in memory until
//! the next snapshot merges them into the stored [`Leaves`] in bulk.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use bincode::Decode;
use smallvec::SmallVec;

use super::damage::cache_damaged;
use super::leaves::{Leaves, Update};
use crate::codec;
use crate::model::{Answer, CardId, composed};
use crate::store::{Cache, Checksum, Snapshot};

const CARD_PREFIX: u8 = 1;
const RECEIPT_PREFIX: u8 = 2;
const WORK_PREFIX: u8 = 3;

/// Most keys and values are short enough to need no allocation.
type Bytes = SmallVec<[u8; 24]>;

/// The keys of cards and the receipts of requests.
#[derive(Default)]
pub struct Index {
    /// The changes since the last snapshot. `None` hides a stored entry.
    recent: HashMap<Bytes, Option<Bytes>>,
    stored: Leaves,
}

impl Index {
    /// The index in this cache. `sum` is what [`Index::save`] returned.
    pub fn stored(cache: Arc<Cache>, sum: Option<Checksum>) -> Self {
        Self {
            recent: HashMap::new(),
            stored: Leaves::stored(cache, sum),
        }
    }

    /// The card with this key among the children of `parent`, or at the top of the board.
    pub fn card(&self, parent: Option<CardId>, key: &str) -> Option<CardId> {
        self.get(&card_entry(parent, key))
            .map(CardId::from_le_bytes)
    }

    /// Gives a key to a card, or with `None` frees it.
    pub fn set_card(&mut self, parent: Option<CardId>, key: &str, id: Option<CardId>) {
        let value = id.map(|id| Bytes::from_slice(&id.to_le_bytes()));
        self.recent.insert(card_entry(parent, key), value);
    }

    /// Forgets the recent keys of cards that have no parent.
    pub fn forget_top_keys(&mut self) {
        let top = card_entry(None, "");
        self.recent.retain(|entry, _| !entry.starts_with(&top));
    }

    /// The answer that was given to the request with this receipt.
    pub fn receipt(&self, name: &str) -> Option<Answer> {
        self.get(&named_entry(RECEIPT_PREFIX, name))
            .map(Answer::unpacked)
    }

    pub fn set_receipt(&mut self, name: &str, answer: &Answer) {
        let value = codec::to_bytes(answer).into();
        self.recent
            .insert(named_entry(RECEIPT_PREFIX, name), Some(value));
    }

    /// The card and the number of the latest attempt that passed with this fingerprint.
    pub fn work(&self, fingerprint: &str) -> Option<(CardId, u32)> {
        self.get(&named_entry(WORK_PREFIX, fingerprint))
    }

    pub fn set_work(&mut self, fingerprint: &str, attempt: (CardId, u32)) {
        self.recent.insert(
            named_entry(WORK_PREFIX, fingerprint),
            Some(codec::to_bytes(&attempt).into()),
        );
    }

    /// Puts the recent changes in the snapshot. Returns the checksum by which to open it again.
    pub fn save(&mut self, snapshot: &mut Snapshot) -> Option<Checksum> {
        let recent = mem::take(&mut self.recent);
        let mut updates: Vec<_> = recent
            .iter()
            .map(|(key, value)| Update {
                key,
                value: value.as_deref(),
            })
            .collect();
        updates.sort_unstable_by_key(|update| update.key);
        self.stored.merge(&updates, snapshot)
    }

    fn get<T: Decode<()>>(&self, entry: &Bytes) -> Option<T> {
        let decode = |mut bytes: &[u8]| codec::take(&mut bytes).unwrap_or_else(|_| cache_damaged());
        match self.recent.get(entry) {
            Some(value) => value.as_deref().map(decode),
            None => self.stored.get(entry, decode),
        }
    }
}

fn card_entry(parent: Option<CardId>, key: &str) -> Bytes {
    let mut entry = Bytes::from_slice(&[CARD_PREFIX]);
    entry.extend_from_slice(&parent.unwrap_or(0).to_be_bytes());
    // Keys that differ only in how they encode an accent are the same key. ASCII has no accents, so
    // it is spared the copy.
    if key.is_ascii() {
        entry.extend_from_slice(key.as_bytes());
    } else {
        entry.extend_from_slice(composed(key).as_bytes());
    }
    entry
}

fn named_entry(prefix: u8, name: &str) -> Bytes {
    [&[prefix], name.as_bytes()].concat().into()
}
