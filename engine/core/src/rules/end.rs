//! The ways in which an attempt ends.

use super::Decision;
use super::validate::within_text_limit;
use crate::error::{Error, Result};
use crate::model::*;
use crate::state::{Ending, Flag};

const LONGEST_BACKOFF: Span = Span::from_secs(600);
const MOST_INTERRUPTIONS: u8 = 10;
const MOST_HANDOFFS: u8 = 10;

impl Decision<'_> {
    /// A process under a keeper only states its intent: the card closes once the process has ended.
    pub(super) fn report(&mut self, attempt: Attempt, intent: &Intent) -> Result<()> {
        self.require_current(attempt)?;
        let text = match intent {
            Intent::Complete { summary, .. } => summary.as_deref().unwrap_or_default(),
            Intent::Skip { text }
            | Intent::Fail { text }
            | Intent::Ask { text }
            | Intent::Handoff { text, .. }
            | Intent::Review { text, .. } => text,
        };
        within_text_limit("the text", text)?;
        if self.state.cards[attempt.card].extra().intent.as_deref() != Some(intent) {
            self.emit_in_attempt(
                attempt.card,
                Change::Reported {
                    intent: Some(intent.clone()),
                },
            );
        }
        Ok(())
    }

    pub(super) fn end(&mut self, attempt: Attempt, verdict: &Verdict) -> Result<()> {
        let id = attempt.card;
        if let Err(stale) = self.require_current(attempt) {
            return if self.repeats(attempt, verdict) {
                Ok(())
            } else {
                Err(stale)
            };
        }
        let record = &self.state.cards[id];
        match verdict {
            Verdict::Done {
                summary,
                outputs,
                verified,
            } if !record.has_children_to_wait_for() => {
                within_text_limit("the summary", summary.as_deref().unwrap_or_default())?;
                if record.has(Flag::Verifies) && !verified {
                    return Err(Error::refused(format!(
                        "card {id} has outputs or a check, which nothing has verified"
                    ))
                    .with_hint("end it with `relevo complete`, which verifies them"));
                }
                self.close(id, summary.clone(), outputs.clone());
            }
            Verdict::Done { summary, .. } | Verdict::Waits { summary, .. } => {
                within_text_limit("the summary", summary.as_deref().unwrap_or_default())?;
                let reason = Reason::new(
                    Code::Children,
                    format!("it has {} children", record.extra().children.len()),
                );
                let outputs = if let Verdict::Waits { outputs, .. } = verdict {
                    outputs.clone()
                } else {
                    Vec::new()
                };
                self.emit_in_attempt(
                    id,
                    Change::Waiting {
                        reason,
                        summary: summary.clone(),
                        outputs,
                    },
                );
            }
            // Work that was sent back cannot get past its reviewer by being called nothing.
            Verdict::Skipped(text)
                if record.extra().review.is_some()
                    && record
                        .extra()
                        .reason
                        .as_ref()
                        .is_some_and(|last| last.code == Code::Rejected) =>
            {
                self.close(id, Some(text.clone()), Vec::new());
            }
            Verdict::Skipped(text) => {
                within_text_limit("the text", text)?;
                self.complete(id, Outcome::Skipped, Some(text.clone()), Vec::new());
            }
            Verdict::Failed(reason) => {
                within_text_limit("the text", &reason.message)?;
                self.fail(id, reason.clone());
            }
            Verdict::HandedOff { agent, text } => self.hand_off(id, agent, text),
            Verdict::Reviewed {
                approved,
                text,
                files,
            } => self.give_verdict(id, *approved, text, files)?,
            Verdict::Lost(reason) => self.as_engine(|engine| engine.lose(id, reason.clone())),
            Verdict::Interrupted(reason) => self.as_engine(|engine| engine.interrupt(id, reason)),
            Verdict::Blocked(reason) => {
                within_text_limit("the text", &reason.message)?;
                self.drop_staged(id);
                self.emit_in_attempt(
                    id,
                    Change::Blocked {
                        reason: reason.clone(),
                    },
                );
            }
        }
        Ok(())
    }

    fn repeats(&self, attempt: Attempt, verdict: &Verdict) -> bool {
        let ending = match verdict {
            Verdict::Done { .. }
            | Verdict::Waits { .. }
            | Verdict::HandedOff { .. }
            | Verdict::Reviewed { .. } => Ending::Well,
            Verdict::Skipped(_) => Ending::Skipped,
            Verdict::Failed(_) => Ending::Failed,
            Verdict::Blocked(_) => Ending::Blocked,
            Verdict::Lost(_) | Verdict::Interrupted(_) => return false,
        };
        let record = self
            .state
            .find(None, &attempt.card.into())
            .map(|id| &self.state.cards[id]);
        record.is_some_and(|record| record.attempts == attempt.number && record.ending == ending)
    }

    /// The work is verified; only a review can still stand in the way.
    pub(super) fn close(&mut self, id: CardId, summary: Option<String>, outputs: Vec<FileRecord>) {
        match self.state.cards[id].extra().review.clone() {
            Some(reviewer) => self.submit(id, reviewer, summary, outputs),
            None => self.complete(id, Outcome::Completed, summary, outputs),
        }
    }

    fn hand_off(&mut self, id: CardId, agent: &str, text: &str) {
        if self.state.cards[id].extra().handoffs >= MOST_HANDOFFS {
            return self.fail(
                id,
                Reason::new(
                    Code::Limit,
                    format!("it has been handed off {MOST_HANDOFFS} times, which is the limit"),
                ),
            );
        }
        self.drop_staged(id);
        self.emit_in_attempt(
            id,
            Change::HandedOff {
                agent: agent.to_owned(),
                text: text.to_owned(),
            },
        );
    }

    pub(super) fn complete(
        &mut self,
        id: CardId,
        outcome: Outcome,
        summary: Option<String>,
        outputs: Vec<FileRecord>,
    ) {
        self.drop_staged(id);
        self.emit_in_attempt(
            id,
            Change::Completed {
                outcome,
                summary,
                outputs,
            },
        );
        if !self.state.children(id).is_empty() {
            let reason = Reason::new(
                Code::Cancelled,
                format!("card {id}, above it, closed without it"),
            );
            self.as_engine(|engine| engine.cancel_family(id, &reason));
        }
    }

    pub(super) fn fail(&mut self, id: CardId, reason: Reason) {
        self.drop_staged(id);
        let record = &self.state.cards[id];
        let retry_at = (record.failures + 1 < record.max_attempts).then(|| {
            let first = record.extra().backoff.unwrap_or(DEFAULT_BACKOFF);
            let doubled =
                Span::from_millis(first.millis().saturating_mul(1 << record.failures.min(40)));
            self.state.now.wall + doubled.min(LONGEST_BACKOFF.max(first))
        });
        self.emit_in_attempt(id, Change::Failed { reason, retry_at });
    }

    pub(super) fn lose(&mut self, id: CardId, reason: Reason) {
        self.drop_staged(id);
        let record = &self.state.cards[id];
        let last = (record.failures + 1 >= record.max_attempts).then(|| reason.clone());
        self.emit_in_attempt(
            id,
            Change::Rescued {
                reason,
                free: false,
            },
        );
        if let Some(reason) = last {
            self.emit_in_attempt(
                id,
                Change::Failed {
                    reason,
                    retry_at: None,
                },
            );
        }
    }

    fn interrupt(&mut self, id: CardId, reason: &Reason) {
        self.drop_staged(id);
        self.emit_in_attempt(
            id,
            Change::Rescued {
                reason: reason.clone(),
                free: true,
            },
        );
        if self.state.cards[id].extra().interruptions >= MOST_INTERRUPTIONS {
            let message = format!(
                "it was interrupted {MOST_INTERRUPTIONS} times in a row; the last time, {}",
                reason.message
            );
            let reason =
                Reason::new(Code::Interrupted, message).with_hint(format!("relevo release {id}"));
            self.emit(id, Change::Blocked { reason });
        }
    }

    /// Children count only if the attempt that added them ends well; the next attempt may add them again.
    pub(super) fn drop_staged(&mut self, id: CardId) {
        while let Some(&child) = self.state.cards[id].extra().staged.last() {
            let reason = Reason::new(
                Code::Cancelled,
                format!("the attempt of card {id} that added it did not hand it on"),
            );
            self.as_engine(|engine| {
                engine.emit(
                    child,
                    Change::Cancelled {
                        reason,
                        key_freed: true,
                    },
                )
            });
        }
    }

    pub(super) fn stopped(&mut self, attempt: Attempt) -> Result<()> {
        let record = &self.state.cards[self.state.resolve(&attempt.card.into())?];
        if record.has(Flag::Stopping) && record.attempts == attempt.number {
            self.as_engine(|engine| engine.emit_in_attempt(attempt.card, Change::Stopped {}));
        }
        Ok(())
    }
}
