//! One card's status and history, and the questions that its history answers.
//!
//! The state keeps only what the rules need. Everything else about a card, such as its summary or
//! its cost, is found here by going through its events, usually from the newest back.

use std::mem::take;

use uuid::Uuid;

use super::card::{Card, Output};
use crate::error::{Error, Result};
use crate::model::{
    Actor, Attempt, Brief, CardId, CardSpec, CardState, Change, DEFAULT_MAX_ATTEMPTS, Event,
    Executor, FileRecord, Json, Outcome, Said, Seq, Usage,
};
use crate::state::Status;
use crate::store::Log;

/// Everything known about one card.
#[derive(Clone, Debug)]
pub struct Dossier {
    /// Where it stands.
    pub status: Status,
    /// Its identity outside this board.
    pub uuid: Uuid,
    /// The card that added it, even if that has since cut it loose.
    pub parent: Option<CardId>,
    /// Its fields as they were last edited.
    pub fields: CardSpec,
    /// Oldest first, and never empty.
    pub history: Vec<Event>,
}

impl Dossier {
    pub(super) fn read(log: &Log, status: Status) -> Result<Self> {
        let history = log.history(status.last)?;
        if let Some(first) = history.first()
            && let Change::Created { parent, .. } = first.change
            && let Some(fields) = latest_fields(&history)
        {
            return Ok(Self {
                uuid: log.uuid(status.id, first.time),
                parent,
                fields: fields.clone(),
                status,
                history,
            });
        }
        Err(Error::damaged(format_args!(
            "the history of card {} has no beginning",
            status.id
        )))
    }

    /// What has happened to it, oldest first.
    pub fn changes(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.history.iter().map(|event| &event.change)
    }

    /// Its latest attempt. Before the first, the number is 0.
    pub fn attempt(&self) -> Attempt {
        Attempt {
            card: self.status.id,
            number: self.status.attempts,
        }
    }

    /// What has happened in its latest attempt.
    pub fn changes_of_attempt(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.history
            .iter()
            .filter(|event| event.attempt == Some(self.status.attempts))
            .map(|event| &event.change)
    }

    /// Whether the log has what its latest attempt used.
    pub fn is_measured(&self) -> bool {
        self.changes_of_attempt()
            .any(|change| matches!(change, Change::Measured { .. }))
    }

    /// The claim of its latest attempt.
    pub fn claim(&self) -> Option<&Event> {
        self.history
            .iter()
            .rfind(|event| matches!(event.change, Change::Claimed { .. }))
    }

    /// Whom its latest attempt acts as.
    pub fn claimant(&self) -> Actor {
        match self.claim() {
            Some(claim) => claim.actor.clone(),
            None => Actor::engine(),
        }
    }

    /// Whether a keeper watches its latest attempt, here or on a remote worker.
    pub fn is_under_keeper(&self) -> bool {
        match self.claim().map(|claim| &claim.change) {
            // An attempt on this machine has no lease.
            Some(Change::Claimed { lease, worker, .. }) => lease.is_none() || worker.is_some(),
            _ => false,
        }
    }

    /// The fields that its latest attempt was claimed with.
    pub fn claimed_fields(&self) -> &CardSpec {
        let claimed = self.claim().map_or(Seq::MAX, |claim| claim.seq);
        let events_before = self.history.partition_point(|event| event.seq < claimed);
        latest_fields(&self.history[..events_before]).unwrap_or(&self.fields)
    }

    /// The summary and the files of the result that stands, or that awaits review.
    pub fn result(&self) -> Option<(Option<&str>, &[FileRecord])> {
        for change in self.changes().rev() {
            match change {
                Change::Completed {
                    summary, outputs, ..
                }
                | Change::Submitted { summary, outputs } => {
                    return Some((summary.as_deref(), outputs));
                }
                Change::Retried { .. } | Change::Failed { .. } | Change::Cancelled { .. } => break,
                _ => {}
            }
        }
        None
    }

    /// The value that was last handed in for its `result`, unless that work has failed since.
    pub fn value(&self) -> Option<&Json> {
        let starts_over = |change: &Change| match change {
            Change::Failed { reason, .. } => !reason.code.sends_back(),
            other => matches!(
                other,
                Change::Retried { waits: false } | Change::Cancelled { .. }
            ),
        };
        self.back_until(starts_over)
            .find_map(|change| match change {
                Change::HandedIn { result } => Some(result),
                _ => None,
            })
    }

    /// The attempt from whose start outputs count as fresh.
    ///
    /// A failure, a rescue or a retry starts over, so that a half-written leftover never counts. A
    /// wake, a question or a rejection does not. Nothing does while the card has children, because
    /// their work stands.
    pub fn baseline_attempt(&self) -> u32 {
        let mut baseline = 1;
        let mut latest_attempt = 0;
        let mut has_children = false;
        for event in &self.history {
            latest_attempt = event.attempt.unwrap_or(latest_attempt);
            match &event.change {
                Change::Waiting { .. } | Change::Retried { waits: true } => has_children = true,
                Change::Completed { .. } => has_children = false,
                Change::Failed { reason, .. } if reason.code.sends_back() => {}
                Change::Failed { .. } | Change::Rescued { .. } | Change::Retried { .. }
                    if !has_children =>
                {
                    baseline = latest_attempt + 1;
                }
                _ => {}
            }
        }
        baseline
    }

    /// The last summary, and all the added outputs, of its attempts that went on to wait for
    /// children since it was last done.
    pub fn said_while_delegating(&self) -> Said {
        let mut last_summary = None;
        let mut all_outputs = Vec::new();
        for change in self.back_until(|change| matches!(change, Change::Completed { .. })) {
            if let Change::Waiting {
                summary, outputs, ..
            } = change
            {
                last_summary = last_summary.or_else(|| summary.clone());
                all_outputs = [outputs.as_slice(), &all_outputs].concat();
            }
        }
        Said {
            summary: last_summary,
            outputs: all_outputs,
        }
    }

