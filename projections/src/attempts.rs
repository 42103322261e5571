//! A card's history, as one row for each attempt.

use relevo_core::internal::{Dossier, Executor, Intent};
use relevo_core::{
    Actor, Brief, CardId, Change, Event, FileRecord, Outcome, Reason, Seq, Time, Usage,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AttemptRow {
    pub card: CardId,
    pub attempt: u32,
    pub title: String,
    pub flow: Option<String>,
    pub actor: String,
    /// Like `command`, `agent:NAME` or `queue:NAME`.
    pub executor: String,
    pub outcome: Ending,
    pub reason: Option<Reason>,
    pub summary: Option<String>,
    /// Of a review: whether it approved.
    pub approved: Option<bool>,
    pub started: Time,
    pub ended: Option<Time>,
    /// From when the card could have started.
    pub wait_ms: u64,
    pub run_ms: Option<u64>,
    pub brief: Option<Brief>,
    pub usage: Option<Usage>,
    pub inputs: Vec<FileRecord>,
    /// The output files that were there when it began.
    pub overwrote: Vec<FileRecord>,
    pub outputs: Vec<FileRecord>,
    pub first_seq: Seq,
    pub last_seq: Seq,
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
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

/// `openings` are the times at which other cards stopped holding this one up.
pub fn attempts_of(card: &Dossier, openings: &[Time]) -> Vec<AttemptRow> {
    let (mut rows, mut ready, mut fields) =
        (Vec::<AttemptRow>::new(), Time::default(), &card.fields);
    for event in &card.history {
        match &event.change {
            Change::Created { fields: new, .. } | Change::Edited { fields: new } => {
                (fields, ready) = (new, new.at.unwrap_or(event.time).max(event.time));
            }
            Change::Claimed { lease, .. } => {
                let ready = openings
                    .iter()
                    .copied()
                    .filter(|&time| time <= event.time)
                    .fold(ready, Time::max);
                let executor = match event.actor.agent_name() {
                    Some(_) => event.actor.to_string(),
                    // The engine verifying a parent.
                    None if lease.is_none() && event.actor != Actor::engine() => {
                        Executor::Command.to_string()
                    }
                    None => fields.executor().to_string(),
                };
                rows.push(AttemptRow {
                    card: card.status.id,
                    attempt: event.attempt.unwrap_or_default(),
                    title: fields.title.clone(),
                    flow: card.status.flow.clone(),
                    actor: event.actor.to_string(),
                    executor,
                    started: event.time,
                    wait_ms: event.time.since(ready).millis(),
                    first_seq: event.seq,
                    ..AttemptRow::default()
                });
            }
            Change::Failed { retry_at, .. } => ready = retry_at.unwrap_or(event.time),
            Change::Rescued { .. }
            | Change::Unblocked {}
            | Change::Woken { .. }
            | Change::Retried { .. }
            | Change::HandedOff { .. } => {
                ready = event.time;
            }
            _ => {}
        }
        if let Some(row) = rows
            .last_mut()
            .filter(|row| event.attempt == Some(row.attempt))
        {
            row.take(event);
        }
    }
    rows
}

impl AttemptRow {
    fn take(&mut self, event: &Event) {
        self.last_seq = event.seq;
        match &event.change {
            Change::Started { inputs, existing } => {
                (self.inputs, self.overwrote) = (inputs.clone(), existing.clone())
            }
            Change::Briefed { brief } => self.brief = Some(Brief::clone(brief)),
            Change::Measured { usage, .. } => self.usage = usage.as_deref().cloned(),
            Change::Reported {
                intent: Some(Intent::Review { approved, .. }),
            } => self.approved = Some(*approved),
            Change::Completed {
                summary, outputs, ..
            }
            | Change::Submitted { summary, outputs } => {
                (self.summary, self.outputs) = (summary.clone(), outputs.clone());
            }
            _ => {}
        }
        // A review, or its children, can still decide an attempt whose process has ended.
        let is_open = matches!(
            self.outcome,
            Ending::Running | Ending::Submitted | Ending::Waiting
        );
        if let Some(ending) = Ending::of(&event.change).filter(|_| is_open) {
            (self.outcome, self.reason) = (ending, event.change.reason().cloned());
            self.run_ms = Some(
                self.ended
                    .get_or_insert(event.time)
                    .since(self.started)
                    .millis(),
            );
        }
    }

    pub fn model(&self) -> Option<&str> {
        let answered = self.usage.as_ref().and_then(|usage| usage.model.as_deref());
        answered.or(self.brief.as_ref()?.model.as_deref())
    }
}
