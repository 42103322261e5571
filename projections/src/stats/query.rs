//! Chooses attempts, and sorts them into groups.
//!
//! What a child costs is part of what its run costs. An attempt is therefore judged by its card's
//! `ancestry`: the card itself, and then those above it, whose flows and labels it shares.

use std::collections::{BTreeSet, HashMap};

use relevo_core::internal::{Dossier, Source};
use relevo_core::{Brief, CardId, Result, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tally::{Stats, Tally};
use crate::attempts::AttemptRow;
use crate::batch::{Batch, started_between};
use crate::local_time::format_local;

/// What the attempts of one group have in common.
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

/// Which attempts to count. An attempt belongs to the period in which it began.
#[derive(Default)]
pub struct StatsQuery {
    /// Without it there is one group, called `all`.
    pub by: Option<Grouping>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub agent: Option<String>,
    pub flow: Option<String>,
    pub label: Option<String>,
    pub cards: Option<BTreeSet<CardId>>,
}

/// By the name of the group.
type Tallies = HashMap<String, Tally>;

impl StatsQuery {
    /// The figures of each group, in the order of their names, with numbers by value.
    pub fn answer(&self, source: &impl Source) -> Result<Vec<Stats>> {
        let mut tallies = Tallies::new();
        let candidates = self.candidates(source)?;
        let mut cursor = Some(0);
        while let Some(after) = cursor {
            let batch = Batch::read(source, after, 0, candidates.as_ref())?.with_related(source)?;
            for card in &batch.cards {
                let ancestry: Vec<_> = batch.ancestors(card).collect();
                self.count_attempts(&batch.attempts(card), &ancestry, &mut tallies);
                if card.status.stuck {
                    self.count_stuck(&ancestry, &mut tallies);
                }
            }
            cursor = batch.next;
        }
        let mut all: Vec<_> = tallies
            .into_iter()
            .map(|(group, tally)| tally.finish(group))
            .collect();
        all.sort_by_cached_key(|stats| natural_order(&stats.group));
        Ok(all)
    }

    /// The cards that can count, unless that may be any of them.
    fn candidates(&self, source: &impl Source) -> Result<Option<BTreeSet<CardId>>> {
        if self.cards.is_some() || (self.since.is_none() && self.until.is_none()) {
            return Ok(self.cards.clone());
        }
        let mut cards = started_between(source, self.since, self.until)?;
        cards.extend(source.look(|state| state.stuck().clone())?.iter());
        Ok(Some(cards))
    }

    fn count_attempts(&self, rows: &[AttemptRow], ancestry: &[&Dossier], tallies: &mut Tallies) {
        let first_judged = rows.iter().position(|row| row.outcome.passed().is_some());
        for (index, row) in rows.iter().enumerate() {
            for group in self.groups_of(row, ancestry) {
                let begins_run = row.attempt == 1 && self.is_run(&group, ancestry);
                let tally = tallies.entry(group).or_default();
                tally.count_attempt(row);
                if begins_run {
                    tally.count_run();
                }
                if first_judged == Some(index) {
                    tally.count_first_try(row);
                }
            }
        }
    }

    /// A stuck card belongs wherever an attempt would that began when the card was added.
    fn count_stuck(&self, ancestry: &[&Dossier], tallies: &mut Tallies) {
        let card = ancestry[0];
        let stand_in = AttemptRow {
            executor: card.status.executor.to_string(),
            started: card.history[0].time,
            ..AttemptRow::default()
        };
        for group in self.groups_of(&stand_in, ancestry) {
            tallies.entry(group).or_default().count_stuck();
        }
    }

    /// Whether the card is one of the runs of this group.
    fn is_run(&self, group: &str, ancestry: &[&Dossier]) -> bool {
        let Some(flow) = &ancestry[0].fields.flow else {
            return false;
        };
        if self.by == Some(Grouping::Flow) {
            return flow == group;
        }
        if let Some(wanted) = &self.flow {
            return flow == wanted;
        }
        // A flow that is a step of another is a run only where the outer one is not counted.
        !(1..ancestry.len()).any(|level| self.counts_flow(group, &ancestry[level..]))
    }

    /// Whether the card runs a flow, and falls in this group.
    fn counts_flow(&self, group: &str, ancestry: &[&Dossier]) -> bool {
        let card = ancestry[0];
        let is_among = |cards: &BTreeSet<_>| cards.contains(&card.status.id);
        let has_label = |wanted: &str| labels(ancestry).any(|label| label == wanted);
        card.fields.flow.is_some()
            && self.cards.as_ref().is_none_or(is_among)
            && self.label.as_deref().is_none_or(has_label)
            && (self.by != Some(Grouping::Label) || has_label(group))
    }

    fn accepts(&self, row: &AttemptRow, ancestry: &[&Dossier]) -> bool {
        let is_by = |wanted| agent_of(row) == Some(wanted);
        let is_in_flow = |wanted| flows(ancestry).any(|flow| flow == wanted);
        let has_label = |wanted| labels(ancestry).any(|label| label == wanted);
        self.since.is_none_or(|since| row.started >= since)
            && self.until.is_none_or(|until| row.started < until)
            && self.agent.as_deref().is_none_or(is_by)
            && self.flow.as_ref().is_none_or(is_in_flow)
            && self.label.as_ref().is_none_or(has_label)
    }

    /// The names of the groups that an attempt counts in. It may have several flows or labels.
    fn groups_of(&self, row: &AttemptRow, ancestry: &[&Dossier]) -> Vec<String> {
        if !self.accepts(row, ancestry) {
            return Vec::new();
        }
        let Some(grouping) = self.by else {
            return vec!["all".to_owned()];
        };
        let brief = row.brief.as_ref();
        let group = match grouping {
            Grouping::Flow => return distinct(flows(ancestry)),
            Grouping::Label => return distinct(labels(ancestry)),
            Grouping::Agent => agent_of(row).map(str::to_owned),
            Grouping::Version => brief.map(version_name),
            Grouping::Run => ancestry
                .last()
                .map(|top| format!("{} {}", top.status.id, top.fields.title)),
            Grouping::Harness => brief.map(|brief| brief.harness.clone()),
            // Only an agent has a model.
            Grouping::Model if brief.is_none() => None,
            Grouping::Model => Some(row.model().unwrap_or("(not named)").to_owned()),
            Grouping::Day => Some(format_local(row.started, "%F")),
            Grouping::Month => Some(format_local(row.started, "%Y-%m")),
        };
        group.into_iter().collect()
    }
}

fn flows<'a>(ancestry: &'a [&Dossier]) -> impl Iterator<Item = &'a String> {
    ancestry.iter().flat_map(|card| &card.fields.flow)
}

