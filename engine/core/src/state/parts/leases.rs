//! The deadlines by which outside and remote workers must give a sign of life.
//!
//! Deadlines are in awake time, so that a machine's sleep does not use them up, and a heartbeat
//! moves one without an event. Leases are kept by card, to renew them, and by deadline, to find
//! those that have run out without looking at the others.

use std::collections::BTreeMap;

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};
use rustc_hash::FxHashMap;

use super::ids::IdSet;
use crate::model::{CardId, Span};

/// Deadlines are rounded up to this, so that a batch of claims shares one set.
const GRAIN_MS: u64 = 50;

/// The deadline comes first, so that leases sort by it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
struct Lease {
    deadline: u64,
    /// How much time each sign of life buys.
    term: Span,
}

/// A card whose worker has been silent for its whole term.
pub struct Expired {
    pub card: CardId,
    pub term: Span,
}

/// The leases that are out.
#[derive(Default)]
pub struct Leases {
    by_card: FxHashMap<CardId, Lease>,
    /// No set here is empty.
    by_deadline: BTreeMap<Lease, IdSet>,
}

impl Leases {
    /// Gives the card a lease that runs for `term` from the time `awake`.
    pub fn grant(&mut self, id: CardId, term: Span, awake: u64) {
        let deadline = awake
            .saturating_add(term.millis())
            .next_multiple_of(GRAIN_MS);
        self.set(id, Lease { deadline, term });
    }

    /// Starts the card's term afresh, if it has a lease.
    pub fn renew(&mut self, id: CardId, awake: u64) {
        if let Some(lease) = self.by_card.get(&id) {
            self.grant(id, lease.term, awake);
        }
    }

    /// Starts every term afresh. It is for when the engine could not have heard the workers.
    pub fn renew_all(&mut self, awake: u64) {
        let cards: Vec<_> = self.by_card.keys().copied().collect();
        for id in cards {
            self.renew(id, awake);
        }
    }

    /// Each card with its deadline. The log does not hold heartbeats, so a caller that rebuilds the
    /// state takes these first and restores them afterwards.
    pub fn deadlines(&self) -> Vec<(CardId, u64)> {
        let leases = self.by_card.iter();
        leases.map(|(&id, lease)| (id, lease.deadline)).collect()
    }

    /// Sets the card's deadline, if it still has a lease.
    pub fn restore(&mut self, id: CardId, deadline: u64) {
        if let Some(&Lease { term, .. }) = self.by_card.get(&id) {
            self.set(id, Lease { deadline, term });
        }
    }

    /// Forgets the card's lease, if it has one.
    pub fn end(&mut self, id: CardId) {
        if let Some(lease) = self.by_card.remove(&id) {
            self.unlist(id, lease);
        }
    }

    pub fn next_deadline(&self) -> Option<u64> {
        self.by_deadline.keys().next().map(|lease| lease.deadline)
    }

    /// The leases that have run out by the time `awake`, earliest first.
    pub fn expired(&self, awake: u64) -> impl Iterator<Item = Expired> {
        self.by_deadline
            .iter()
            .take_while(move |(lease, _)| lease.deadline <= awake)
            .flat_map(|(&Lease { term, .. }, ids)| {
                ids.iter().map(move |card| Expired { card, term })
            })
    }

    fn set(&mut self, id: CardId, lease: Lease) {
        if let Some(old) = self.by_card.insert(id, lease) {
            self.unlist(id, old);
        }
        self.by_deadline.entry(lease).or_default().insert(id);
    }

    fn unlist(&mut self, id: CardId, lease: Lease) {
        let Some(ids) = self.by_deadline.get_mut(&lease) else {
            return;
        };
        ids.remove(id);
        if ids.is_empty() {
            self.by_deadline.remove(&lease);
        }
    }
}

/// Only the sets are stored, so that a snapshot costs little however many leases are out.
impl Encode for Leases {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        self.by_deadline.encode(encoder)
    }
}

impl<C> Decode<C> for Leases {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let by_deadline = BTreeMap::<Lease, IdSet>::decode(decoder)?;
        let mut by_card = FxHashMap::default();
        for (&lease, ids) in &by_deadline {
            by_card.extend(ids.iter().map(|id| (id, lease)));
        }
        Ok(Self {
            by_card,
            by_deadline,
        })
    }
}
bincode::impl_borrow_decode!(Leases);
