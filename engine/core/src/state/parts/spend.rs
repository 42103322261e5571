//! What agents have used lately.
//!
//! It is kept by quarter hour. Every time zone's midnight falls on one, so a daily budget can be
//! summed exactly in any zone.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};

use crate::model::{Span, Time};

const QUARTER_MS: i64 = 15 * 60 * 1000;
/// How many quarters with any use are kept: the longest day, twice over. They are counted rather
/// than dated, so that a clock that is far ahead does not push today's out.
const KEPT_QUARTERS: usize = 2 * 4 * 26;

/// An amount of money and of attempts.
#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct Spent {
    /// Dollars.
    pub usd: f64,
    /// This can be negative: an attempt that met an outage is taken off again, perhaps in a later
    /// quarter than it was added in.
    pub attempts: i64,
}

impl Spent {
    fn add(&mut self, other: Self) {
        self.usd += other.usd;
        self.attempts += other.attempts;
    }
}

/// What was spent, by quarter hour and then by agent.
#[derive(Default, Encode, Decode)]
pub struct Ledger(BTreeMap<i64, BTreeMap<String, Spent>>);

impl Ledger {
    /// Adds to what the agent spent in the quarter of `time`.
    pub fn book(&mut self, time: Time, agent: &str, spent: Spent) {
        if self.0.len() > KEPT_QUARTERS {
            self.0.pop_first();
        }
        let agents = self.0.entry(quarter_of(time)).or_default();
        agents.entry(agent.to_owned()).or_default().add(spent);
    }

    /// What one agent, or all of them, spent from the quarter of `since` onwards.
    pub fn total_since(&self, since: Time, agent: Option<&str>) -> Spent {
        let mut total = Spent::default();
        for (_quarter, agents) in self.0.range(quarter_of(since)..) {
            for (name, &spent) in agents {
                if agent.is_none_or(|agent| agent == name) {
                    total.add(spent);
                }
            }
        }
        total
    }

    /// Call when the clock was set back by `jump`. What was booked to the future was really spent,
    /// so it moves with the clock.
    pub fn pull_back(&mut self, jump: Span, now: Time) {
        let future = self.0.split_off(&(quarter_of(now) + 1));
        for (quarter, agents) in future {
            let quarter_end = Time::from_millis((quarter + 1) * QUARTER_MS - 1);
            let time = now.min(quarter_end - jump);
            for (agent, spent) in agents {
                self.book(time, &agent, spent);
            }
        }
    }
}

fn quarter_of(time: Time) -> i64 {
    time.millis().div_euclid(QUARTER_MS)
}
