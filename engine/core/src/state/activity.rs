//! What agents have done: the money that they spent, the memory and skills that they used, and the
//! outages that they met.

use std::collections::{BTreeMap, BTreeSet};

use super::parts::spend::Spent;
use super::root::State;
use crate::model::{Attempt, Outage, Time};

impl State {
    /// What one agent, or all of them, used from the quarter hour of `since` onwards.
    pub fn spent_since(&self, since: Time, agent: Option<&str>) -> Spent {
        self.root.ledger.total_since(since, agent)
    }

    /// Since when neither an attempt nor a probe has used this harness. `None` until an agent has run.
    pub fn harness_unused_since(&self, harness: &str) -> Option<Time> {
        self.root.harness_uses.unused_since(harness)
    }

    /// The latest attempt whose work passed with this fingerprint. It may have been rejected since.
    pub fn work_with(&self, fingerprint: &str) -> Option<Attempt> {
        self.index
            .work(fingerprint)
            .map(|(card, number)| Attempt { card, number })
    }

    /// The harnesses and models that are down, by `outage_key`.
    pub fn outages(&self) -> &BTreeMap<String, Outage> {
        &self.root.outages
    }

    /// The last recorded hash of each file in the shared memory, by path.
    pub fn memory(&self) -> &BTreeMap<String, String> {
        &self.root.context.memory
    }

    /// The skills that any agent has been given or has loaded. It is `None` until an agent has run.
    pub fn skills_used(&self) -> Option<&BTreeSet<String>> {
        self.root.context.skills_used.as_ref()
    }
}