    /// The children of which it has been told since an attempt of it last ended well.
    pub fn woken_for(&self) -> Vec<CardId> {
        let mut ids = Vec::new();
        for change in self.back_until(|change| matches!(change, Change::Waiting { .. })) {
            if let Change::Woken { children, .. } = change {
                ids.extend_from_slice(children);
            }
        }
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// The skills that its latest attempt has loaded, newest first.
    pub fn loaded_skills(&self) -> impl Iterator<Item = &String> {
        self.back_until_claim().filter_map(|change| match change {
            Change::SkillLoaded { name, .. } => Some(name),
            _ => None,
        })
    }

    /// The numbers of its attempts that are kept as cases for evals.
    pub fn kept_attempts(&self) -> Vec<u32> {
        let mut kept = Vec::new();
        for event in &self.history {
            if let (Change::Kept { dropped }, Some(number)) = (&event.change, event.attempt) {
                kept.retain(|other| *other != number);
                kept.extend((!dropped).then_some(number));
            }
        }
        kept
    }

    /// What all its agent attempts used, if it had any.
    pub fn usage(&self) -> Option<Usage> {
        Self::total_usage(std::slice::from_ref(self))
    }

    /// What all the agent attempts of these cards used, if they had any.
    pub fn total_usage(cards: &[Self]) -> Option<Usage> {
        let changes = cards.iter().flat_map(Self::changes);
        let usages = changes.filter_map(|change| match change {
            Change::Measured { usage, .. } => usage.as_deref().cloned(),
            _ => None,
        });
        usages.reduce(Usage::plus)
    }

    /// The card as people and programs see it.
    pub fn card(mut self) -> Card {
        let branch = self.work().map(|work| work.branch.to_owned());
        let commit = self.work().map(|work| work.commit.to_owned());
        let standing_merge = self.merge().filter(|merge| !merge.is_reverted);
        let merged = standing_merge.map(|merge| merge.commit.to_owned());
        let mut fields = self.take_current_fields();
        let declared_outputs = take(&mut fields.outputs);
        let (summary, written) = self.result().unwrap_or_default();
        let outputs = if self.status.state == CardState::Done {
            written.iter().cloned().map(Output::Recorded).collect()
        } else {
            declared_outputs.into_iter().map(Output::Declared).collect()
        };
        Card {
            id: self.status.id,
            uuid: self.uuid,
            state: self.status.state,
            // These are moved out of `fields`, or the JSON would have them twice.
            priority: take(&mut fields.priority),
            max_attempts: fields.max_attempts.take().unwrap_or(DEFAULT_MAX_ATTEMPTS),
            after: take(&mut fields.after),
            inputs: take(&mut fields.inputs),
            labels: take(&mut fields.labels),
            result_schema: fields.result.take(),
            result: self.value().cloned(),
            outputs,
            fields,
            parent: self.parent,
            attempts: self.status.attempts,
            failures: self.status.failures,
            stuck: self.status.stuck,
            outdated: self.status.outdated,
            outcome: self.outcome(),
            summary: summary.map(str::to_owned),
            brief: self.latest_brief().cloned(),
            usage: self.usage(),
            total_usage: None,
            branch,
            commit,
            merged,
            started: self.claim().map(|claim| claim.time),
            milestone: self.latest_milestone().cloned(),
            created: self.history[0].time,
            updated: self.history[self.history.len() - 1].time,
            reason: self.status.reason,
        }
    }

    /// Moves its fields out, brought up to date with what events other than edits have changed.
    fn take_current_fields(&mut self) -> CardSpec {
        let mut fields = take(&mut self.fields);
        for change in self.changes() {
            match change {
                Change::Held {} => fields.hold = true,
                Change::Released {} => fields.hold = false,
                _ => {}
            }
        }
        if fields.flow.is_none() {
            fields.flow = self.status.flow.take();
        }
        match &mut self.status.executor {
            Executor::Queue(queue) => fields.queue = Some(take(queue)),
            Executor::Agent(agent) => fields.agent = Some(take(agent)),
            _ => {}
        }
        fields
    }

    fn outcome(&self) -> Option<Outcome> {
        match self.status.state {
            CardState::Done if self.status.skipped => Some(Outcome::Skipped),
            CardState::Done => Some(Outcome::Completed),
            _ => None,
        }
    }

    fn latest_brief(&self) -> Option<&Brief> {
        self.changes().rev().find_map(|change| match change {
            Change::Briefed { brief } => Some(&**brief),
            _ => None,
        })
    }

    fn latest_milestone(&self) -> Option<&String> {
        self.back_until_claim().find_map(|change| match change {
            Change::Milestone { text, .. } => Some(text),
            _ => None,
        })
    }

    /// Its changes from the newest back, up to but without the first at which to stop.
    fn back_until(&self, stops: impl Fn(&Change) -> bool) -> impl Iterator<Item = &Change> {
        self.changes()
            .rev()
            .take_while(move |change| !stops(change))
    }

    fn back_until_claim(&self) -> impl Iterator<Item = &Change> {
        self.back_until(|change| matches!(change, Change::Claimed { .. }))
    }
}

fn latest_fields(history: &[Event]) -> Option<&CardSpec> {
    history.iter().rev().find_map(|event| match &event.change {
        Change::Created { fields, .. } | Change::Edited { fields } => Some(&**fields),
        _ => None,
    })
}
