//! What people do to cards: cancel, hold, release, answer, edit, approve and reject them, and pause
//! or resume the board.
//!
//! Cancelling, holding, pausing and resuming can be repeated, and the repeat changes nothing.

use std::collections::HashMap;
use std::sync::Arc;

use super::decision::Decision;
use super::guards::why_hint;
use super::validate::{validate, validate_name, within_text_limit};
use crate::error::{Error, Result};
use crate::model::{
    CardId, CardRef, CardSpec, CardState, Change, Code, FileRecord, Json, Reason, Seq, Steer,
};
use crate::state::Flag;

impl Decision<'_> {
    pub(super) fn steer(&mut self, id: CardId, steer: &Steer) -> Result<()> {
        self.require_card(id)?;
        match steer {
            Steer::Cancel => self.cancel(id),
            Steer::Retry => self.retry(id),
            Steer::Hold => self.hold(id),
            Steer::Release => self.release(id),
            Steer::Note(text) => self.note(id, text),
            Steer::Signal(name, data) => self.signal(id, name, data),
            Steer::Answer(text) => self.answer(id, text),
            Steer::Edit { fields, seen } => self.edit(id, fields, *seen),
            Steer::Approve(files) => self.approve(id, files),
            Steer::ApproveCorrected(files) => self.approve_corrected(id, files),
            Steer::Reject(text) => self.reject(id, text),
        }
    }

    /// Pauses a flow, or with `None` the whole board.
    pub(super) fn pause(&mut self, flow: &Option<String>) {
        if !self.state.root.paused.contains_key(flow) {
            self.emit_on_board(Change::Paused { flow: flow.clone() });
        }
    }

    /// Ends the pause of a flow, or with `None` that of the whole board.
    pub(super) fn resume(&mut self, flow: &Option<String>) {
        if self.state.root.paused.contains_key(flow) {
            self.emit_on_board(Change::Resumed { flow: flow.clone() });
        }
    }

    fn cancel(&mut self, id: CardId) -> Result<()> {
        let has_ended = |card| self.state.state_of(card).has_ended();
        let all_have_ended = self.state.family(id).into_iter().all(has_ended);
        if all_have_ended && self.state.state_of(id) != CardState::Cancelled {
            return Err(self.wrong_state(id, "cancelled"));
        }
        let message = format!("{} cancelled card {id}", self.actor);
        self.cancel_family(id, &Reason::new(Code::Cancelled, message));
        Ok(())
    }

    /// Cancels the card and everything under it, except what has ended already.
    pub(super) fn cancel_family(&mut self, id: CardId, reason: &Reason) {
        for card in self.state.family(id) {
            if self.state.state_of(card).has_ended() {
                continue;
            }
            self.drop_staged(card);
            let cancelled = Change::Cancelled {
                reason: reason.clone(),
                key_freed: false,
            };
            if self.state.state_of(card) == CardState::Running {
                self.emit_in_attempt(card, cancelled);
            } else {
                self.emit(card, cancelled);
            }
        }
    }

    fn hold(&mut self, id: CardId) -> Result<()> {
        let record = &self.state.cards[id];
        if record.state.has_ended() {
            return Err(self.wrong_state(id, "held"));
        }
        if !record.has(Flag::Held) {
            self.emit(id, Change::Held {});
        }
        Ok(())
    }

    /// Lifts a hold, and any blockage but a question or a review, which need their own reply.
    fn release(&mut self, id: CardId) -> Result<()> {
        let is_held = self.state.cards[id].has(Flag::Held);
        let can_unblock = !matches!(
            self.block_code(id),
            None | Some(Code::Question | Code::Review)
        );
        if !is_held && !can_unblock {
            let own_hint = self.state.status(id).reason.and_then(|reason| reason.hint);
            let hint = own_hint.unwrap_or_else(|| why_hint(id));
            return Err(Error::refused(format!("card {id} is not on hold")).with_hint(hint));
        }
        if is_held {
            self.emit(id, Change::Released {});
        }
        if can_unblock {
            self.emit(id, Change::Unblocked {});
        }
        Ok(())
    }

    fn note(&mut self, id: CardId, text: &str) -> Result<()> {
        validate_text(text)?;
        self.emit(
            id,
            Change::Noted {
                text: text.to_owned(),
            },
        );
        Ok(())
    }

    fn signal(&mut self, id: CardId, name: &str, data: &Option<Json>) -> Result<()> {
        validate_name("a signal's name", name)?;
        within_text_limit(
            "the data",
            &data.as_ref().map(Json::to_string).unwrap_or_default(),
        )?;
        if self.state.state_of(id).has_ended() {
            return Err(self.wrong_state(id, "signalled"));
        }
        self.emit(
            id,
            Change::Signalled {
                name: name.to_owned(),
                data: data.clone(),
            },
        );
        Ok(())
    }

    fn answer(&mut self, id: CardId, text: &str) -> Result<()> {
        validate_text(text)?;
        self.require_blocked(id, Code::Question, "has asked no question")?;
        self.emit(
            id,
            Change::Answered {
                text: text.to_owned(),
            },
        );
        self.emit(id, Change::Unblocked {});
        Ok(())
    }

    fn edit(&mut self, id: CardId, fields: &CardSpec, seen: Seq) -> Result<()> {
        self.require_unchanged(id, seen)?;
        validate(fields)?;
        let parent = self.state.cards[id].parent();
        let after = self.resolve_dependencies(&fields.after, parent, &HashMap::new())?;
        let present = self.state.dependencies(id);
        let is_added = |other: &CardId| present.binary_search(other).is_err();
        self.refuse_endless_wait(id, after.iter().copied().filter(is_added))?;

        let fields = Arc::new(CardSpec {
            after: after.into_iter().map(CardRef::Id).collect(),
            ..fields.clone()
        });
        self.emit(id, Change::Edited { fields });
        // The card may no longer need what it was missing.
        self.unblock_if_missing(id);
        Ok(())
    }

    /// `files` are the submitted files as they are now.
    fn approve(&mut self, id: CardId, files: &[FileRecord]) -> Result<()> {
        self.require_blocked(id, Code::Review, "awaits no review")?;
        if let Some(changed) = self.changed_since_submitted(id, files) {
            let message = format!("{changed} has changed since card {id} submitted it");
            let attempt = self.state.cards[id].attempts;
            let hint = format!(
                "if that is your correction, `relevo approve {id} --attempt {attempt} --edited`; \
     otherwise put it back as it was, or reject it"
            );
            return Err(Error::refused(message).with_hint(hint));
        }
        self.accept(id);
        Ok(())
    }

    fn approve_corrected(&mut self, id: CardId, files: &[FileRecord]) -> Result<()> {
        self.require_blocked(id, Code::Review, "awaits no review")?;
        let submission = self.state.cards[id].extra().submitted.as_deref();
        let mut corrected = Vec::new();
        for submitted in submission.iter().flat_map(|submission| &submission.outputs) {
            let Some(now) = files
                .iter()
                .find(|file| file.path == submitted.path && file.bytes > 0)
            else {
                return Err(Error::refused(format!(
                    "{} is gone or empty, so it cannot be approved",
                    submitted.path
                )));
            };
            if now != submitted {
                corrected.push(now.clone());
            }
        }

        if !corrected.is_empty() {
            self.emit(id, Change::Corrected { files: corrected });
        }
        self.accept(id);
        Ok(())
    }

    fn reject(&mut self, id: CardId, text: &str) -> Result<()> {
        validate_text(text)?;
        self.require_blocked(id, Code::Review, "awaits no review")?;
        self.fail(id, Reason::new(Code::Rejected, text));
        Ok(())
    }

    /// Why the card is blocked, if it is.
    fn block_code(&self, id: CardId) -> Option<Code> {
        let record = &self.state.cards[id];
        if record.state != CardState::Blocked {
            return None;
        }
        record.reason().map(|reason| reason.code)
    }

    /// `otherwise` is what the refusal says of a card that is not blocked with this code.
    fn require_blocked(&self, id: CardId, code: Code, otherwise: &str) -> Result<()> {
        if self.block_code(id) != Some(code) {
            let state = self.state.state_of(id);
            let message = format!("card {id} {otherwise}: it is {state}");
            return Err(Error::refused(message).with_hint(why_hint(id)));
        }
        Ok(())
    }
}

/// Checks what a person wrote as a note, an answer or a rejection.
fn validate_text(text: &str) -> Result<()> {
    within_text_limit("the text", text)?;
    if text.trim().is_empty() {
        return Err(Error::invalid("the text is blank"));
    }
    Ok(())
}
