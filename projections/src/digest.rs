//! What a period came to, for someone who was away: what ran, what it made, changed and cost, and what
//! needs them now.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use relevo_core::internal::{Dossier, Source, State};
use relevo_core::{CardId, CardState, Change, Code, Event, Result, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::local_time::format_local;

/// Each list names this many, so that the whole fits a screen.
const MOST_NAMED: usize = 5;
const LONGEST_LINE: usize = 110;

/// A period on one screen.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Digest {
    pub since: Time,
    /// By flow, those with failures first. The cards that belong to no flow come under no name.
    pub ran: Vec<Runs>,
    /// The outputs of the cards that were done.
    pub made: Sample<String>,
    /// How many files the record of changes has as added, changed, moved and deleted.
    pub changed: FileCounts,
    /// The cost, as far as it is known.
    pub usd: f64,
    /// The agents' attempts that `usd` leaves out.
    pub unknown_cost: u64,
    /// The cards that are blocked now, and the failures that nobody has dismissed.
    pub needs_you: Sample<Mention>,
    /// The open alerts that are about something else than those cards.
    pub alerts: Sample<String>,
    /// The cards that were done only after a retry, or on a fallback harness.
    pub shaky: Sample<Mention>,
}

/// The runs of one flow in which something happened.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Runs {
    pub flow: Option<String>,
    pub done: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub open: u64,
    /// Firings that started no run.
    pub skipped: u64,
}

/// A few of something, and how many there are.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Sample<T> {
    pub total: u64,
    pub first: Vec<T>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct FileCounts {
    pub added: u64,
    pub changed: u64,
    pub moved: u64,
    pub deleted: u64,
}

/// A card, with what there is to say of it.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Mention {
    pub card: CardId,
    pub title: String,
    pub says: String,
}

/// What the scan of the period's events notes.
#[derive(Default)]
struct Notes {
    active: BTreeSet<CardId>,
    completed: BTreeSet<CardId>,
    on_fallback: BTreeSet<CardId>,
    made: BTreeSet<String>,
    by_flow: BTreeMap<Option<String>, Runs>,
}

impl Digest {
    /// From `since` until now.
    pub fn of(source: &impl Source, since: Time) -> Result<Self> {
        let mut digest = Self {
            since,
            ..Self::default()
        };
        let mut notes = Notes::default();
        for stretch in source.look(move |state| state.stretches_between(Some(since), None))? {
            source.events().scan_stretch(stretch, |event| {
                if event.time >= since {
                    digest.take_in(event, &mut notes);
                }
            })?;
        }
        digest.ran = count_runs(source, &notes.active, notes.by_flow)?;
        digest.made = Sample::of(notes.made);
        digest.shaky = shaky(source, &notes.completed, &notes.on_fallback)?;
        digest.needs_you = needing_a_person(source)?;
        digest.alerts = Sample::of(source.look(other_alerts)?);
        Ok(digest)
    }

    fn take_in(&mut self, event: Event, notes: &mut Notes) {
        match event.change {
            Change::Claimed { .. } | Change::Failed { .. } => notes.active.extend(event.card),
            Change::Completed { outputs, .. } => {
                notes.active.extend(event.card);
                notes.completed.extend(event.card);
                notes.made.extend(outputs.into_iter().map(|file| file.path));
            }
            Change::Briefed { brief } if brief.fallback => notes.on_fallback.extend(event.card),
            Change::Measured {
                usage: Some(usage), ..
            }
            | Change::Probed {
                usage: Some(usage), ..
            } => {
                self.usd += usage.usd.unwrap_or_default();
                self.unknown_cost += u64::from(usage.usd.is_none() && event.card.is_some());
            }
            Change::Evaluated { usd, .. } => self.usd += usd.unwrap_or_default(),
            Change::FilesChanged { changes } => {
                self.changed.added += u64::from(changes.added);
                self.changed.changed += u64::from(changes.changed);
                self.changed.moved += u64::from(changes.moved);
                self.changed.deleted += u64::from(changes.deleted);
            }
            Change::ScheduleSkipped { flow, .. } => {
                notes.by_flow.entry(Some(flow)).or_default().skipped += 1
            }
            _ => {}
        }
    }
}

/// Looks at the cards a batch at a time, since a look holds up the writer.
fn look_at_each<T: Send + 'static>(
    source: &impl Source,
    cards: &BTreeSet<CardId>,
    look: fn(&State, CardId) -> Option<T>,
) -> Result<Vec<T>> {
    let mut seen = Vec::new();
    for batch in Vec::from_iter(cards.iter().copied()).chunks(1000) {
        let batch = batch.to_vec();
        seen.extend(source.look(move |state| {
            batch
                .iter()
                .filter_map(|card| look(state, *card))
                .collect::<Vec<_>>()
        })?);
    }
    Ok(seen)
}

fn count_runs(
    source: &impl Source,
    active: &BTreeSet<CardId>,
    mut by_flow: BTreeMap<Option<String>, Runs>,
) -> Result<Vec<Runs>> {
    let tops = look_at_each(source, active, |state, card| Some(state.top(card)))?;
    let standings = look_at_each(source, &tops.into_iter().collect(), |state, run| {
        Some((state.flow_of(run).map(str::to_owned), state.state_of(run)))
    })?;
    for (flow, state) in standings {
        let runs = by_flow.entry(flow).or_default();
        match state {
            CardState::Done => runs.done += 1,
            CardState::Failed => runs.failed += 1,
            CardState::Cancelled => runs.cancelled += 1,
            _ => runs.open += 1,
        }
    }
    let mut ran: Vec<_> = by_flow
        .into_iter()
        .map(|(flow, runs)| Runs { flow, ..runs })
        .collect();
    ran.sort_by_key(|runs| (runs.failed + runs.skipped == 0, runs.flow.is_none()));
    Ok(ran)
}

