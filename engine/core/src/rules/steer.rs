//! What people do to cards.

use std::collections::HashMap;
use std::sync::Arc;

use super::validate::within_text_limit;
use super::{Decision, validate};
use crate::error::{Error, Result};
use crate::model::*;
use crate::state::Flag;

impl Decision<'_> {
    pub(super) fn steer(&mut self, id: CardId, steer: &Steer) -> Result<()> {
        self.state.resolve(&id.into())?;
        if let Steer::Answer(text) | Steer::Note(text) | Steer::Reject(text) = steer {
            within_text_limit("the text", text)?;
            if text.trim().is_empty() {
                return Err(Error::invalid("the text is blank"));
            }
        }
        match steer {
            Steer::Cancel => self.cancel(id)?,
            Steer::Retry => self.retry(id)?,
            Steer::Hold if self.state.state_of(id).has_ended() => {
                return Err(self.wrong_state(id, "held"));
            }
            Steer::Hold if self.state.cards[id].has(Flag::Held) => {}
            Steer::Hold => self.emit(id, Change::Held {}),
            Steer::Release => self.release(id)?,
            Steer::Note(text) => self.emit(id, Change::Noted { text: text.clone() }),
            Steer::Answer(text) => {
                self.require_blocked(id, Code::Question, "has asked no question")?;
                self.emit(id, Change::Answered { text: text.clone() });
                self.emit(id, Change::Unblocked {});
            }
            Steer::Edit { fields, seen } => self.edit(id, fields, *seen)?,
            Steer::Approve(files) => self.approve(id, files)?,
            Steer::Reject(text) => {
                self.require_blocked(id, Code::Review, "awaits no review")?;
                self.fail(id, Reason::new(Code::Rejected, text));
            }
        }
        Ok(())
    }

    fn cancel(&mut self, id: CardId) -> Result<()> {
        let unended = self
            .state
            .family(id)
            .into_iter()
            .any(|card| !self.state.state_of(card).has_ended());
        if !unended && self.state.state_of(id) != CardState::Cancelled {
            return Err(self.wrong_state(id, "cancelled"));
        }
        self.cancel_family(
            id,
            &Reason::new(
                Code::Cancelled,
                format!("{} cancelled card {id}", self.actor),
            ),
        );
        Ok(())
    }

    pub(super) fn cancel_family(&mut self, id: CardId, reason: &Reason) {
        for card in self.state.family(id) {
            if !self.state.state_of(card).has_ended() {
                self.drop_staged(card);
                let attempt = (self.state.state_of(card) == CardState::Running)
                    .then(|| self.state.cards[card].attempts);
                self.write(
                    Some(card),
                    attempt,
                    Change::Cancelled {
                        reason: reason.clone(),
                        key_freed: false,
                    },
                );
            }
        }
    }

    fn release(&mut self, id: CardId) -> Result<()> {
        let held = self.state.cards[id].has(Flag::Held);
        let blocked = self
            .block_code(id)
            .is_some_and(|code| !matches!(code, Code::Question | Code::Review));
        if !held && !blocked {
            let hint = self.state.status(id).reason.and_then(|reason| reason.hint);
            return Err(
                Error::refused(format!("card {id} is not on hold")).with_hint(
                    hint.unwrap_or_else(|| format!("`relevo why {id}` says where it stands")),
                ),
            );
        }
        if held {
            self.emit(id, Change::Released {});
        }
        if blocked {
            self.emit(id, Change::Unblocked {});
        }
        Ok(())
    }

    fn edit(&mut self, id: CardId, fields: &CardSpec, seen: Seq) -> Result<()> {
        self.require_unchanged(id, seen)?;
        validate(fields)?;
        let after = self.resolve_dependencies(
            &fields.after,
            self.state.cards[id].parent(),
            &HashMap::new(),
        )?;
        let added = after
            .iter()
            .copied()
            .filter(|other| self.state.dependencies(id).binary_search(other).is_err());
        self.refuse_endless_wait(id, added)?;
        let fields = Arc::new(CardSpec {
            after: after.into_iter().map(CardRef::Id).collect(),
            ..fields.clone()
        });
        self.emit(id, Change::Edited { fields });
        if self.state.missing().contains(id) {
            self.emit(id, Change::Unblocked {});
        }
        Ok(())
    }

    fn approve(&mut self, id: CardId, files: &[FileRecord]) -> Result<()> {
        self.require_blocked(id, Code::Review, "awaits no review")?;
        if let Some(changed) = self.changed_since_submitted(id, files) {
            return Err(Error::refused(format!(
                "{changed} has changed since card {id} submitted it"
            ))
            .with_hint(format!(
                "put it back as it was, or `relevo reject {id} TEXT` to have it done again"
            )));
        }
        self.accept(id);
        Ok(())
    }

    pub(super) fn pause(&mut self, flow: &Option<String>, paused: bool) -> Answer {
        if self.state.root.paused.contains_key(flow) != paused {
            let flow = flow.clone();
            self.write(
                None,
                None,
                if paused {
                    Change::Paused { flow }
                } else {
                    Change::Resumed { flow }
                },
            );
        }
        Answer::Nothing
    }

    fn block_code(&self, id: CardId) -> Option<Code> {
        let record = &self.state.cards[id];
        record
            .extra()
            .reason
            .as_ref()
            .filter(|_| record.state == CardState::Blocked)
            .map(|reason| reason.code)
    }

    fn require_blocked(&self, id: CardId, code: Code, otherwise: &str) -> Result<()> {
        if self.block_code(id) != Some(code) {
            return Err(Error::refused(format!(
                "card {id} {otherwise}: it is {}",
                self.state.state_of(id)
            ))
            .with_hint(format!("`relevo why {id}` says where it stands")));
        }
        Ok(())
    }

    pub(super) fn wrong_state(&self, id: CardId, verb: &str) -> Error {
        Error::refused(format!(
            "card {id} is {}, so it cannot be {verb}",
            self.state.state_of(id)
        ))
        .with_hint(format!("`relevo why {id}` says where it stands"))
    }
}
