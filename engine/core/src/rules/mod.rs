//! The rules: no I/O and no clock.
//!
//! Deciding turns a command into events, and applies each as it goes, so that the next decision sees it. A command is
//! checked in full before its first event, so a refusal changes nothing. Replaying the log runs `apply` alone.

mod add;
mod announce;
mod apply;
mod claim;
mod end;
mod judge;
mod judge_agent;
mod retry;
mod review;
mod settle;
mod steer;
mod trigger;
mod validate;

pub use judge::judge;
pub use judge_agent::{died_at_start, outage};
pub use validate::validate;

use crate::error::{Error, Result};
use crate::model::{
    Actor, Answer, Attempt, CardId, CardSpec, CardState, Change, Command, Creation, Event, Header,
    Request, Time, Verdict,
};
use crate::state::State;
use crate::store::FrameBuilder;

/// The caps on agents, which the settings can adjust.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Policy {
    pub max_children: usize,
    pub max_wakes: u32,
    pub max_depth: usize,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            max_children: 100,
            max_wakes: 200,
            max_depth: 3,
        }
    }
}

pub struct Decision<'a> {
    pub state: &'a mut State,
    pub frames: &'a mut FrameBuilder,
    pub policy: Policy,
    pub actor: Actor,
}

impl Decision<'_> {
    pub fn request(&mut self, request: &Request) -> Result<Answer> {
        let receipt = request
            .id
            .as_ref()
            .map(|id| State::receipt_name(&request.actor, id));
        if let Some(answer) = receipt
            .as_ref()
            .and_then(|receipt| self.state.index.receipt(receipt))
        {
            return Ok(answer);
        }
        if self.actor != request.actor {
            self.actor = request.actor.clone();
        }
        let before = self.state.seq();
        let answer = self.decide(&request.command)?;
        self.settle();
        if let Some(receipt) = receipt.filter(|_| self.state.seq() > before) {
            self.frames.push_receipt(&receipt, &answer);
            self.state.index.set_receipt(&receipt, &answer);
        }
        Ok(answer)
    }

    /// Records that the wall clock was corrected, if it was. `previous` is its reading before this one.
    pub fn notice_clock(&mut self, previous: Time) {
        if let Some(from) = self
            .state
            .clock_corrected_from(previous, self.state.now.wall)
        {
            self.write(None, None, Change::ClockCorrected { from });
        }
    }

    fn decide(&mut self, command: &Command) -> Result<Answer> {
        match command {
            Command::Add { cards, parent } => {
                let before = self.state.card_count();
                self.add(&cards.0, *parent)
                    .map(|ids| Answer::Added(ids, self.state.card_count() - before))
            }
            Command::Claim {
                queue,
                tags,
                count,
                lease,
            } => self.claim(queue, tags, *count, *lease).map(Answer::Granted),
            Command::Offer {
                executors,
                taker,
                within,
                count,
            } => Ok(Answer::Cards(self.offer(executors, taker, *within, *count))),
            Command::Take {
                card,
                seen,
                assignee,
            } => self
                .take(*card, *seen, assignee.as_ref())
                .map(|grant| Answer::Granted(vec![grant])),
            Command::Block { card, seen, reason } => {
                self.block(*card, *seen, reason).map(|()| self.now(*card))
            }
            Command::Unblock { card, seen } => self.unblock(*card, *seen).map(|()| self.now(*card)),
            Command::Heartbeat(attempt) => {
                self.sign_of_life(*attempt).map(|()| self.now(attempt.card))
            }
            Command::Record(attempt, change) => self
                .record(*attempt, change)
                .map(|()| self.now(attempt.card)),
            Command::Report(attempt, intent) => self
                .report(*attempt, intent)
                .map(|()| self.now(attempt.card)),
            Command::End(attempt, verdict) => {
                self.end(*attempt, verdict).map(|()| self.now(attempt.card))
            }
            Command::CompleteIfPlain(attempt, _) if !self.state.closes_on_its_word(*attempt) => {
                Ok(Answer::Nothing)
            }
            Command::CompleteIfPlain(attempt, summary) => self.decide(&Command::End(
                *attempt,
                Verdict::Done {
                    summary: summary.clone(),
                    outputs: Vec::new(),
                    verified: false,
                },
            )),
            Command::Stopped(attempt) => self.stopped(*attempt).map(|()| self.now(attempt.card)),
            Command::Steer(card, steer) => self.steer(*card, steer).map(|()| self.now(*card)),
            Command::Pause { flow, paused } => Ok(self.pause(flow, *paused)),
            Command::Trigger(change, cards) => self.trigger(change, cards.as_ref()),
            Command::Remember(attempt, change) => self.remember(*attempt, change),
            Command::Announce(change) => self.announce(change),
        }
    }

    fn now(&mut self, card: CardId) -> Answer {
        self.settle();
        Answer::Now(self.state.state_of(card))
    }

    fn emit(&mut self, card: CardId, change: Change) {
        self.write(Some(card), None, change);
    }

    /// An event of the card's latest attempt.
    fn emit_in_attempt(&mut self, card: CardId, change: Change) {
        self.write(Some(card), Some(self.state.cards[card].attempts), change);
    }

    fn write(&mut self, card: Option<CardId>, attempt: Option<u32>, change: Change) {
        let previous = card
            .filter(|&id| id <= self.state.card_count())
            .map_or(0, |id| self.state.cards[id].last);
        let (seq, time) = (self.state.seq() + 1, self.state.now.wall);
        let event = Event {
            seq,
            time,
            change,
            card,
            attempt,
            actor: self.actor.clone(),
        };
        self.frames.push(event.header(), previous, &event.change);
        self.state.apply(&event);
    }

    /// The same as `emit`, without the copy of the fields that a [`Change`] would need.
    fn emit_created(&mut self, card: CardId, fields: &CardSpec, parent: Option<CardId>) {
        let header = Header {
            seq: self.state.seq() + 1,
            time: self.state.now.wall,
            card: Some(card),
            attempt: None,
            actor: &self.actor,
        };
        self.frames.push(header, 0, &Creation { fields, parent });
        self.state.apply_creation(header, card, fields, parent);
    }

    /// For what follows from the rules rather than from the caller's wish.
    fn as_engine<T>(&mut self, act: impl FnOnce(&mut Self) -> T) -> T {
        let caller = std::mem::replace(&mut self.actor, Actor::engine());
        let result = act(self);
        self.actor = caller;
        result
    }

    fn require_current(&self, attempt: Attempt) -> Result<()> {
        if self.state.is_current(attempt) {
            return Ok(());
        }
        let Attempt { card, number } = attempt;
        let record = &self.state.cards[self.state.resolve(&card.into())?];
        let now = match record.state {
            CardState::Running => format!("attempt {} holds the card now", record.attempts),
            state => format!("the card is {state}"),
        };
        Err(
            Error::refused(format!("attempt {number} of card {card} is over: {now}")).with_hint(
                format!("stop working on it; `relevo events --card {card}` shows what happened"),
            ),
        )
    }
}
