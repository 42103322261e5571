use uuid::Uuid;

use super::{Card, Output};
use crate::error::{Error, Result};
use crate::model::*;
use crate::state::Status;
use crate::store::Log;

/// Everything known about one card.
#[derive(Clone, Debug)]
pub struct Dossier {
    pub status: Status,
    pub uuid: Uuid,
    pub parent: Option<CardId>,
    pub fields: CardSpec,
    /// Oldest first, and never empty.
    pub history: Vec<Event>,
}

impl Dossier {
    pub(super) fn read(log: &Log, status: Status) -> Result<Self> {
        let history = log.history(status.last)?;
        let (
            Some(Event {
                change: Change::Created { parent, .. },
                time,
                ..
            }),
            Some(fields),
        ) = (history.first(), latest_fields(&history))
        else {
            return Err(Error::damaged(format_args!(
                "the history of card {} has no beginning",
                status.id
            )));
        };
        Ok(Self {
            uuid: log.uuid(status.id, *time),
            parent: *parent,
            fields: fields.clone(),
            status,
            history,
        })
    }

    pub fn changes(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.history.iter().map(|event| &event.change)
    }

    /// Its latest attempt. Before the first, the number is 0.
    pub fn attempt(&self) -> crate::model::Attempt {
        crate::model::Attempt {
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

    /// The claim of its latest attempt.
    pub fn claim(&self) -> Option<&Event> {
        self.history
            .iter()
            .rfind(|event| matches!(event.change, Change::Claimed { .. }))
    }

    /// Whom its latest attempt acts as.
    pub fn claimant(&self) -> Actor {
        self.claim()
            .map_or_else(Actor::engine, |claim| claim.actor.clone())
    }

    /// Whether a keeper watches its latest attempt, here or on a remote worker.
    pub fn is_under_keeper(&self) -> bool {
        self.claim().is_some_and(|claim| {
            matches!(
                claim.change,
                Change::Claimed { lease: None, .. }
                    | Change::Claimed {
                        worker: Some(_),
                        ..
                    }
            )
        })
    }

    /// The fields that its latest attempt was claimed with.
    pub fn claimed_fields(&self) -> &CardSpec {
        let claimed = self.claim().map_or(Seq::MAX, |claim| claim.seq);
        latest_fields(&self.history[..self.history.partition_point(|event| event.seq < claimed)])
            .unwrap_or(&self.fields)
    }

    /// The summary and the files of the result that stands, or that awaits review.
    pub fn result(&self) -> Option<(Option<&str>, &[FileRecord])> {
        self.changes().rev().find_map(|change| match change {
            Change::Completed {
                summary, outputs, ..
            }
            | Change::Submitted { summary, outputs } => {
                Some(Some((summary.as_deref(), &outputs[..])))
            }
            Change::Retried { .. } | Change::Failed { .. } | Change::Cancelled { .. } => Some(None),
            _ => None,
        })?
    }

    /// The attempt from whose start outputs count as fresh. A failure, rescue or retry starts over, so that a
    /// half-written leftover never counts; a wake, a question or a rejection does not. Nor does anything
    /// once it has children, whose work stands.
    pub fn baseline_attempt(&self) -> u32 {
        let (mut baseline, mut latest, mut delegated) = (1, 0, false);
        for event in &self.history {
            latest = event.attempt.unwrap_or(latest);
            match &event.change {
                Change::Waiting { .. } | Change::Retried { waits: true } => delegated = true,
                Change::Completed { .. } => delegated = false,
                Change::Failed { reason, .. } if reason.code == Code::Rejected => {}
                _ if delegated => {}
                Change::Failed { .. } | Change::Rescued { .. } | Change::Retried { .. } => {
                    baseline = latest + 1
                }
                _ => {}
            }
        }
        baseline
    }

    /// The last summary, and all the added outputs, of its attempts that went on to wait for children.
    pub fn said_while_delegating(&self) -> (Option<String>, Vec<String>) {
        let since_done = self
            .changes()
            .rev()
            .take_while(|change| !matches!(change, Change::Completed { .. }));
        since_done.fold((None, Vec::new()), |(said, named), change| match change {
            Change::Waiting {
                summary, outputs, ..
            } => (
                said.or_else(|| summary.clone()),
                [outputs.clone(), named].concat(),
            ),
            _ => (said, named),
        })
    }

    /// The children of which it has been told since an attempt of it last ended well.
    pub fn woken_for(&self) -> Vec<CardId> {
        let since = self
            .changes()
            .rev()
            .take_while(|change| !matches!(change, Change::Waiting { .. }));
        let mut ids: Vec<_> = since
            .flat_map(|change| {
                if let Change::Woken { children, .. } = change {
                    &children[..]
                } else {
                    &[]
                }
            })
            .copied()
            .collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// The skills that its latest attempt has loaded.
    pub fn loaded_skills(&self) -> impl Iterator<Item = &String> {
        let latest = self
            .changes()
            .rev()
            .take_while(|change| !matches!(change, Change::Claimed { .. }));
        latest.filter_map(|change| {
            if let Change::SkillLoaded { name, .. } = change {
                Some(name)
            } else {
                None
            }
        })
    }

    pub fn usage(&self) -> Option<Usage> {
        Self::total_usage(std::slice::from_ref(self))
    }

    pub fn total_usage(cards: &[Self]) -> Option<Usage> {
        fn add<T: std::ops::Add<Output = T>>(sum: Option<T>, more: Option<T>) -> Option<T> {
            sum.into_iter().chain(more).reduce(T::add)
        }
        let each = cards.iter().flat_map(Self::changes).filter_map(|change| {
            if let Change::Measured { usage, .. } = change {
                usage.as_deref().cloned()
            } else {
                None
            }
        });
        each.reduce(|sum, more| Usage {
            input_tokens: add(sum.input_tokens, more.input_tokens),
            output_tokens: add(sum.output_tokens, more.output_tokens),
            usd: add(sum.usd, more.usd),
            cost: ["unknown", "estimated"]
                .into_iter()
                .find(|basis| sum.cost == *basis || more.cost == *basis)
                .map_or(more.cost, str::to_owned),
            model: more.model.or(sum.model),
        })
    }

    /// Its own branch, and the latest commit on it.
    pub fn branch(&self) -> Option<(&str, &str)> {
        self.changes().rev().find_map(|change| match change {
            Change::Measured {
                branch: Some(branch),
                commit: Some(commit),
                ..
            } => Some((branch.as_str(), commit.as_str())),
            _ => None,
        })
    }

    pub fn card(self) -> Card {
        let brief = self.changes().rev().find_map(|change| {
            if let Change::Briefed { brief } = change {
                Some(Brief::clone(brief))
            } else {
                None
            }
        });
        let (usage, (branch, commit)) = (
            self.usage(),
            self.branch()
                .map(|(branch, commit)| (branch.to_owned(), commit.to_owned()))
                .unzip(),
        );
        let started = self.claim().map(|claim| claim.time);
        let latest_attempt = self
            .changes()
            .rev()
            .take_while(|change| !matches!(change, Change::Claimed { .. }));
        let milestone = latest_attempt.into_iter().find_map(|change| {
            if let Change::Milestone { text, .. } = change {
                Some(text.clone())
            } else {
                None
            }
        });
        let done = self.status.state == CardState::Done;
        let (summary, files) = self
            .result()
            .map(|(summary, files)| (summary.map(str::to_owned), files.to_vec()))
            .unwrap_or_default();
        let hold = self.changes().fold(self.fields.hold, |held, change| {
            matches!(change, Change::Held {}) || (held && !matches!(change, Change::Released {}))
        });
        let Self {
            status,
            uuid,
            parent,
            mut fields,
            history,
        } = self;
        let declared = std::mem::take(&mut fields.outputs)
            .into_iter()
            .map(Output::Declared);
        fields.hold = hold;
        fields.flow = fields.flow.or(status.flow);
        match status.executor {
            Executor::Queue(queue) => fields.queue = Some(queue),
            Executor::Agent(agent) => fields.agent = Some(agent),
            _ => {}
        }
        Card {
            id: status.id,
            uuid,
            state: status.state,
            priority: std::mem::take(&mut fields.priority),
            max_attempts: fields.max_attempts.take().unwrap_or(DEFAULT_MAX_ATTEMPTS),
            after: std::mem::take(&mut fields.after),
            inputs: std::mem::take(&mut fields.inputs),
            outputs: if done {
                files.into_iter().map(Output::Recorded).collect()
            } else {
                declared.collect()
            },
            labels: std::mem::take(&mut fields.labels),
            fields,
            parent,
            attempts: status.attempts,
            failures: status.failures,
            reason: status.reason,
            stuck: status.stuck,
            outdated: status.outdated,
            outcome: done.then_some(if status.skipped {
                Outcome::Skipped
            } else {
                Outcome::Completed
            }),
            summary,
            brief,
            usage,
            total_usage: None,
            branch,
            commit,
            started,
            milestone,
            created: history[0].time,
            updated: history[history.len() - 1].time,
        }
    }
}

fn latest_fields(history: &[Event]) -> Option<&CardSpec> {
    history.iter().rev().find_map(|event| match &event.change {
        Change::Created { fields, .. } | Change::Edited { fields } => Some(&**fields),
        _ => None,
    })
}
