//! Deadlines of outside workers, in awake time. Heartbeats move them without an event.

use std::collections::{BTreeMap, HashMap};

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};
use rustc_hash::FxBuildHasher;

use super::IdSet;
use crate::model::{CardId, Span};

/// Deadlines are rounded up to this, so that a batch of claims shares one set.
const GRAIN_MS: u64 = 50;

#[derive(Default)]
pub struct Leases {
    terms: HashMap<CardId, (Span, u64), FxBuildHasher>,
    by_deadline: BTreeMap<(u64, Span), IdSet>,
}

/// As sets, so that a snapshot costs little however many leases are out.
impl Encode for Leases {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        self.by_deadline.encode(encoder)
    }
}

impl<C> Decode<C> for Leases {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let by_deadline = BTreeMap::<(u64, Span), IdSet>::decode(decoder)?;
        let terms = by_deadline
            .iter()
            .flat_map(|(&(deadline, term), ids)| ids.iter().map(move |id| (id, (term, deadline))));
        Ok(Self {
            terms: terms.collect(),
            by_deadline,
        })
    }
}
bincode::impl_borrow_decode!(Leases);

impl Leases {
    pub fn grant(&mut self, id: CardId, term: Span, awake: u64) {
        self.set(
            id,
            term,
            awake
                .saturating_add(term.millis())
                .next_multiple_of(GRAIN_MS),
        );
    }

    pub fn renew(&mut self, id: CardId, awake: u64) {
        if let Some(term) = self.term(id) {
            self.grant(id, term, awake);
        }
    }

    pub fn renew_all(&mut self, awake: u64) {
        self.deadlines()
            .into_iter()
            .for_each(|(id, _)| self.renew(id, awake));
    }

    pub fn restore(&mut self, id: CardId, deadline: u64) {
        if let Some(term) = self.term(id) {
            self.set(id, term, deadline);
        }
    }

    pub fn end(&mut self, id: CardId) {
        if let Some(lease) = self.terms.remove(&id) {
            self.unlist(id, lease);
        }
    }

    fn term(&self, id: CardId) -> Option<Span> {
        self.terms.get(&id).map(|&(term, _)| term)
    }

    pub fn next_deadline(&self) -> Option<u64> {
        self.by_deadline
            .keys()
            .next()
            .map(|&(deadline, _)| deadline)
    }

    /// Each with its term.
    pub fn expired(&self, awake: u64) -> impl Iterator<Item = (CardId, Span)> {
        let due = self
            .by_deadline
            .iter()
            .take_while(move |((deadline, _), _)| *deadline <= awake);
        due.flat_map(|(&(_, term), ids)| ids.iter().map(move |id| (id, term)))
    }

    pub fn deadlines(&self) -> Vec<(CardId, u64)> {
        self.terms
            .iter()
            .map(|(&id, &(_, deadline))| (id, deadline))
            .collect()
    }

    fn set(&mut self, id: CardId, term: Span, deadline: u64) {
        if let Some(old) = self.terms.insert(id, (term, deadline)) {
            self.unlist(id, old);
        }
        self.by_deadline
            .entry((deadline, term))
            .or_default()
            .insert(id);
    }

    fn unlist(&mut self, id: CardId, (term, deadline): (Span, u64)) {
        if self
            .by_deadline
            .get_mut(&(deadline, term))
            .is_some_and(|ids| ids.remove(id) && ids.is_empty())
        {
            self.by_deadline.remove(&(deadline, term));
        }
    }
}