fn shaky(
    source: &impl Source,
    completed: &BTreeSet<CardId>,
    on_fallback: &BTreeSet<CardId>,
) -> Result<Sample<Mention>> {
    let retried = look_at_each(source, completed, |state, card| {
        (state.status(card).attempts > 1).then_some(card)
    })?;
    let mut mentions = Vec::new();
    for card in retried
        .into_iter()
        .chain(on_fallback & completed)
        .collect::<BTreeSet<_>>()
    {
        let card = source.dossier(card.into())?;
        let failure = card.changes().rev().find_map(|change| match change {
            Change::Failed { reason, .. }
            | Change::Rescued {
                reason,
                free: false,
            } => Some(format!("after {reason}")),
            _ => None,
        });
        let fallback = card.changes().rev().find_map(|change| match change {
            Change::Briefed { brief } if brief.fallback => {
                Some(format!("on the fallback {}", brief.harness))
            }
            _ => None,
        });
        mentions.extend(failure.or(fallback).map(|says| Mention::of(&card, says)));
    }
    Ok(Sample::of(mentions))
}

fn needing_a_person(source: &impl Source) -> Result<Sample<Mention>> {
    let (total, mut cards) = source.look(|state| {
        let causes = state
            .blockages()
            .map(|(_, causes)| causes)
            .chain(state.unseen_failures().map(|(_, causes)| causes));
        (
            causes
                .flat_map(|causes| causes.iter())
                .map(|cause| cause.count)
                .sum(),
            state.needing_attention(MOST_NAMED),
        )
    })?;
    cards.truncate(MOST_NAMED);
    let mention = |card: &Dossier| {
        Mention::of(
            card,
            card.status.reason.clone().unwrap_or_default().to_string(),
        )
    };
    Ok(Sample {
        total,
        first: source.dossiers_of(cards)?.iter().map(mention).collect(),
    })
}

fn other_alerts(state: &State) -> Vec<String> {
    let others = state.conditions().filter(|alert| {
        alert.reason.code != Code::CardFailed && !alert.key.starts_with("blocked:")
    });
    others.map(|alert| alert.reason.message.clone()).collect()
}

impl<T> Sample<T> {
    fn of(all: impl IntoIterator<Item = T>) -> Self {
        let mut first = Vec::from_iter(all);
        let total = first.len() as u64;
        first.truncate(MOST_NAMED);
        Self { total, first }
    }
}

impl<T: fmt::Display> Sample<T> {
    /// Writes nothing if there are none.
    fn write(&self, f: &mut fmt::Formatter<'_>, heading: &str) -> fmt::Result {
        if self.total == 0 {
            return Ok(());
        }
        write!(f, "\n{heading} ({}):", self.total)?;
        for item in &self.first {
            let line = item
                .to_string()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ");
            let shown = &line[..line.floor_char_boundary(LONGEST_LINE)];
            write!(
                f,
                "\n  {shown}{}",
                if shown.len() < line.len() { "…" } else { "" }
            )?;
        }
        match self.total.saturating_sub(self.first.len() as u64) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}

impl Mention {
    fn of(card: &Dossier, says: String) -> Self {
        Self {
            card: card.status.id,
            title: card.fields.title.clone(),
            says,
        }
    }
}

impl fmt::Display for Mention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = without_its_middle(&self.title);
        write!(f, "card {} ({title}): {}", self.card, self.says)
    }
}

/// Shortens a long title. Its end is kept, since that often names a file.
fn without_its_middle(title: &str) -> String {
    const KEPT_AT_EACH_END: usize = 20;
    let characters: Vec<_> = title.chars().collect();
    if characters.len() <= 2 * KEPT_AT_EACH_END {
        return title.to_owned();
    }
    let start = String::from_iter(&characters[..KEPT_AT_EACH_END]);
    let end = String::from_iter(&characters[characters.len() - KEPT_AT_EACH_END..]);
    format!("{start}…{end}")
}

impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.done, "done"),
            (self.failed, "failed"),
            (self.cancelled, "cancelled"),
            (self.open, "open"),
            (self.skipped, "not started"),
        ];
        write!(
            f,
            "{}: {}",
            self.flow.as_deref().unwrap_or("single cards"),
            those_above_zero(&counts)
        )
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Since {}", format_local(self.since, "%a %F %H:%M"))?;
        self.needs_you.write(f, "Needs you")?;
        self.alerts.write(f, "Alerts")?;
        if self.needs_you.total + self.alerts.total == 0 {
            f.write_str("\nNothing needs you.")?;
        }
        if self.ran.is_empty() {
            f.write_str("\nNothing ran.")?;
        }
        Sample::of(&self.ran).write(f, "Ran")?;
        self.made.write(f, "Made")?;
        self.shaky
            .write(f, "Done only after a retry or on a fallback")?;
        let FileCounts {
            added,
            changed,
            moved,
            deleted,
        } = self.changed;
        if added + changed + moved + deleted > 0 {
            write!(
                f,
                "\nFiles: {}",
                those_above_zero(&[
                    (added, "added"),
                    (changed, "changed"),
                    (moved, "moved"),
                    (deleted, "deleted")
                ])
            )?;
        }
        write!(f, "\nCost: ${:.2}", self.usd)?;
        if self.unknown_cost > 0 {
            write!(f, "; attempts of unknown cost: {}", self.unknown_cost)?;
        }
        Ok(())
    }
}

fn those_above_zero(counts: &[(u64, &str)]) -> String {
    let parts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    parts.join(", ")
}
