//! A card's history, as one row for each attempt.
//!
//! A claim opens a row, and each later event of that attempt fills in a part of it. The events
//! between attempts say when the card became ready again, from which its wait is counted.

use std::fmt;

use relevo_core::internal::{Dossier, Executor, Intent, cause_group};
use relevo_core::{
    Actor, Brief, CardId, CardSpec, Change, Event, FileRecord, Json, Outcome, Reason, Seq, Time,
    Usage,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How an attempt ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Running,
    #[serde(rename = "completed")]
    Done,
    Skipped,
    /// Its result awaits review.
    Submitted,
    Failed,
    /// Its worker vanished, which spent an attempt.
    Rescued,
    /// It was taken back at no cost.
    Interrupted,
    Waiting,
    Blocked,
    HandedOff,
    Cancelled,
}

/// What is known of one attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AttemptRow {
    pub card: CardId,
    /// Its number, counting up from 1.
    pub attempt: u32,
    /// The card's title when the attempt began.
    pub title: String,
    /// The flow that the card belongs to.
    pub flow: Option<String>,
    /// The card at the top of its run, which is its own if it has no parent.
    #[serde(default)]
    pub run_id: CardId,
    /// The step of a flow that its card is, or is under.
    pub step: Option<String>,
    /// The labels of its card and of those above it.
    #[serde(default)]
    pub labels: Vec<String>,
    /// Who claimed it.
    pub actor: String,
    /// Like `command`, `agent:NAME` or `queue:NAME`.
    pub executor: String,
    pub outcome: Ending,
    /// Why it ended as it did, unless it went well.
    pub reason: Option<Reason>,
    /// The group of `relevo failures` that it is in, if it failed.
    pub cause: Option<String>,
    /// The attempt whose work it took over, if it did none of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused: Option<Reuse>,
    /// What its worker said about the result.
    pub summary: Option<String>,
    /// The value that it handed in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    /// If it reviewed another card, whether it approved.
    pub approved: Option<bool>,
    pub started: Time,
    pub ended: Option<Time>,
    /// How long it waited, from when the card could have started.
    pub wait_ms: u64,
    /// How long it ran, once it has ended.
    pub run_ms: Option<u64>,
    /// What its agent was given.
    pub brief: Option<Brief>,
    /// What its agent used.
    pub usage: Option<Usage>,
    /// The input files as they were when it began.
    pub inputs: Vec<FileRecord>,
    /// The output files that were there when it began.
    pub overwrote: Vec<FileRecord>,
    /// The files that it wrote.
    pub outputs: Vec<FileRecord>,
    /// Its first event, which is the claim.
    pub first_seq: Seq,
    /// Its latest event.
    pub last_seq: Seq,
}

/// Whose work an attempt took over, and what that had cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reuse {
    pub card: CardId,
    pub attempt: u32,
    pub saved_usd: Option<f64>,
    pub saved_ms: u64,
}

/// The attempts of a card, oldest first. `openings` are the times at which other cards stopped
/// holding this one up.
pub fn attempts_of(card: &Dossier, openings: &[Time]) -> Vec<AttemptRow> {
    let mut rows: Vec<AttemptRow> = Vec::new();
    let mut fields = &card.fields;
    let mut ready_since = Time::default();
    for event in &card.history {
        match &event.change {
            Change::Created { fields: new, .. } | Change::Edited { fields: new } => {
                fields = new;
                ready_since = new.at.unwrap_or(event.time).max(event.time);
            }
            Change::Claimed { .. } => {
                let earlier = openings.iter().copied().filter(|&time| time <= event.time);
                let could_start = earlier.fold(ready_since, Time::max);
                rows.push(AttemptRow::open(card, fields, event, could_start));
            }
            Change::Failed { retry_at, .. } => ready_since = retry_at.unwrap_or(event.time),
            Change::Rescued { .. }
            | Change::Unblocked {}
            | Change::Woken { .. }
            | Change::Retried { .. }
            | Change::HandedOff { .. } => ready_since = event.time,
            _ => {}
        }
        if let Some(row) = rows.last_mut()
            && event.attempt == Some(row.attempt)
        {
            row.record(event);
        }
    }
    rows
}

