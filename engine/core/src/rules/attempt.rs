//! What an attempt says while it runs, and what happens when it goes quiet.
//!
//! An attempt outside this machine's keepers holds a lease, which each heartbeat and each recorded
//! fact renews. When the lease runs out, the card is rescued for another attempt.

use std::collections::BTreeMap;

use super::claim::MOST_CARDS_AT_ONCE;
use super::decision::Decision;
use super::validate::{validate_name, within_text_limit};
use crate::error::{Error, Result};
use crate::model::{Attempt, CardState, Change, Code, Dependence, Intent, Reason};
use crate::state::{Expired, Flag};

impl Decision<'_> {
    /// Renews the attempt's lease, if it has one. This writes no event.
    pub(super) fn heartbeat(&mut self, attempt: Attempt) -> Result<()> {
        self.require_current(attempt)?;
        let awake = self.state.now.awake;
        self.state.root.leases.renew(attempt.card, awake);
        Ok(())
    }

    /// Records a fact about an attempt, which also counts as a heartbeat.
    pub(super) fn record(&mut self, attempt: Attempt, change: &Change) -> Result<()> {
        match change {
            Change::Milestone { text, tool } => {
                within_text_limit("a milestone", text)?;
                if let Some(tool) = tool {
                    validate_name("a milestone's tool", tool)?;
                }
                self.heartbeat(attempt)?;
            }
            Change::HandedIn { result } => {
                within_text_limit("the result", &result.to_string())?;
                self.heartbeat(attempt)?;
            }
            Change::Started { .. }
            | Change::Delivered { .. }
            | Change::Briefed { .. }
            | Change::Branched { .. }
            | Change::Reusable { .. }
            | Change::Reused { .. }
            | Change::SkillLoaded { .. } => self.heartbeat(attempt)?,
            // What a cancelled attempt spent is spent all the same, so it need not be current.
            Change::Measured { .. } if self.state.has_keeper(attempt.card) => {}
            other => {
                let message = format!("an attempt cannot record `{}`", other.kind());
                return Err(Error::invalid(message));
            }
        }
        self.emit_in_attempt(attempt.card, change.clone());
        Ok(())
    }

    /// Records a change to files. They have changed, so it is recorded even if the attempt is over
    /// by now.
    pub(super) fn remember(&mut self, attempt: Option<Attempt>, change: &Change) -> Result<()> {
        match attempt {
            Some(Attempt { card, number }) => {
                self.require_card(card)?;
                self.write(Some(card), Some(number), change.clone());
                if let Change::Reverted { .. } = change {
                    self.mark_outdated(&[Dependence { card, on: card }]);
                }
            }
            None => self.emit_on_board(change.clone()),
        }
        Ok(())
    }

    /// Records how a process under a keeper wants its attempt to end. The attempt ends only once
    /// the process has.
    pub(super) fn report(&mut self, attempt: Attempt, intent: &Intent) -> Result<()> {
        self.require_current(attempt)?;
        within_text_limit("the text", text_of(intent))?;
        let reported = self.state.cards[attempt.card].extra().intent.as_deref();
        if reported != Some(intent) {
            let intent = Some(intent.clone());
            self.emit_in_attempt(attempt.card, Change::Reported { intent });
        }
        Ok(())
    }

    /// Records that the processes of a cancelled attempt are gone. A repeat changes nothing.
    pub(super) fn stopped(&mut self, attempt: Attempt) -> Result<()> {
        let record = self.require_card(attempt.card)?;
        if record.has(Flag::Stopping) && record.attempts == attempt.number {
            self.as_engine(|engine| engine.emit_in_attempt(attempt.card, Change::Stopped {}));
        }
        Ok(())
    }

    /// Takes cards back from the workers whose leases have run out.
    pub fn rescue_expired(&mut self) {
        let expired = self.state.root.leases.expired(self.state.now.awake);
        let expired: Vec<_> = expired.take(MOST_CARDS_AT_ONCE).collect();
        if expired.is_empty() {
            return;
        }
        self.as_engine(|engine| engine.rescue(expired));
        self.settle();
    }

    fn rescue(&mut self, expired: Vec<Expired>) {
        // Thousands of leases can run out together, so the message for a term is formatted once.
        let mut reasons = BTreeMap::new();
        for Expired { card, term } in expired {
            if self.state.cards[card].has(Flag::Stopping) {
                // The worker has ended the processes by now, even if it could not say so.
                self.emit_in_attempt(card, Change::Stopped {});
            } else if self.state.state_of(card) == CardState::Running {
                let reason = reasons.entry(term).or_insert_with(|| {
                    Reason::new(Code::LeaseExpired, format!("no heartbeat came for {term}"))
                });
                self.lose(card, reason.clone());
            }
        }
    }
}

fn text_of(intent: &Intent) -> &str {
    match intent {
        Intent::Complete { summary, .. } => summary.as_deref().unwrap_or_default(),
        Intent::Skip { text }
        | Intent::Fail { text }
        | Intent::Ask { text }
        | Intent::Handoff { text, .. }
        | Intent::Review { text, .. } => text,
    }
}
