//! A sorted map of bytes, stored in the cache as leaves of a few kilobytes each.
//!
//! One directory row lists every leaf with its first key and its checksum, and the snapshot's root
//! holds the directory's checksum. A lost or stale row is therefore always noticed, and the absence
//! of a key is as certain as its presence. Changes arrive in sorted batches, and each batch
//! rewrites only the leaves that it touches. A leaf that grows too large is split, and none is ever
//! removed.

use std::cell::{OnceCell, RefCell};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use bincode::{Decode, Encode};
use rustc_hash::FxHashMap;

use super::damage::cache_damaged;
use crate::codec;
use crate::store::{Cache, Checksum, Snapshot};

/// Far above the rows of the cards' pages. The rows of the leaves follow it without gaps.
const DIRECTORY_ROW: u64 = 1 << 40;
const FIRST_LEAF_ROW: u64 = DIRECTORY_ROW + 1;
/// A leaf of this size fits in one of redb's pages.
const LEAF_BYTES: usize = 3900;
/// What the lengths of a short key and a short value take.
const LENGTH_BYTES: usize = 2;
const MOST_LOADED_LEAVES: usize = 64;

/// A key with its new value. `None` removes the key.
#[derive(Clone, Copy)]
pub struct Update<'a> {
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
}

struct Pair<'a> {
    key: &'a [u8],
    value: &'a [u8],
}

/// The directory's entry for one leaf.
#[derive(Clone, Encode, Decode)]
struct Pointer {
    /// The leaf's keys are at or after this one, and before the next leaf's.
    first: Vec<u8>,
    row: u64,
    sum: Checksum,
}

/// Keys and values in turn, each after its length, in the order of the keys.
#[derive(Default)]
struct Leaf {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

/// Where a key and its value are among a leaf's bytes.
struct Entry {
    key: Range<usize>,
    value: Range<usize>,
}

/// The map. It reads its directory and its leaves only when they are needed.
#[derive(Default)]
pub struct Leaves {
    cache: Option<Arc<Cache>>,
    /// The directory's checksum. It is `None` until something has been stored.
    sum: Option<Checksum>,
    directory: OnceCell<Vec<Pointer>>,
    /// The leaves that were read lately, by row.
    loaded: RefCell<FxHashMap<u64, Leaf>>,
}

impl Leaves {
    /// The map in this cache whose directory has this checksum.
    pub fn stored(cache: Arc<Cache>, sum: Option<Checksum>) -> Self {
        Self {
            cache: Some(cache),
            sum,
            ..Self::default()
        }
    }

    /// Lends the key's value to `read`, which spares a copy.
    pub fn get<T>(&self, key: &[u8], read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let directory = self.directory();
        let first_beyond = directory.partition_point(|pointer| *pointer.first <= *key);
        let pointer = &directory[first_beyond.checked_sub(1)?];
        let mut loaded = self.loaded.borrow_mut();
        if loaded.len() >= MOST_LOADED_LEAVES {
            loaded.clear();
        }
        let leaf = loaded
            .entry(pointer.row)
            .or_insert_with(|| self.load(pointer));
        leaf.get(key).map(read)
    }

    /// Rewrites the leaves that these sorted updates fall in. Returns the directory's checksum.
    pub fn merge(&mut self, mut updates: &[Update], snapshot: &mut Snapshot) -> Option<Checksum> {
        if updates.is_empty() {
            return self.sum;
        }
        let old = self
            .directory
            .take()
            .unwrap_or_else(|| self.load_directory());
        let mut writer = LeafWriter {
            snapshot,
            directory: Vec::with_capacity(old.len()),
            free_row: FIRST_LEAF_ROW + old.len() as u64,
        };
        if old.is_empty() {
            // The empty key comes before every other, so the first leaf takes them all.
            let pointer = writer.new_pointer(&[]);
            writer.write(pointer, &Leaf::default().updated(updates));
        }
        let mut old = old.into_iter().peekable();
        while let Some(pointer) = old.next() {
            let count = match old.peek() {
                Some(next) => updates
                    .iter()
                    .take_while(|update| *update.key < *next.first)
                    .count(),
                None => updates.len(),
            };
            let (own, later) = updates.split_at(count);
            updates = later;
            if own.is_empty() {
                writer.directory.push(pointer);
            } else {
                let leaf = self.load(&pointer);
                writer.write(pointer, &leaf.updated(own));
            }
        }

        let directory = writer.directory;
        self.sum = Some(snapshot.put(DIRECTORY_ROW, codec::to_bytes(&directory)));
        self.directory = directory.into();
        self.loaded = RefCell::default();
        self.sum
    }

    fn directory(&self) -> &[Pointer] {
        self.directory.get_or_init(|| self.load_directory())
    }

    fn load_directory(&self) -> Vec<Pointer> {
        let Some(sum) = self.sum else {
            return Vec::new();
        };
        let bytes = self.read_row(DIRECTORY_ROW, sum);
        codec::take(&mut &bytes[..]).unwrap_or_else(|_| cache_damaged())
    }

    fn load(&self, pointer: &Pointer) -> Leaf {
        let bytes = self.read_row(pointer.row, pointer.sum);
        Leaf::parse(bytes).unwrap_or_else(|| cache_damaged())
    }

