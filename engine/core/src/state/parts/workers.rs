//! The remote workers, and the attempts that they hold.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};

use crate::model::{CardId, Worker};

/// The remote worker that has claimed a card.
#[derive(Encode, Decode)]
pub struct Holder {
    pub worker: String,
    /// Tells apart the workers that have used this name.
    pub instance: String,
}

/// What the log knows of remote workers.
#[derive(Default, Encode, Decode)]
pub struct Workers {
    /// The workers by name. A lost one stays until it returns or its loss is acknowledged.
    pub known: BTreeMap<String, Worker>,
    /// A card is here from its claim until its processes are known to be gone.
    pub holding: BTreeMap<CardId, Holder>,
}

impl Workers {
    pub fn forget_if_lost(&mut self, name: &str) {
        if self
            .known
            .get(name)
            .is_some_and(|worker| worker.lost.is_some())
        {
            self.known.remove(name);
        }
    }
}