fn labels<'a>(ancestry: &'a [&Dossier]) -> impl Iterator<Item = &'a String> {
    ancestry.iter().flat_map(|card| &card.fields.labels)
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let names: BTreeSet<_> = names.collect();
    names.into_iter().cloned().collect()
}

fn agent_of(row: &AttemptRow) -> Option<&str> {
    row.executor.strip_prefix("agent:")
}

/// An agent with no `version` is told apart by the hash of its file.
fn version_name(brief: &Brief) -> String {
    match &brief.version {
        Some(version) => format!("{} {version}", brief.agent),
        None => format!("{} #{:.8}", brief.agent, brief.profile),
    }
}

/// A stretch of a name that is all digits, or has none.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NamePart {
    number: u64,
    bytes: Vec<u8>,
}

/// A key by which version 10 comes after version 9.
fn natural_order(name: &str) -> Vec<NamePart> {
    let is_alike = |a: &u8, b: &u8| a.is_ascii_digit() == b.is_ascii_digit();
    let part = |bytes: &[u8]| NamePart {
        // What is not a number comes after every number.
        number: String::from_utf8_lossy(bytes).parse().unwrap_or(u64::MAX),
        bytes: bytes.to_vec(),
    };
    name.as_bytes().chunk_by(is_alike).map(part).collect()
}
