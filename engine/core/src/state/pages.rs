//! The vector of records, in pages, so that ended cards leave memory and a short command loads only what it names.

use std::cell::{Cell, OnceCell};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::Record;
use crate::model::CardId;
use crate::store::{Cache, Checksum, Snapshot, codec};

const PAGE_CARDS: usize = 256;
const MOST_LOADS: usize = 128;

/// Unwinds to the writer, which throws the cache away and tries again. That keeps I/O errors out of the rules.
pub struct CacheDamaged;

pub fn cache_damaged() -> ! {
    std::panic::resume_unwind(Box::new(CacheDamaged))
}

#[derive(Default)]
struct Page {
    records: OnceCell<Vec<Record>>,
    /// Of its row in the cache.
    sum: Checksum,
    dirty: bool,
    used: Cell<bool>,
}

#[derive(Default)]
pub struct Pages {
    pages: Vec<Page>,
    len: CardId,
    /// Pages read from the cache since the last were let go.
    loads: Cell<usize>,
    cache: Option<Arc<Cache>>,
}

impl Pages {
    pub fn stored(len: CardId, sums: Vec<u8>, cache: Arc<Cache>) -> Self {
        let pages = sums
            .as_chunks()
            .0
            .iter()
            .map(|&sum| Page {
                sum,
                ..Page::default()
            })
            .collect();
        Self {
            pages,
            len,
            loads: Cell::new(0),
            cache: Some(cache),
        }
    }

    pub fn len(&self) -> CardId {
        self.len
    }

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

    /// Drops the pages that were not used since the snapshot before. Returns the checksums of all.
    pub fn save(&mut self, snapshot: &mut Snapshot) -> Vec<u8> {
        for (number, page) in (0..).zip(&mut self.pages) {
            if std::mem::take(&mut page.dirty) {
                page.sum = snapshot.put(number, codec::to_bytes(&page.records.get()));
            }
            if !page.used.take() {
                page.records.take();
            }
        }
        self.pages.iter().flat_map(|page| page.sum).collect()
    }

    /// Lets go of unchanged pages once many have been loaded, so that reading every card does not keep every card.
    pub fn shed(&mut self) {
        if self.loads.get() > MOST_LOADS {
            self.loads.set(0);
            self.pages
                .iter_mut()
                .filter(|page| !page.dirty)
                .for_each(|page| drop(page.records.take()));
        }
    }

    #[inline]
    fn records(&self, number: usize) -> &Vec<Record> {
        let page = &self.pages[number];
        page.used.set(true);
        page.records
            .get_or_init(|| self.load(number).unwrap_or_else(|| cache_damaged()))
    }

    #[inline]
    fn records_mut(&mut self, number: usize) -> &mut Vec<Record> {
        self.records(number);
        let page = &mut self.pages[number];
        page.dirty = true;
        page.records.get_mut().expect("just loaded")
    }

    fn load(&self, number: usize) -> Option<Vec<Record>> {
        self.loads.set(self.loads.get() + 1);
        codec::take(
            &mut &self
                .cache
                .as_ref()?
                .row(number as u64, self.pages[number].sum)?[..],
        )
        .ok()?
    }
}

impl Index<CardId> for Pages {
    type Output = Record;
    #[inline]
    fn index(&self, id: CardId) -> &Record {
        let at = id as usize - 1;
        &self.records(at / PAGE_CARDS)[at % PAGE_CARDS]
    }
}

impl IndexMut<CardId> for Pages {
    #[inline]
    fn index_mut(&mut self, id: CardId) -> &mut Record {
        let at = id as usize - 1;
        &mut self.records_mut(at / PAGE_CARDS)[at % PAGE_CARDS]
    }
}
