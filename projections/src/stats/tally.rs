//! Adds up the attempts of one group.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use relevo_core::{CardId, Code};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::attempts::{AttemptRow, Ending};

const TOP_REASONS: usize = 3;

/// The figures of one group of attempts.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stats {
    /// The group's name.
    pub group: String,
    /// Runs of flows that began. A flow that is a step of another is a run only where the outer
    /// one is not counted.
    pub runs: u64,
    /// Cards that had an attempt.
    pub cards: u64,
    pub attempts: u64,
    /// Attempts that completed or skipped their card.
    pub done: u64,
    /// Failed attempts, whether or not another followed.
    pub failed: u64,
    /// Attempts that were taken back.
    pub rescues: u64,
    /// Of the cards that were first judged here, the share that passed.
    pub first_try_success: Option<f64>,
    /// Of agents' attempts, the share on a fallback harness.
    pub fallback_share: Option<f64>,
    /// How long attempts waited, from when their card could have started.
    pub wait_ms: Option<Percentiles>,
    /// How long the attempts ran that have ended.
    pub run_ms: Option<Percentiles>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The cost as far as it is known.
    pub usd: f64,
    /// The agents' attempts that `usd` leaves out.
    pub unknown_cost: u64,
    /// Attempts that took over the work of an earlier one.
    #[serde(default)]
    pub reused: u64,
    /// What that work had cost.
    #[serde(default)]
    pub saved_usd: f64,
    /// How long it had taken.
    #[serde(default)]
    pub saved_ms: u64,
    /// The commonest reasons for which attempts did not pass.
    pub top_failures: Vec<Failures>,
    /// Cards that are stuck now, counted in the period in which they were added.
    #[serde(default)]
    pub stuck: u64,
}

/// The values that 50, 90 and 99 in a hundred do not exceed.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Percentiles {
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
}

/// How many attempts failed for one reason.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failures {
    pub code: Code,
    pub count: u64,
}

/// The running totals of one group.
#[derive(Default)]
pub struct Tally {
    stats: Stats,
    /// The attempts of a card arrive together, so this is enough to count each card once.
    latest_card: CardId,
    first_tries: Share,
    fallbacks: Share,
    waits: Vec<u64>,
    durations: Vec<u64>,
    failures: BTreeMap<Code, u64>,
}

#[derive(Default)]
struct Share {
    part: u64,
    whole: u64,
}

impl Tally {
    pub fn count_run(&mut self) {
        self.stats.runs += 1;
    }

    pub fn count_stuck(&mut self) {
        self.stats.stuck += 1;
    }

    /// Counts the first attempt of a card that either passed or failed.
    pub fn count_first_try(&mut self, row: &AttemptRow) {
        if !is_bookkeeping(row) {
            self.first_tries.whole += 1;
            self.first_tries.part += u64::from(row.outcome.passed() == Some(true));
        }
    }

    pub fn count_attempt(&mut self, row: &AttemptRow) {
        if is_bookkeeping(row) {
            return;
        }
        if row.card != self.latest_card {
            self.latest_card = row.card;
            self.stats.cards += 1;
        }
        self.stats.attempts += 1;
        self.waits.push(row.wait_ms);
        self.durations.extend(row.run_ms);
        self.count_ending(row);
        self.count_usage(row);
    }

    pub fn finish(self, group: String) -> Stats {
        let by_code = self.failures.into_iter();
        let mut failures: Vec<_> = by_code
            .map(|(code, count)| Failures { code, count })
            .collect();
        failures.sort_by_key(|failures| Reverse(failures.count));
        failures.truncate(TOP_REASONS);
        Stats {
            group,
            first_try_success: self.first_tries.value(),
            fallback_share: self.fallbacks.value(),
            wait_ms: Percentiles::of(self.waits),
            run_ms: Percentiles::of(self.durations),
            // Rounding hides the noise that adding floats leaves in the last digits.
            usd: (self.stats.usd * 1e9).round() / 1e9,
            top_failures: failures,
            ..self.stats
        }
    }

    fn count_ending(&mut self, row: &AttemptRow) {
        match row.outcome {
            Ending::Done | Ending::Skipped => self.stats.done += 1,
            Ending::Failed => self.stats.failed += 1,
            Ending::Rescued | Ending::Interrupted => self.stats.rescues += 1,
            _ => {}
        }
        if row.outcome.passed() == Some(false)
            && let Some(reason) = &row.reason
        {
            *self.failures.entry(reason.code).or_default() += 1;
        }
    }

    fn count_usage(&mut self, row: &AttemptRow) {
        if let Some(reuse) = &row.reused {
            self.stats.reused += 1;
            self.stats.saved_usd += reuse.saved_usd.unwrap_or_default();
            self.stats.saved_ms += reuse.saved_ms;
        }
        if let Some(usage) = &row.usage {
            self.stats.input_tokens += usage.input_tokens.unwrap_or_default();
            self.stats.output_tokens += usage.output_tokens.unwrap_or_default();
            self.stats.usd += usage.usd.unwrap_or_default();
        }
        if let Some(brief) = &row.brief {
            self.fallbacks.whole += 1;
            self.fallbacks.part += u64::from(brief.fallback);
            let has_cost = row.usage.as_ref().is_some_and(|usage| usage.usd.is_some());
            if row.ended.is_some() && !has_cost {
                self.stats.unknown_cost += 1;
            }
        }
    }
}

/// The attempt in which a flow adds its steps is no work, so it counts only if it fails.
fn is_bookkeeping(row: &AttemptRow) -> bool {
    row.executor == "flow" && row.outcome.passed() != Some(false)
}

impl Share {
    fn value(&self) -> Option<f64> {
        if self.whole == 0 {
            return None;
        }
        Some(self.part as f64 / self.whole as f64)
    }
}

impl Percentiles {
    /// Uses the nearest rank, so each percentile is one of the values.
    fn of(mut values: Vec<u64>) -> Option<Self> {
        if values.is_empty() {
            return None;
        }
        values.sort_unstable();
        let at = |percent: usize| values[(values.len() * percent).div_ceil(100) - 1];
        Some(Self {
            p50: at(50),
            p90: at(90),
            p99: at(99),
        })
    }
}
