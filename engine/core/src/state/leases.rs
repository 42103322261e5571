//! Deadlines of outside workers, in awake time. Heartbeats move them without an event.

use std::collections::{BTreeMap, HashMap};

use bincode::{Decode, Encode};
use rustc_hash::FxBuildHasher;

use super::IdSet;
use crate::model::{CardId, Span};

/// Deadlines are rounded up to this, so that a batch of claims shares one set.
const GRAIN_MS: u64 = 50;

#[derive(Default, Encode, Decode)]
pub struct Leases {
    terms: HashMap<CardId, (Span, u64), FxBuildHasher>,
    by_deadline: BTreeMap<u64, IdSet>,
}

impl Leases {
    pub fn grant(&mut self, id: CardId, term: Span, awake: u64) {
        self.set(id, term, awake.saturating_add(term.millis()).next_multiple_of(GRAIN_MS));
    }

    pub fn renew(&mut self, id: CardId, awake: u64) {
        if let Some(term) = self.term(id) {
            self.grant(id, term, awake);
        }
    }

    pub fn renew_all(&mut self, awake: u64) {
        self.deadlines().into_iter().for_each(|(id, _)| self.renew(id, awake));
    }

    pub fn restore(&mut self, id: CardId, deadline: u64) {
        if let Some(term) = self.term(id) {
            self.set(id, term, deadline);
        }
    }

    pub fn end(&mut self, id: CardId) {
        if let Some((_, deadline)) = self.terms.remove(&id) {
            self.unlist(id, deadline);
        }
    }

    pub fn term(&self, id: CardId) -> Option<Span> {
        self.terms.get(&id).map(|&(term, _)| term)
    }

    pub fn next_deadline(&self) -> Option<u64> {
        self.by_deadline.keys().next().copied()
    }

    pub fn expired(&self, awake: u64) -> impl Iterator<Item = CardId> {
        self.by_deadline.range(..=awake).flat_map(|(_, ids)| ids.iter())
    }

    pub fn deadlines(&self) -> Vec<(CardId, u64)> {
        self.terms.iter().map(|(&id, &(_, deadline))| (id, deadline)).collect()
    }

    fn set(&mut self, id: CardId, term: Span, deadline: u64) {
        if let Some((_, old)) = self.terms.insert(id, (term, deadline)) {
            self.unlist(id, old);
        }
        self.by_deadline.entry(deadline).or_default().insert(id);
    }

    fn unlist(&mut self, id: CardId, deadline: u64) {
        if self.by_deadline.get_mut(&deadline).is_some_and(|ids| ids.remove(id) && ids.is_empty()) {
            self.by_deadline.remove(&deadline);
        }
    }
}
