//! The ways in which an attempt ends.
//!
//! `end` turns a [`Verdict`] into events. Work that is done closes its card, unless the card has
//! children to wait for or needs a review. A failure spends an attempt and backs off, a lost worker
//! spends an attempt without backing off, and an interruption spends none.
//!
//! The children that an attempt added are *staged* until it ends. They start if the card goes on to
//! wait for them, and any other ending drops them.

use super::decision::Decision;
use super::review::Ruling;
use super::validate::within_text_limit;
use crate::error::{Error, Result};
use crate::model::{
    Attempt, CardId, CardState, Change, Code, DEFAULT_BACKOFF, FileRecord, Outcome, Reason, Span,
    Time, Verdict,
};
use crate::state::{Ending, Flag, Record};

/// A backoff stops doubling here, unless the card asks for a longer one from the start.
const LONGEST_BACKOFF: Span = Span::from_secs(600);
/// This many doublings take any backoff past the longest, and more could overflow the shift.
const MOST_DOUBLINGS: u16 = 40;
const MOST_INTERRUPTIONS: u8 = 10;
const MOST_HANDOFFS: u8 = 10;

impl Decision<'_> {
    pub(super) fn end(&mut self, attempt: Attempt, verdict: &Verdict) -> Result<()> {
        if let Err(refusal) = self.require_current(attempt) {
            // A worker that never got its answer sends the same report again.
            if self.has_ended_so(attempt, verdict) {
                return Ok(());
            }
            return Err(refusal);
        }
        let id = attempt.card;
        match verdict {
            Verdict::Done {
                summary,
                outputs,
                verified,
            } => {
                validate_summary(summary)?;
                let record = &self.state.cards[id];
                if record.has_children_to_wait_for() {
                    self.wait_for_children(id, summary.clone(), Vec::new());
                } else if record.has(Flag::Verifies) && !verified {
                    return Err(unverified(id));
                } else {
                    self.close(id, summary.clone(), outputs.clone());
                }
            }
            Verdict::Waits { summary, outputs } => {
                validate_summary(summary)?;
                self.wait_for_children(id, summary.clone(), outputs.clone());
            }
            Verdict::Skipped(text) => self.skip(id, text)?,
            Verdict::Failed(reason) => {
                within_text_limit("the text", &reason.message)?;
                self.fail(id, reason.clone());
            }
            Verdict::Blocked(reason) => {
                within_text_limit("the text", &reason.message)?;
                self.drop_staged(id);
                let mut reason = reason.clone();
                if reason.code == Code::Question {
                    let answer = format!(
                        "relevo answer {id} --attempt {} \"your answer\"",
                        attempt.number
                    );
                    reason.hint = Some(reason.hint.map_or(answer.clone(), |other_way| {
                        format!("{answer}, or {other_way}")
                    }));
                }
                self.emit_in_attempt(id, Change::Blocked { reason });
            }
            Verdict::HandedOff { agent, text } => self.hand_off(id, agent, text),
            Verdict::Merged(summary) => self.end_merge(id, summary),
            Verdict::SentBack(reason) => self.send_back(id, reason),
            Verdict::Reviewed {
                approved,
                text,
                files,
            } => {
                let ruling = if *approved {
                    Ruling::Approved
                } else {
                    Ruling::Rejected
                };
                self.end_review(id, ruling, text, files)?;
            }
            Verdict::Lost(reason) => self.as_engine(|engine| engine.lose(id, reason.clone())),
            Verdict::Interrupted(reason) => self.as_engine(|engine| engine.interrupt(id, reason)),
        }
        Ok(())
    }

    /// Whether this was the card's last attempt, and its worker ended it in the same way.
    fn has_ended_so(&self, attempt: Attempt, verdict: &Verdict) -> bool {
        if !self.state.has_card(attempt.card) {
            return false;
        }
        let record = &self.state.cards[attempt.card];
        record.attempts == attempt.number && ending_of(verdict) == Some(record.ending)
    }

    fn wait_for_children(&mut self, id: CardId, summary: Option<String>, outputs: Vec<String>) {
        let count = self.state.children(id).len();
        let reason = Reason::new(Code::Children, format!("it has {count} children"));
        self.emit_in_attempt(
            id,
            Change::Waiting {
                reason,
                summary,
                outputs,
            },
        );
    }

    fn skip(&mut self, id: CardId, text: &str) -> Result<()> {
        let record = &self.state.cards[id];
        let was_rejected = record
            .reason()
            .is_some_and(|last| last.code == Code::Rejected);
        // Work that was sent back cannot get past its reviewer by saying there is nothing to do.
        if was_rejected && record.extra().review.is_some() {
            self.close(id, Some(text.to_owned()), Vec::new());
            return Ok(());
        }
        within_text_limit("the text", text)?;
        self.complete(id, Outcome::Skipped, Some(text.to_owned()), Vec::new());
        Ok(())
    }

    /// Completes a card whose work is verified, or submits that work for a review or a merge.
    pub(super) fn close(&mut self, id: CardId, summary: Option<String>, outputs: Vec<FileRecord>) {
        let extra = self.state.cards[id].extra();
        match (extra.review.clone(), extra.merge.clone()) {
            (Some(reviewer), _) => self.submit(id, reviewer, summary, outputs),
            (None, Some(branch)) => {
                self.emit_in_attempt(id, Change::Submitted { summary, outputs });
                self.queue_for_merge(id, branch);
            }
            (None, None) => self.complete(id, Outcome::Completed, summary, outputs),
        }
    }

    /// Makes the card done, and cancels whatever is still open under it.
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
            let message = format!("card {id}, above it, closed without it");
            let reason = Reason::new(Code::Cancelled, message);
            self.as_engine(|engine| engine.cancel_family(id, &reason));
        }
    }

    fn hand_off(&mut self, id: CardId, agent: &str, text: &str) {
        if self.state.cards[id].extra().handoffs >= MOST_HANDOFFS {
            let message =
                format!("it has been handed off {MOST_HANDOFFS} times, which is the limit");
            self.fail(id, Reason::new(Code::Limit, message));
            return;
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

    /// Spends an attempt. The card is tried again after its backoff, if it has any attempts left.
    pub(super) fn fail(&mut self, id: CardId, reason: Reason) {
        self.drop_staged(id);
        let record = &self.state.cards[id];
        let retry_at = if record.is_on_last_attempt() {
            None
        } else {
            Some(self.state.now.wall + next_backoff(record))
        };
        self.emit_in_attempt(id, Change::Failed { reason, retry_at });
    }

    /// Spends the attempt of a worker that has vanished. The next one can start at once.
    pub(super) fn lose(&mut self, id: CardId, reason: Reason) {
        self.drop_staged(id);
        if self.state.cards[id].is_on_last_attempt() {
            self.emit_in_attempt(
                id,
                Change::Rescued {
                    reason: reason.clone(),
                    free: false,
                },
            );
            self.emit_in_attempt(
                id,
                Change::Failed {
                    reason,
                    retry_at: None,
                },
            );
        } else {
            self.emit_in_attempt(
                id,
                Change::Rescued {
                    reason,
                    free: false,
                },
            );
        }
    }

    /// Ends an attempt at no cost to its card. A card that is interrupted every time would never
    /// end, so after too many in a row it is blocked for a person to look at.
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
            let hint = format!("relevo release {id}");
            let reason = Reason::new(Code::Interrupted, message).with_hint(hint);
            self.emit(id, Change::Blocked { reason });
        }
    }

    /// Ends an outside worker's attempt at no cost to its card.
    pub(super) fn hand_back(
        &mut self,
        attempt: Attempt,
        text: &str,
        until: Option<Time>,
    ) -> Result<()> {
        self.require_current(attempt)?;
        within_text_limit("the text", text)?;
        let id = attempt.card;
        if self.state.has_keeper(id) {
            return Err(
                Error::refused("only an outside worker can hand its card back")
                    .with_hint("end with `fail` or `ask`"),
            );
        }
        self.drop_staged(id);
        self.emit_in_attempt(
            id,
            Change::Rescued {
                reason: Reason::new(Code::HandedBack, text),
                free: true,
            },
        );
        if let Some(until) = until {
            self.emit(id, Change::Postponed { until });
        }
        Ok(())
    }

    /// Records that the card's deadline has passed, unless it has ended or been edited meanwhile.
    pub(super) fn overdue(&mut self, id: CardId, fails: bool) {
        let deadline = self.state.cards[id].extra().deadline;
        let Some(deadline) = deadline.filter(|deadline| {
            *deadline <= self.state.now.wall && self.state.root.deadlines.contains(&(*deadline, id))
        }) else {
            return;
        };
        self.emit(id, Change::Overdue { fails });
        if !fails {
            return;
        }
        self.drop_staged(id);
        let passed = Reason::new(
            Code::Cancelled,
            format!("card {id}, above it, passed its deadline"),
        );
        for child in self.state.children(id).to_vec() {
            self.cancel_family(child, &passed);
        }
        let reason = Reason::new(
            Code::Deadline,
            format!("it had not ended by its deadline, {deadline}"),
        );
        let failed = Change::Failed {
            reason,
            retry_at: None,
        };
        if self.state.state_of(id) == CardState::Running {
            self.emit_in_attempt(id, failed);
        } else {
            self.emit(id, failed);
        }
    }

    /// Cancels the children that the card's attempt added. Their keys are freed, so that the next
    /// attempt can add them again.
    pub(super) fn drop_staged(&mut self, id: CardId) {
        // Applying the cancellation takes the child off this list.
        while let Some(&child) = self.state.cards[id].extra().staged.last() {
            let message = format!("the attempt of card {id} that added it did not hand it on");
            let cancelled = Change::Cancelled {
                reason: Reason::new(Code::Cancelled, message),
                key_freed: true,
            };
            self.as_engine(|engine| engine.emit(child, cancelled));
        }
    }
}

