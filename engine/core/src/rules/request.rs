//! The way into the rules: it sends each command to the module that decides it.
//!
//! A request that carries an id and changes something leaves a receipt in the same commit. If the
//! request comes again, it gets the answer on that receipt and is not decided a second time.

use super::decision::Decision;
use crate::error::Result;
use crate::model::{Answer, CardId, Change, Command, Request, Time, Verdict};
use crate::state::State;

impl Decision<'_> {
    /// Decides one request, and whatever follows from it. An error means that nothing changed.
    pub fn request(&mut self, request: &Request) -> Result<Answer> {
        let receipt = request
            .id
            .as_ref()
            .map(|id| State::receipt_name(&request.actor, id));
        if let Some(receipt) = &receipt
            && let Some(answer) = self.state.index.receipt(receipt)
        {
            return Ok(answer);
        }
        // The requests of a batch mostly have one actor, and comparing costs less than cloning.
        if self.actor != request.actor {
            self.actor = request.actor.clone();
        }
        let seq_before = self.state.seq();
        let answer = self.decide(&request.command)?;
        self.settle();
        if let Some(receipt) = receipt
            && self.state.seq() > seq_before
        {
            let stored = answer.packed();
            self.frames.push_receipt(&receipt, &stored);
            self.state.index.set_receipt(&receipt, &stored);
        }
        Ok(answer)
    }

    /// Records that the wall clock was corrected, if it was. `previous` is its reading before the
    /// present one.
    pub fn notice_clock(&mut self, previous: Time) {
        let now = self.state.now.wall;
        if let Some(from) = self.state.clock_corrected_from(previous, now) {
            self.emit_on_board(Change::ClockCorrected { from });
        }
    }

    fn decide(&mut self, command: &Command) -> Result<Answer> {
        match command {
            Command::Add { cards, parent } => {
                let count_before = self.state.card_count();
                let ids = self.add(cards, *parent)?;
                Ok(Answer::Added(ids, self.state.card_count() - count_before))
            }
            Command::Claim {
                queue,
                tags,
                flows,
                count,
                lease,
            } => {
                let grants = self.claim(queue, tags, flows, *count, *lease)?;
                Ok(Answer::Granted(grants))
            }
            Command::Offer {
                executors,
                taker,
                within,
                count,
            } => {
                let ids = self.offer(executors, taker, *within, *count);
                Ok(Answer::Cards(ids))
            }
            Command::Take {
                card,
                seen,
                assignee,
            } => {
                let grant = self.take(*card, *seen, assignee.as_ref())?;
                Ok(Answer::Granted(vec![grant]))
            }
            Command::Block { card, seen, reason } => {
                self.block(*card, *seen, reason)?;
                Ok(self.settled_state(*card))
            }
            Command::Unblock { card, seen } => {
                self.require_unchanged(*card, *seen)?;
                self.unblock_if_missing(*card);
                Ok(self.settled_state(*card))
            }
            Command::Heartbeat(attempt) => {
                self.heartbeat(*attempt)?;
                Ok(self.settled_state(attempt.card))
            }
            Command::Record(attempt, change) => {
                self.record(*attempt, change)?;
                Ok(self.settled_state(attempt.card))
            }
            Command::Remember(attempt, change) => {
                self.remember(*attempt, change)?;
                Ok(Answer::Nothing)
            }
            Command::Report(attempt, intent) => {
                self.report(*attempt, intent)?;
                Ok(self.settled_state(attempt.card))
            }
            Command::End(attempt, verdict) => {
                self.end(*attempt, verdict)?;
                Ok(self.settled_state(attempt.card))
            }
            Command::CompleteIfPlain(attempt, summary) => {
                if !self.state.closes_on_its_word(*attempt) {
                    return Ok(Answer::Nothing);
                }
                let verdict = Verdict::Done {
                    summary: summary.clone(),
                    outputs: Vec::new(),
                    verified: false,
                };
                self.end(*attempt, &verdict)?;
                Ok(self.settled_state(attempt.card))
            }
            Command::HandBack {
                attempt,
                text,
                until,
            } => {
                self.hand_back(*attempt, text, *until)?;
                Ok(self.settled_state(attempt.card))
            }
            Command::Overdue { card, fails } => {
                self.overdue(*card, *fails);
                Ok(Answer::Nothing)
            }
            Command::Stopped(attempt) => {
                self.stopped(*attempt)?;
                Ok(self.settled_state(attempt.card))
            }
            Command::Reply(attempt, steer) => {
                self.require_latest(*attempt)?;
                self.steer(attempt.card, steer)?;
                Ok(self.settled_state(attempt.card))
            }
            Command::Steer(card, steer) => {
                self.steer(*card, steer)?;
                Ok(self.settled_state(*card))
            }
            Command::Pause { flow, paused: true } => {
                self.pause(flow);
                Ok(Answer::Nothing)
            }
            Command::Pause {
                flow,
                paused: false,
            } => {
                self.resume(flow);
                Ok(Answer::Nothing)
            }
            Command::Announce(change) => {
                self.announce(change)?;
                Ok(Answer::Nothing)
            }
            Command::Undo(undone, affected) => {
                self.undo(undone, affected)?;
                Ok(Answer::Nothing)
            }
            Command::Trigger(change, cards) => self.trigger(change, cards.as_ref()),
        }
    }

    /// The state that the card is in once everything that follows from the command has happened.
    fn settled_state(&mut self, card: CardId) -> Answer {
        self.settle();
        Answer::Now(self.state.state_of(card))
    }
}
