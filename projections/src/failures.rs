//! The failed attempts of a period, grouped by what went wrong.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use relevo_core::internal::{Attempt, Dossier, Source, cause_group};
use relevo_core::{
    CardId, CardState, Change, Code, Event, Executor, Reason, Result, Seq, Span, Time,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An edit that is older than this when a group begins is not taken for its cause.
const EDITS_LOOKED_BACK: Span = Span::from_secs(8 * 86_400);
const MOST_EDITS_NAMED: usize = 3;

/// Failures whose reasons differ only in numbers, paths and times.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FailureGroup {
    /// Its name, which `--cause` takes.
    pub cause: String,
    /// How many attempts failed so.
    pub count: u64,
    /// The cards that are still failed for it.
    pub failed_cards: Vec<CardId>,
    /// When the period's first one failed.
    pub first: Time,
    pub last: Time,
    /// The latest one.
    pub example: Example,
    /// The latest edits before the first one, of definitions that its card depends on. Newest first.
    pub changed_before: Vec<Edit>,
    /// The command that runs the example again.
    pub replay: String,
    /// The command that retries the cards that are still failed, if there are any.
    pub retry: Option<String>,
}

/// One failed attempt.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Example {
    pub card: CardId,
    pub attempt: u32,
    pub title: String,
    pub reason: Reason,
}

/// A change to the settings, an agent, a flow or a skill.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    pub path: String,
    /// The event that has its diff.
    pub seq: Seq,
    pub time: Time,
    /// Of the text that it left.
    #[serde(skip)]
    hash: Option<String>,
}

/// One failure, as the log has it.
#[derive(Clone)]
struct Sighting {
    attempt: Attempt,
    time: Time,
    reason: Reason,
}

struct FailuresOfCause {
    first: Sighting,
    last: Sighting,
    attempts: BTreeSet<Attempt>,
}

/// The groups, the largest first.
pub fn failure_groups(
    source: &impl Source,
    since: Time,
    until: Option<Time>,
) -> Result<Vec<FailureGroup>> {
    let mut by_cause = BTreeMap::<String, FailuresOfCause>::new();
    let mut edits = Vec::new();
    for stretch in
        source.look(move |state| state.stretches_between(Some(since - EDITS_LOOKED_BACK), until))?
    {
        source.events().scan_stretch(stretch, |event| {
            let is_in_period = event.time >= since && until.is_none_or(|until| event.time < until);
            if let Change::DefinitionChanged {
                path, saved, hash, ..
            } = &event.change
            {
                edits.push(Edit {
                    path: path.clone(),
                    hash: hash.clone(),
                    seq: event.seq,
                    // An edit made while no engine ran may be noticed only after the failure that it caused.
                    time: (*saved).min(event.time),
                });
            } else if is_in_period && let Some(sighting) = Sighting::in_event(&event) {
                let group = by_cause.entry(cause_group(&sighting.reason));
                let group = group.or_insert_with(|| FailuresOfCause {
                    first: sighting.clone(),
                    last: sighting.clone(),
                    attempts: BTreeSet::new(),
                });
                group.attempts.insert(sighting.attempt);
                group.last = sighting;
            }
        })?;
    }

    let groups = by_cause
        .into_iter()
        .map(|(cause, sightings)| describe(source, cause, sightings, &edits));
    let mut groups = groups.collect::<Result<Vec<_>>>()?;
    groups.sort_by_key(|group| (Reverse(group.count), Reverse(group.last)));
    Ok(groups)
}

impl Sighting {
    fn in_event(event: &Event) -> Option<Self> {
        let (Change::Failed { reason, .. }
        | Change::Rescued {
            reason,
            free: false,
        }) = &event.change
        else {
            return None;
        };
        // The child's own failure says what went wrong.
        if reason.code == Code::ChildFailed {
            return None;
        }
        Some(Self {
            attempt: event.of_attempt()?,
            time: event.time,
            reason: reason.clone(),
        })
    }
}

fn describe(
    source: &impl Source,
    cause: String,
    sightings: FailuresOfCause,
    edits: &[Edit],
) -> Result<FailureGroup> {
    let FailuresOfCause {
        first,
        last,
        attempts,
    } = sightings;
    let count = attempts.len() as u64;
    let failed_cards: Vec<_> = source.look(move |state| {
        let still_stands = |attempt: &&Attempt| {
            let status = state.status(attempt.card);
            status.state == CardState::Failed && status.attempts == attempt.number
        };
        attempts
            .iter()
            .filter(still_stands)
            .map(|attempt| attempt.card)
            .collect()
    })?;

    let first_card = source.dossier(first.attempt.card.into())?;
    let just_before = edits
        .iter()
        .rev()
        .filter(|edit| edit.time <= first.time && edit.time + EDITS_LOOKED_BACK >= first.time);
    let changed_before = just_before
        .filter(|edit| bears_on(&edit.path, &first_card) || left_its_profile(edit, &first_card))
        .take(MOST_EDITS_NAMED)
        .cloned()
        .collect();

    let Attempt { card, number } = last.attempt;
    Ok(FailureGroup {
        count,
        first: first.time,
        last: last.time,
        example: Example {
            card,
            attempt: number,
            title: source.dossier(card.into())?.fields.title,
            reason: last.reason,
        },
        changed_before,
        replay: format!("relevo replay {card} --attempt {number} --current"),
        retry: (!failed_cards.is_empty()).then(|| format!("relevo retry --cause {cause}")),
        failed_cards,
        cause,
    })
}

/// This finds an agent whose `name` is not that of its file.
fn left_its_profile(edit: &Edit, card: &Dossier) -> bool {
    card.changes().any(|change| matches!(change, Change::Briefed { brief } if Some(&brief.profile) == edit.hash.as_ref()))
}

/// The settings bear on every card, and a skill on every agent's. The file of an agent or of a flow
/// bears only on its own.
fn bears_on(path: &str, card: &Dossier) -> bool {
    let name = path
        .rsplit('/')
        .next()
        .unwrap_or(path)
        .trim_end_matches(".md");
    let is_in = |folder: &str| path.split('/').any(|part| part == folder);
    if is_in("flows") {
        return card.status.flow.as_deref() == Some(name);
    }
    if is_in("agents") {
        return [&card.fields.agent, &card.fields.review]
            .iter()
            .any(|agent| agent.as_deref() == Some(name));
    }
    !is_in("skills") || matches!(card.status.executor, Executor::Agent(_))
}