/// How a worker that gave this verdict ended its attempt. Some verdicts are not a worker's.
fn ending_of(verdict: &Verdict) -> Option<Ending> {
    match verdict {
        Verdict::Done { .. }
        | Verdict::Waits { .. }
        | Verdict::HandedOff { .. }
        | Verdict::Merged(_)
        | Verdict::SentBack(_)
        | Verdict::Reviewed { .. } => Some(Ending::Well),
        Verdict::Skipped(_) => Some(Ending::Skipped),
        Verdict::Failed(_) => Some(Ending::Failed),
        Verdict::Blocked(_) => Some(Ending::Blocked),
        Verdict::Lost(_) | Verdict::Interrupted(_) => None,
    }
}

/// The wait after the failure that is about to be recorded. It doubles with each earlier failure.
fn next_backoff(record: &Record) -> Span {
    let first = record.extra().backoff.unwrap_or(DEFAULT_BACKOFF);
    let factor = 1 << record.failures.min(MOST_DOUBLINGS);
    let doubled = Span::from_millis(first.millis().saturating_mul(factor));
    doubled.min(LONGEST_BACKOFF.max(first))
}

fn validate_summary(summary: &Option<String>) -> Result<()> {
    within_text_limit("the summary", summary.as_deref().unwrap_or_default())
}

fn unverified(id: CardId) -> Error {
    let message = format!("card {id} has outputs or a check, which nothing has verified");
    Error::refused(message).with_hint("end it with `relevo complete`, which verifies them")
}
