//! The vector of all cards' records, in pages.
//!
//! A page is read from the cache when one of its cards is looked at. A changed page stays in memory
//! until the next snapshot, and only a few others stay at all. So ended cards leave memory however
//! often they are looked at, and a short command loads only the cards that it names. Indexing
//! mutably marks the page as changed, so index immutably to read.

use std::cell::{OnceCell, RefCell};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::damage::cache_damaged;
use super::parts::record::Record;
use crate::codec;
use crate::model::CardId;
use crate::store::{Cache, Checksum, Snapshot};

const PAGE_CARDS: usize = 256;
/// How many pages may be read before [`Pages::shed`] drops the unchanged ones. A page of cards that
/// have outputs or children takes about 150 kB.
const MOST_LOADED_PAGES: usize = 8;

#[derive(Default)]
struct Page {
    /// Empty while the page is only in the cache.
    records: OnceCell<Vec<Record>>,
    /// The checksum of its row in the cache.
    sum: Checksum,
    /// Whether it has changed since the last snapshot.
    is_dirty: bool,
}

/// Every card's record, indexed by id. A page's number is also its row in the cache.
#[derive(Default)]
pub struct Pages {
    pages: Vec<Page>,
    len: CardId,
    /// The numbers of the pages that have been read from the cache since the last were dropped.
    loaded: RefCell<Vec<usize>>,
    cache: Option<Arc<Cache>>,
}

impl Pages {
    /// The `len` records in this cache. `sums` is what [`Pages::save`] returned.
    pub fn stored(len: CardId, sums: Vec<u8>, cache: Arc<Cache>) -> Self {
        let (sums, _no_remainder) = sums.as_chunks();
        let unloaded = |&sum: &Checksum| Page {
            sum,
            ..Page::default()
        };
        Self {
            pages: sums.iter().map(unloaded).collect(),
            len,
            loaded: RefCell::default(),
            cache: Some(cache),
        }
    }

    pub fn len(&self) -> CardId {
        self.len
    }

    /// Adds the record of the card with the next id.
    pub fn push(&mut self, record: Record) {
        let number = self.len as usize / PAGE_CARDS;
        if number == self.pages.len() {
            self.pages.push(Page {
                records: Vec::with_capacity(PAGE_CARDS).into(),
                ..Page::default()
            });
        }
        self.records_mut(number).push(record);
        self.len += 1;
    }

    /// Puts the changed pages in the snapshot, and drops all from memory. Returns the checksums of
    /// all pages, one after another.
    pub fn save(&mut self, snapshot: &mut Snapshot) -> Vec<u8> {
        for (row, page) in (0..).zip(&mut self.pages) {
            if page.is_dirty {
                page.sum = snapshot.put(row, codec::to_bytes(&page.records.get()));
                page.is_dirty = false;
            }
            page.records = OnceCell::new();
        }
        self.loaded.get_mut().clear();
        self.pages.iter().flat_map(|page| page.sum).collect()
    }

    /// Drops the unchanged pages once many have been loaded, so that reading every card does not
    /// keep every card in memory.
    pub fn shed(&mut self) {
        let loaded = self.loaded.get_mut();
        if loaded.len() <= MOST_LOADED_PAGES {
            return;
        }
        for number in loaded.drain(..) {
            let page = &mut self.pages[number];
            if !page.is_dirty {
                page.records = OnceCell::new();
            }
        }
    }

    #[inline]
    fn records(&self, number: usize) -> &Vec<Record> {
        self.pages[number]
            .records
            .get_or_init(|| self.load(number).unwrap_or_else(|| cache_damaged()))
    }

    #[inline]
    fn records_mut(&mut self, number: usize) -> &mut Vec<Record> {
        // This loads the page if it is not in memory.
        self.records(number);
        let page = &mut self.pages[number];
        page.is_dirty = true;
        page.records.get_mut().expect("just loaded")
    }

    /// Returns `None` if the cache is damaged.
    fn load(&self, number: usize) -> Option<Vec<Record>> {
        self.loaded.borrow_mut().push(number);
        let cache = self.cache.as_ref()?;
        let bytes = cache.row(number as u64, self.pages[number].sum)?;
        // A page is stored as an `Option`. Whatever is wrong with the bytes, the only remedy is to
        // rebuild the cache.
        codec::take(&mut &bytes[..]).ok()?
    }
}

impl Index<CardId> for Pages {
    type Output = Record;

    #[inline]
    fn index(&self, id: CardId) -> &Record {
        let position = id as usize - 1;
        &self.records(position / PAGE_CARDS)[position % PAGE_CARDS]
    }
}

impl IndexMut<CardId> for Pages {
    #[inline]
    fn index_mut(&mut self, id: CardId) -> &mut Record {
        let position = id as usize - 1;
        &mut self.records_mut(position / PAGE_CARDS)[position % PAGE_CARDS]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_memory(pages: &Pages) -> usize {
        let all = pages.pages.iter();
        all.filter(|page| page.records.get().is_some()).count()
    }

    #[test]
    fn cards_that_are_looked_at_between_all_snapshots_still_leave_memory_and_changed_ones_stay() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Arc::new(Cache::open(&folder.path().join("cache")).unwrap());
        let mut pages = Pages::stored(0, Vec::new(), cache.clone());
        for _ in 0..3 * MOST_LOADED_PAGES {
            for _ in 0..PAGE_CARDS {
                pages.push(Record::default());
            }
            let mut snapshot = Snapshot::default();
            pages.save(&mut snapshot);
            cache.save(snapshot).unwrap();

            pages[1].attempts += 1;
            for id in 2..=pages.len() {
                assert_eq!(pages[id].attempts, 0);
            }
            pages.shed();
            assert!(in_memory(&pages) <= MOST_LOADED_PAGES);
        }
        assert_eq!(pages[1].attempts as usize, 3 * MOST_LOADED_PAGES);
    }
}
