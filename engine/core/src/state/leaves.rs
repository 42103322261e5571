//! A sorted map of bytes, stored as leaves in the cache. A directory names every leaf, so that the absence of a key is
//! as certain as its presence.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use bincode::{Decode, Encode};
use rustc_hash::FxHashMap;

use super::pages::cache_damaged;
use crate::store::{Cache, Checksum, Snapshot, codec};

/// Its row in the cache, far above those of cards' pages. The leaves come after it.
const DIRECTORY: u64 = 1 << 40;
/// Within one page of redb's.
const LEAF_BYTES: usize = 3900;
const MOST_LOADED: usize = 256;

#[derive(Clone, Encode, Decode)]
struct Pointer {
    /// Its keys are at or after this one, and before the next leaf's.
    first: Vec<u8>,
    row: u64,
    sum: Checksum,
}

/// Pairs of a key and a value, each after its length.
#[derive(Default)]
struct Leaf {
    bytes: Vec<u8>,
    entries: Vec<[Range<usize>; 2]>,
}

#[derive(Default)]
pub struct Leaves {
    cache: Option<Arc<Cache>>,
    /// The directory's, if there is one.
    sum: Option<Checksum>,
    directory: OnceCell<Vec<Pointer>>,
    loaded: RefCell<FxHashMap<u64, Leaf>>,
}

impl Leaf {
    fn parse(bytes: Vec<u8>) -> Option<Self> {
        let (mut entries, mut rest) = (Vec::new(), &bytes[..]);
        while !rest.is_empty() {
            let mut next = || {
                let length: usize = codec::take(&mut rest).ok()?;
                let start = bytes.len() - rest.len();
                rest = rest.get(length..)?;
                Some(start..start + length)
            };
            entries.push([next()?, next()?]);
        }
        Some(Self { bytes, entries })
    }

    fn pairs(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.entries
            .iter()
            .map(|[key, value]| (&self.bytes[key.clone()], &self.bytes[value.clone()]))
    }
}

impl Leaves {
    pub fn stored(cache: Arc<Cache>, sum: Option<Checksum>) -> Self {
        Self {
            cache: Some(cache),
            sum,
            ..Self::default()
        }
    }

    pub fn get<T>(&self, key: &[u8], read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let directory = self.directory();
        let pointer = &directory[directory
            .partition_point(|leaf| *leaf.first <= *key)
            .checked_sub(1)?];
        let mut loaded = self.loaded.borrow_mut();
        if loaded.len() >= MOST_LOADED {
            loaded.clear();
        }
        let Leaf { bytes, entries } = loaded
            .entry(pointer.row)
            .or_insert_with(|| self.load(pointer));
        let at = entries
            .binary_search_by(|[other, _]| bytes[other.clone()].cmp(key))
            .ok()?;
        Some(read(&bytes[entries[at][1].clone()]))
    }

    /// Rewrites the leaves that these sorted changes fall in; `None` removes a key. Returns the directory's checksum.
    pub fn merge(
        &mut self,
        mut changes: &[(&[u8], Option<&[u8]>)],
        snapshot: &mut Snapshot,
    ) -> Option<Checksum> {
        if changes.is_empty() {
            return self.sum;
        }
        self.directory();
        let mut old = self.directory.take().unwrap_or_default();
        let is_new = old.is_empty();
        old.extend(is_new.then(|| Pointer {
            first: Vec::new(),
            row: DIRECTORY + 1,
            sum: Checksum::default(),
        }));
        let mut free_rows = DIRECTORY + 1 + old.len() as u64..;
        let (mut directory, mut old) = (Vec::with_capacity(old.len()), old.into_iter().peekable());
        while let Some(mut pointer) = old.next() {
            let count = changes
                .iter()
                .take_while(|(key, _)| old.peek().is_none_or(|next| **key < *next.first))
                .count();
            let own = changes.split_off(..count).unwrap_or_default();
            if !own.is_empty() {
                let leaf = if is_new {
                    Leaf::default()
                } else {
                    self.load(&pointer)
                };
                let mut pairs: Vec<_> = own
                    .iter()
                    .copied()
                    .chain(leaf.pairs().map(|(k, v)| (k, Some(v))))
                    .collect();
                // The sort is stable, so a change comes before what it replaces.
                pairs.sort_by_key(|(key, _)| *key);
                pairs.dedup_by_key(|(key, _)| *key);
                let pairs: Vec<_> = pairs
                    .into_iter()
                    .filter_map(|(key, value)| Some((key, value?)))
                    .collect();
                let size: usize = pairs
                    .iter()
                    .map(|(key, value)| key.len() + value.len() + 2)
                    .sum();
                let (share, mut bytes) = (size / size.div_ceil(LEAF_BYTES).max(1), Vec::new());
                for pair in pairs {
                    if bytes.len() >= share {
                        let row = free_rows.next().expect("an endless range");
                        let next = Pointer {
                            first: pair.0.to_vec(),
                            row,
                            sum: pointer.sum,
                        };
                        pointer.sum = snapshot.put(pointer.row, std::mem::take(&mut bytes));
                        directory.push(std::mem::replace(&mut pointer, next));
                    }
                    codec::put(&mut bytes, &pair);
                }
                pointer.sum = snapshot.put(pointer.row, bytes);
            }
            directory.push(pointer);
        }
        self.sum = Some(snapshot.put(DIRECTORY, codec::to_bytes(&directory)));
        (self.directory, self.loaded) = (directory.into(), RefCell::default());
        self.sum
    }

    fn directory(&self) -> &[Pointer] {
        let read = |sum| codec::take(&mut &self.cache.as_ref()?.row(DIRECTORY, sum)?[..]).ok();
        self.directory.get_or_init(|| {
            self.sum
                .map_or(Some(Vec::new()), read)
                .unwrap_or_else(|| cache_damaged())
        })
    }

    fn load(&self, pointer: &Pointer) -> Leaf {
        let bytes = self
            .cache
            .as_ref()
            .and_then(|cache| cache.row(pointer.row, pointer.sum));
        bytes
            .and_then(Leaf::parse)
            .unwrap_or_else(|| cache_damaged())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_answers_like_a_map_through_merges_splits_removals_and_reopening() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(3));
        let cache = Arc::new(Cache::open(&folder.path().join("cache")).unwrap());
        let (mut model, mut sum) = (BTreeMap::new(), None);
        let key = |number: u32| format!("key {number}").into_bytes();
        for round in 0..30 {
            let change = |_| {
                (
                    key(random.u32(..3000)),
                    (random.u8(..4) > 0).then(|| vec![round; random.usize(..60)]),
                )
            };
            let changes: BTreeMap<_, _> =
                (0..[1, 700, 20][round as usize % 3]).map(change).collect();
            let sorted: Vec<_> = changes
                .iter()
                .map(|(key, value)| (&key[..], value.as_deref()))
                .collect();
            let (mut leaves, mut snapshot) =
                (Leaves::stored(cache.clone(), sum), Snapshot::default());
            sum = leaves.merge(&sorted, &mut snapshot);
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