    fn read_row(&self, row: u64, sum: Checksum) -> Vec<u8> {
        let bytes = self.cache.as_ref().and_then(|cache| cache.row(row, sum));
        bytes.unwrap_or_else(|| cache_damaged())
    }
}

impl Leaf {
    /// Returns `None` if the bytes are not a leaf.
    fn parse(bytes: Vec<u8>) -> Option<Self> {
        let mut entries = Vec::new();
        let mut position = 0;
        while position < bytes.len() {
            let key = field_at(&bytes, position)?;
            let value = field_at(&bytes, key.end)?;
            position = value.end;
            entries.push(Entry { key, value });
        }
        Some(Self { bytes, entries })
    }

    fn get(&self, key: &[u8]) -> Option<&[u8]> {
        let compare = |entry: &Entry| self.bytes[entry.key.clone()].cmp(key);
        // The search's error only says where an absent key would go.
        let found = self.entries.binary_search_by(compare).ok()?;
        Some(&self.bytes[self.entries[found].value.clone()])
    }

    /// What the leaf holds after these updates, in the order of the keys.
    fn updated<'a>(&'a self, updates: &[Update<'a>]) -> Vec<Pair<'a>> {
        let existing = self.entries.iter().map(|entry| Update {
            key: &self.bytes[entry.key.clone()],
            value: Some(&self.bytes[entry.value.clone()]),
        });
        let mut all: Vec<_> = updates.iter().copied().chain(existing).collect();
        // The sort is stable, so an update comes before what it replaces, and is the one kept.
        all.sort_by_key(|update| update.key);
        all.dedup_by_key(|update| update.key);
        all.into_iter()
            .filter_map(|Update { key, value }| value.map(|value| Pair { key, value }))
            .collect()
    }
}

/// The range of the key or value whose length is written at `position`.
fn field_at(bytes: &[u8], position: usize) -> Option<Range<usize>> {
    let mut rest = &bytes[position..];
    // Whatever is wrong with the length, the only remedy is to rebuild the cache.
    let length: usize = codec::take(&mut rest).ok()?;
    if length > rest.len() {
        return None;
    }
    let start = bytes.len() - rest.len();
    Some(start..start + length)
}

/// Puts leaves in a snapshot, and lists them in a new directory.
struct LeafWriter<'a> {
    snapshot: &'a mut Snapshot,
    directory: Vec<Pointer>,
    free_row: u64,
}

impl LeafWriter<'_> {
    /// Writes the pairs to the pointer's leaf. If they are too many, it spreads them evenly over
    /// that leaf and new ones after it.
    fn write(&mut self, mut pointer: Pointer, pairs: &[Pair]) {
        let size_of = |pair: &Pair| pair.key.len() + pair.value.len() + LENGTH_BYTES;
        let size: usize = pairs.iter().map(size_of).sum();
        let leaf_count = size.div_ceil(LEAF_BYTES).max(1);
        let share = size / leaf_count;
        let mut bytes = Vec::new();
        for pair in pairs {
            if bytes.len() >= share {
                self.finish(pointer, mem::take(&mut bytes));
                pointer = self.new_pointer(pair.key);
            }
            codec::put(&mut bytes, &pair.key);
            codec::put(&mut bytes, &pair.value);
        }
        self.finish(pointer, bytes);
    }

    fn new_pointer(&mut self, first: &[u8]) -> Pointer {
        let row = self.free_row;
        self.free_row += 1;
        Pointer {
            first: first.to_vec(),
            row,
            sum: Checksum::default(),
        }
    }

    fn finish(&mut self, mut pointer: Pointer, bytes: Vec<u8>) {
        pointer.sum = self.snapshot.put(pointer.row, bytes);
        self.directory.push(pointer);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use super::{Leaves, Update};
    use crate::store::{Cache, Snapshot};

    fn key(number: u32) -> Vec<u8> {
        format!("key {number}").into_bytes()
    }

    #[test]
    fn it_answers_like_a_map_through_merges_splits_removals_and_reopening() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Arc::new(Cache::open(&folder.path().join("cache")).unwrap());
        let mut random = fastrand::Rng::with_seed(3);
        let mut model = BTreeMap::new();
        let mut sum = None;
        for round in 0..30 {
            let batch_size = [1, 700, 20][round as usize % 3];
            let mut changes = BTreeMap::new();
            for _ in 0..batch_size {
                let key = key(random.u32(..3000));
                let is_removal = random.u8(..4) == 0;
                let value = if is_removal {
                    None
                } else {
                    Some(vec![round; random.usize(..60)])
                };
                changes.insert(key, value);
            }
            let updates: Vec<_> = changes
                .iter()
                .map(|(key, value)| Update {
                    key,
                    value: value.as_deref(),
                })
                .collect();
            let mut leaves = Leaves::stored(cache.clone(), sum);
            let mut snapshot = Snapshot::default();
            sum = leaves.merge(&updates, &mut snapshot);
            cache.save(snapshot).unwrap();
            model.extend(changes);
            for key in (0..3000).map(key) {
                assert_eq!(
                    leaves.get(&key, <[u8]>::to_vec),
                    model.get(&key).cloned().flatten()
                );
            }
        }
    }
}
