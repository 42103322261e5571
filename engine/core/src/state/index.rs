//! Keys and request ids. New entries stay in memory until the next snapshot writes them in bulk.

use std::collections::HashMap;
use std::sync::Arc;

use bincode::Decode;
use smallvec::SmallVec;

use super::leaves::Leaves;
use super::pages::cache_damaged;
use crate::model::{Answer, CardId, composed};
use crate::store::{Cache, Checksum, Snapshot, codec};

const KEY: u8 = 1;
const REQUEST: u8 = 2;

type Bytes = SmallVec<[u8; 24]>;

#[derive(Default)]
pub struct Index {
    recent: HashMap<Bytes, Option<Bytes>>,
    stored: Leaves,
}

fn card_entry(parent: Option<CardId>, key: &str) -> Bytes {
    let mut entry = Bytes::from_slice(&[KEY]);
    entry.extend_from_slice(&parent.unwrap_or(0).to_be_bytes());
    if key.is_ascii() {
        entry.extend_from_slice(key.as_bytes())
    } else {
        entry.extend_from_slice(composed(key).as_bytes())
    }
    entry
}

fn request_entry(request: &str) -> Bytes {
    [&[REQUEST], request.as_bytes()].concat().into()
}

impl Index {
    pub fn stored(cache: Arc<Cache>, sum: Option<Checksum>) -> Self {
        Self {
            recent: HashMap::new(),
            stored: Leaves::stored(cache, sum),
        }
    }

    pub fn card(&self, parent: Option<CardId>, key: &str) -> Option<CardId> {
        self.get(&card_entry(parent, key))
            .map(CardId::from_le_bytes)
    }

    pub fn set_card(&mut self, parent: Option<CardId>, key: &str, id: Option<CardId>) {
        self.recent.insert(
            card_entry(parent, key),
            id.map(|id| Bytes::from_slice(&id.to_le_bytes())),
        );
    }

    pub fn receipt(&self, request: &str) -> Option<Answer> {
        self.get(&request_entry(request))
    }

    pub fn set_receipt(&mut self, request: &str, answer: &Answer) {
        self.recent
            .insert(request_entry(request), Some(codec::to_bytes(answer).into()));
    }

    pub fn save(&mut self, snapshot: &mut Snapshot) -> Option<Checksum> {
        let recent = std::mem::take(&mut self.recent);
        let mut changes: Vec<_> = recent
            .iter()
            .map(|(key, value)| (&key[..], value.as_deref()))
            .collect();
        changes.sort_unstable();
        self.stored.merge(&changes, snapshot)
    }

    fn get<T: Decode<()>>(&self, entry: &Bytes) -> Option<T> {
        let open = |mut bytes: &[u8]| codec::take(&mut bytes).unwrap_or_else(|_| cache_damaged());
        match self.recent.get(entry) {
            Some(value) => value.as_deref().map(open),
            None => self.stored.get(entry, open),
        }
    }
}

impl super::State {
    /// The answer to this actor's request with this id, if it has been carried out.
    pub fn earlier_answer(&self, actor: &crate::Actor, request_id: &str) -> Option<Answer> {
        self.index.receipt(&Self::receipt_name(actor, request_id))
    }

    /// Each actor has request ids of its own.
    pub(crate) fn receipt_name(actor: &crate::Actor, request_id: &str) -> String {
        format!("{actor} {request_id}")
    }
}
