//! What agents have used lately. It is kept by quarter hour, since every zone's midnight falls on one.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};

use super::State;
use crate::model::{Outage, Span, Time};

const QUARTER_MS: i64 = 15 * 60 * 1000;
/// How many quarters with any use are kept: a day, twice over. They are counted rather than dated, so that a clock that
/// is far ahead does not push today's out.
const KEPT_QUARTERS: usize = 2 * 4 * 26;

#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct Spent {
    pub usd: f64,
    /// An attempt that met an outage is taken off again, perhaps in a later quarter.
    pub attempts: i64,
}

/// By quarter hour, and then by agent.
#[derive(Default, Encode, Decode)]
pub struct Ledger(BTreeMap<i64, BTreeMap<String, Spent>>);

fn quarter_of(time: Time) -> i64 {
    time.millis().div_euclid(QUARTER_MS)
}

impl Ledger {
    pub fn entry(&mut self, time: Time, agent: &str) -> &mut Spent {
        if self.0.len() > KEPT_QUARTERS {
            self.0.pop_first();
        }
        self.0
            .entry(quarter_of(time))
            .or_default()
            .entry(agent.to_owned())
            .or_default()
    }

    /// The clock was set back by `jump`. What was booked to the future was really spent, so it moves with the clock.
    pub fn pull_back(&mut self, jump: Span, now: Time) {
        for (quarter, agents) in self.0.split_off(&(quarter_of(now) + 1)) {
            let end = Time::from_millis((quarter + 1) * QUARTER_MS - 1);
            for (agent, moved) in agents {
                let spent = self.entry(now.min(end - jump), &agent);
                spent.usd += moved.usd;
                spent.attempts += moved.attempts;
            }
        }
    }
}

impl State {
    /// By one agent, or by all.
    pub fn spent_since(&self, since: Time, agent: Option<&str>) -> Spent {
        let quarters = self.root.ledger.0.range(quarter_of(since)..);
        let entries = quarters.flat_map(|(_, agents)| agents);
        let wanted = entries.filter(|(name, _)| agent.is_none_or(|agent| agent == *name));
        wanted.fold(Spent::default(), |sum, (_, spent)| Spent {
            usd: sum.usd + spent.usd,
            attempts: sum.attempts + spent.attempts,
        })
    }

    pub fn outages(&self) -> &BTreeMap<String, Outage> {
        &self.root.outages
    }
}
