//! What the attempts of a period add up to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Local, Utc};
use relevo_core::internal::{Dossier, Source};
use relevo_core::{CardId, Code, Result, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::attempts::{AttemptRow, Ending};
use crate::batch::Batch;

const TOP_REASONS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    Agent,
    Version,
    Flow,
    Run,
    Harness,
    Model,
    Label,
    Day,
    Month,
}

/// An attempt belongs to the period in which it began.
#[derive(Default)]
pub struct StatsQuery {
    pub by: Option<Grouping>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub agent: Option<String>,
    pub flow: Option<String>,
    pub label: Option<String>,
    pub cards: Option<BTreeSet<CardId>>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stats {
    pub group: String,
    /// Runs of flows that began. A flow that is a step of another is a run only where the outer one is not counted.
    pub runs: u64,
    pub cards: u64,
    pub attempts: u64,
    pub done: u64,
    /// Failed attempts, whether or not another followed.
    pub failed: u64,
    pub rescues: u64,
    /// Of the cards that were first judged here, the share that passed.
    pub first_try_success: Option<f64>,
    /// Of agents' attempts, the share on a fallback harness.
    pub fallback_share: Option<f64>,
    pub wait_ms: Option<Percentiles>,
    pub run_ms: Option<Percentiles>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// What is known; `unknown_cost` counts the agents' attempts that it leaves out.
    pub usd: f64,
    pub unknown_cost: u64,
    pub top_failures: Vec<Failures>,
    /// Cards that are stuck now, counted in the period in which they were added.
    #[serde(default)]
    pub stuck: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Percentiles {
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failures {
    pub code: Code,
    pub count: u64,
}

#[derive(Default)]
struct Tally {
    stats: Stats,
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

impl StatsQuery {
    /// In the order of their names, with numbers by value.
    pub fn answer(&self, source: &impl Source) -> Result<Vec<Stats>> {
        let (mut groups, mut after) = (HashMap::<String, Tally>::new(), Some(0));
        while let Some(from) = after {
            let batch = Batch::read(source, from, 0, self.cards.as_ref())?.with_related(source)?;
            for card in &batch.cards {
                let (line, mut judged) = (batch.ancestors(card).collect::<Vec<_>>(), false);
                for row in batch.attempts(card) {
                    let is_first = !judged;
                    judged |= row.outcome.passed().is_some();
                    for group in self.groups(&row, &line) {
                        let begins_run = row.attempt == 1 && self.is_run(&group, &line);
                        let tally = groups.entry(group).or_default();
                        tally.stats.runs += u64::from(begins_run);
                        tally.count(&row, is_first);
                    }
                }
                if card.status.stuck {
                    // It belongs wherever an attempt that began with it would.
                    let unmade = AttemptRow {
                        executor: card.status.executor.to_string(),
                        started: card.history[0].time,
                        ..AttemptRow::default()
                    };
                    for group in self.groups(&unmade, &line) {
                        groups.entry(group).or_default().stats.stuck += 1;
                    }
                }
            }
            after = batch.next;
        }
        let mut all: Vec<_> = groups
            .into_iter()
            .map(|(group, tally)| tally.finish(group))
            .collect();
        all.sort_by_cached_key(|stats| natural_order(&stats.group));
        Ok(all)
    }

    /// Whether the first card of `line` is one of the runs of this group.
    fn is_run(&self, group: &str, line: &[&Dossier]) -> bool {
        let Some(flow) = &line[0].fields.flow else {
            return false;
        };
        match (self.by, &self.flow) {
            (Some(Grouping::Flow), _) => return flow == group,
            (_, Some(wanted)) => return flow == wanted,
            _ => {}
        }
        let is_counted = |above: &[&Dossier]| {
            let has = |label: &str| {
                above
                    .iter()
                    .any(|card| card.fields.labels.iter().any(|own| own == label))
            };
            above[0].fields.flow.is_some()
                && self
                    .cards
                    .as_ref()
                    .is_none_or(|cards| cards.contains(&above[0].status.id))
                && self.label.as_deref().is_none_or(has)
                && (self.by != Some(Grouping::Label) || has(group))
        };
        !(1..line.len()).any(|level| is_counted(&line[level..]))
    }

    /// `line` is the card and those above it: what a child costs is part of what its run costs.
    fn groups(&self, row: &AttemptRow, line: &[&Dossier]) -> Vec<String> {
        let labels: BTreeSet<_> = line.iter().flat_map(|card| &card.fields.labels).collect();
        let flows: BTreeSet<_> = line.iter().flat_map(|card| &card.fields.flow).collect();
        let (agent, brief) = (row.executor.strip_prefix("agent:"), row.brief.as_ref());
        let is_wanted = self.since.is_none_or(|since| row.started >= since)
            && self.until.is_none_or(|until| row.started < until)
            && (self.agent.is_none() || self.agent.as_deref() == agent)
            && self.flow.as_ref().is_none_or(|flow| flows.contains(flow))
            && self
                .label
                .as_ref()
                .is_none_or(|label| labels.contains(label));
        let dated = |format| {
            Some(
                DateTime::<Utc>::from(row.started)
                    .with_timezone(&Local)
                    .format(format)
                    .to_string(),
            )
        };
        let group = match self.by {
            _ if !is_wanted => None,
            None => Some("all".to_owned()),
            Some(Grouping::Agent) => agent.map(str::to_owned),
            Some(Grouping::Version) => brief.map(|brief| match &brief.version {
                Some(version) => format!("{} {version}", brief.agent),
                None => format!("{} #{:.8}", brief.agent, brief.profile),
            }),
            Some(Grouping::Flow) => return flows.into_iter().cloned().collect(),
            Some(Grouping::Run) => line
                .last()
                .map(|top| format!("{} {}", top.status.id, top.fields.title)),
            Some(Grouping::Harness) => brief.map(|brief| brief.harness.clone()),
            Some(Grouping::Model) => brief.map(|_| row.model().unwrap_or("(not named)").to_owned()),
            Some(Grouping::Label) => return labels.into_iter().cloned().collect(),
            Some(Grouping::Day) => dated("%F"),
            Some(Grouping::Month) => dated("%Y-%m"),
        };
        group.into_iter().collect()
    }
}

impl Tally {
    fn count(&mut self, row: &AttemptRow, is_first: bool) {
        let stats = &mut self.stats;
        // Adding its steps is the engine's bookkeeping.
        if row.executor == "flow" && row.outcome.passed() != Some(false) {
            return;
        }
        stats.cards += u64::from(std::mem::replace(&mut self.latest_card, row.card) != row.card);
        stats.attempts += 1;
        stats.done += u64::from(matches!(row.outcome, Ending::Done | Ending::Skipped));
        stats.failed += u64::from(row.outcome == Ending::Failed);
        stats.rescues += u64::from(matches!(row.outcome, Ending::Rescued | Ending::Interrupted));
        self.first_tries
            .count(row.outcome.passed().filter(|_| is_first));
        self.fallbacks
            .count(row.brief.as_ref().map(|brief| brief.fallback));
        self.waits.push(row.wait_ms);
        self.durations.extend(row.run_ms);
        let usage = row.usage.clone().unwrap_or_default();
        stats.input_tokens += usage.input_tokens.unwrap_or_default();
        stats.output_tokens += usage.output_tokens.unwrap_or_default();
        stats.usd += usage.usd.unwrap_or_default();
        stats.unknown_cost +=
            u64::from(row.brief.is_some() && row.ended.is_some() && usage.usd.is_none());
        if let Some(reason) = row
            .reason
            .as_ref()
            .filter(|_| row.outcome.passed() == Some(false))
        {
            *self.failures.entry(reason.code).or_default() += 1;
        }
    }

    fn finish(self, group: String) -> Stats {
        let mut failures: Vec<_> = self
            .failures
            .into_iter()
            .map(|(code, count)| Failures { code, count })
            .collect();
        failures.sort_by_key(|failures| Reverse(failures.count));
        failures.truncate(TOP_REASONS);
        Stats {
            group,
            first_try_success: self.first_tries.value(),
            fallback_share: self.fallbacks.value(),
            wait_ms: percentiles(self.waits),
            run_ms: percentiles(self.durations),
            usd: (self.stats.usd * 1e9).round() / 1e9,
            top_failures: failures,
            ..self.stats
        }
    }
}

impl Share {
    fn count(&mut self, case: Option<bool>) {
        self.part += u64::from(case == Some(true));
        self.whole += u64::from(case.is_some());
    }

    fn value(&self) -> Option<f64> {
        (self.whole > 0).then(|| self.part as f64 / self.whole as f64)
    }
}

/// By nearest rank.
fn percentiles(mut values: Vec<u64>) -> Option<Percentiles> {
    values.sort_unstable();
    let at = |percent: usize| {
        values
            .get((values.len() * percent).div_ceil(100).saturating_sub(1))
            .copied()
    };
    Some(Percentiles {
        p50: at(50)?,
        p90: at(90)?,
        p99: at(99)?,
    })
}

/// Version 10 comes after version 9.
fn natural_order(name: &str) -> Vec<(u64, Vec<u8>)> {
    let runs = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| {
        (
            String::from_utf8_lossy(run).parse().unwrap_or(u64::MAX),
            run.to_vec(),
        )
    })
    .collect()
}
