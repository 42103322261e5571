//! Keys and request ids. New entries stay in memory until the next snapshot writes them in bulk.

use std::collections::HashMap;
use std::sync::Arc;

use bincode::Decode;

use super::pages::cache_damaged;
use crate::model::{Answer, CardId, composed};
use crate::store::{Cache, codec};

const KEY: u8 = 1;
const REQUEST: u8 = 2;

#[derive(Default)]
pub struct Index {
    recent: HashMap<Vec<u8>, Option<Vec<u8>>>,
    cache: Option<Arc<Cache>>,
}

fn card_entry(parent: Option<CardId>, key: &str) -> Vec<u8> {
    [&[KEY][..], &parent.unwrap_or(0).to_be_bytes(), composed(key).as_bytes()].concat()
}

fn request_entry(request: &str) -> Vec<u8> {
    [&[REQUEST], request.as_bytes()].concat()
}

impl Index {
    pub fn stored(cache: Arc<Cache>) -> Self {
        Self { recent: HashMap::new(), cache: Some(cache) }
    }

    pub fn card(&self, parent: Option<CardId>, key: &str) -> Option<CardId> {
        self.get(&card_entry(parent, key))
    }

    pub fn set_card(&mut self, parent: Option<CardId>, key: &str, id: Option<CardId>) {
        self.recent.insert(card_entry(parent, key), id.as_ref().map(codec::seal));
    }

    pub fn receipt(&self, request: &str) -> Option<Answer> {
        self.get(&request_entry(request))
    }

    pub fn set_receipt(&mut self, request: &str, answer: &Answer) {
        self.recent.insert(request_entry(request), Some(codec::seal(answer)));
    }

    pub fn dirty(&self) -> Vec<(Vec<u8>, Option<Vec<u8>>)> {
        let mut entries: Vec<_> = self.recent.iter().map(|(key, value)| (key.clone(), value.clone())).collect();
        entries.sort_unstable();
        entries
    }

    pub fn saved(&mut self) {
        self.recent = HashMap::new();
    }

    fn get<T: Decode<()>>(&self, entry: &[u8]) -> Option<T> {
        let open = |bytes: &[u8]| codec::unseal(bytes).unwrap_or_else(|| cache_damaged());
        match self.recent.get(entry) {
            Some(value) => value.as_deref().map(open),
            None => self.cache.as_ref()?.lookup(entry).unwrap_or_else(|_| cache_damaged()).as_deref().map(open),
        }
    }
}
