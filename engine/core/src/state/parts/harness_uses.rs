//! When each harness was last started, so that one in reserve can be probed before it is needed.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};

use crate::model::Time;

/// The starts of attempts and of probes.
#[derive(Default, Encode, Decode)]
pub struct HarnessUses {
    /// The first of any harness.
    first: Option<Time>,
    latest: BTreeMap<String, Time>,
}

impl HarnessUses {
    pub fn note(&mut self, harness: &str, time: Time) {
        self.first.get_or_insert(time);
        self.latest.insert(harness.to_owned(), time);
    }

    /// For one that has never been started, it is when the board first ran an agent.
    pub fn unused_since(&self, harness: &str) -> Option<Time> {
        self.latest.get(harness).copied().or(self.first)
    }

    /// Every time that it holds, for a correction of the clock.
    pub fn times(&mut self) -> impl Iterator<Item = &mut Time> {
        self.first.iter_mut().chain(self.latest.values_mut())
    }
}
