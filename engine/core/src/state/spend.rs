//! What agents have used lately. It is kept by quarter hour, since every zone's midnight falls on one.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};

use super::State;
use crate::model::{Outage, Time};

const QUARTER_MS: i64 = 15 * 60 * 1000;
const KEPT_QUARTERS: i64 = 4 * 26;

#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct Spent {
    pub usd: f64,
    /// An attempt that met an outage is taken off again, perhaps in a later quarter.
    pub attempts: i64,
}

#[derive(Default, Encode, Decode)]
pub struct Ledger(BTreeMap<(i64, String), Spent>);

impl Ledger {
    pub fn entry(&mut self, time: Time, agent: &str) -> &mut Spent {
        let quarter = time.millis().div_euclid(QUARTER_MS);
        self.0 = self.0.split_off(&(quarter - KEPT_QUARTERS, String::new()));
        self.0.entry((quarter, agent.to_owned())).or_default()
    }
}

impl State {
    /// By one agent, or by all.
    pub fn spent_since(&self, since: Time, agent: Option<&str>) -> Spent {
        let entries = self
            .root
            .ledger
            .0
            .range((since.millis().div_euclid(QUARTER_MS), String::new())..);
        let wanted = entries.filter(|((_, name), _)| agent.is_none_or(|agent| agent == name));
        wanted.fold(Spent::default(), |sum, (_, spent)| Spent {
            usd: sum.usd + spent.usd,
            attempts: sum.attempts + spent.attempts,
        })
    }

    pub fn outages(&self) -> &BTreeMap<String, Outage> {
        &self.root.outages
    }
}