/// Who did the work of a claim, which is not always the executor that the fields name.
fn executor_of(claim: &Event, fields: &CardSpec) -> String {
    // A handoff or an escalation can give the card to another agent.
    if claim.actor.agent_name().is_some() {
        return claim.actor.to_string();
    }
    // The engine is verifying a parent whose own work was done outside.
    let has_no_lease = matches!(claim.change, Change::Claimed { lease: None, .. });
    if has_no_lease && claim.actor != Actor::engine() {
        return Executor::Command.to_string();
    }
    fields.executor().to_string()
}

impl AttemptRow {
    /// The model that answered, or else the one that was asked for.
    pub fn model(&self) -> Option<&str> {
        let answered = self.usage.as_ref().and_then(|usage| usage.model.as_deref());
        answered.or(self.brief.as_ref()?.model.as_deref())
    }

    fn open(card: &Dossier, fields: &CardSpec, claim: &Event, could_start: Time) -> Self {
        Self {
            card: card.status.id,
            attempt: claim.attempt.unwrap_or_default(),
            title: fields.title.clone(),
            flow: card.status.flow.clone(),
            actor: claim.actor.to_string(),
            executor: executor_of(claim, fields),
            started: claim.time,
            wait_ms: claim.time.since(could_start).millis(),
            first_seq: claim.seq,
            ..Self::default()
        }
    }

    fn record(&mut self, event: &Event) {
        self.last_seq = event.seq;
        match &event.change {
            Change::Started {
                inputs, existing, ..
            } => {
                self.inputs = inputs.clone();
                self.overwrote = existing.clone();
            }
            Change::HandedIn { result } => self.result = Some(result.clone()),
            Change::Reused {
                from_card,
                from_attempt,
                saved_usd,
                saved_ms,
            } => {
                self.reused = Some(Reuse {
                    card: *from_card,
                    attempt: *from_attempt,
                    saved_usd: *saved_usd,
                    saved_ms: *saved_ms,
                });
            }
            Change::Briefed { brief } => self.brief = Some(Brief::clone(brief)),
            Change::Measured {
                usage: Some(usage), ..
            } => self.usage = Some(Usage::clone(usage)),
            Change::Reported {
                intent: Some(Intent::Review { approved, .. }),
            } => self.approved = Some(*approved),
            Change::Completed {
                summary, outputs, ..
            }
            | Change::Submitted { summary, outputs } => {
                self.summary = summary.clone();
                self.outputs = outputs.clone();
            }
            _ => {}
        }
        if self.outcome.can_change()
            && let Some(ending) = Ending::of(&event.change)
        {
            self.outcome = ending;
            self.reason = event.change.reason().cloned();
            self.cause = self
                .reason
                .as_ref()
                .filter(|_| ending.passed() == Some(false))
                .map(cause_group);
            // The time spent waiting for a review or for children is not part of the run.
            let ended = *self.ended.get_or_insert(event.time);
            self.run_ms = Some(ended.since(self.started).millis());
        }
    }
}

impl Ending {
    /// Whether the work passed; `None` for an ending that says nothing about that.
    pub fn passed(self) -> Option<bool> {
        match self {
            Self::Done | Self::Skipped | Self::Submitted => Some(true),
            Self::Failed | Self::Rescued => Some(false),
            _ => None,
        }
    }

    /// A review, or the card's children, can still decide an attempt whose process has ended.
    fn can_change(self) -> bool {
        matches!(self, Self::Running | Self::Submitted | Self::Waiting)
    }

    fn of(change: &Change) -> Option<Self> {
        Some(match change {
            Change::Completed {
                outcome: Outcome::Skipped,
                ..
            } => Self::Skipped,
            Change::Completed { .. } => Self::Done,
            Change::Submitted { .. } => Self::Submitted,
            Change::Failed { .. } => Self::Failed,
            Change::Rescued { free: true, .. } => Self::Interrupted,
            Change::Rescued { .. } => Self::Rescued,
            Change::Waiting { .. } => Self::Waiting,
            Change::Blocked { .. } => Self::Blocked,
            Change::HandedOff { .. } => Self::HandedOff,
            Change::Cancelled { .. } => Self::Cancelled,
            _ => return None,
        })
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
