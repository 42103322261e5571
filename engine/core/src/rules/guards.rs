//! The checks that several commands make before their first event, and the refusals that they give.

use super::decision::Decision;
use crate::error::{Error, Result};
use crate::model::{Attempt, CardId, CardState, Seq};
use crate::state::Record;

impl Decision<'_> {
    /// The record of a card whose id came from a caller, and so may not exist.
    pub(super) fn require_card(&self, id: CardId) -> Result<&Record> {
        self.state.resolve(&id.into())?;
        Ok(&self.state.cards[id])
    }

    /// Refuses a worker whose attempt is over, so that it cannot disturb the next one.
    pub(super) fn require_current(&self, attempt: Attempt) -> Result<()> {
        if self.state.is_current(attempt) {
            return Ok(());
        }
        let Attempt { card, number } = attempt;
        let record = self.require_card(card)?;
        let now = match record.state {
            CardState::Running => format!("attempt {} holds the card now", record.attempts),
            state => format!("the card is {state}"),
        };
        let message = format!("attempt {number} of card {card} is over: {now}");
        let hint = format!("stop working on it; `relevo events --card {card}` shows what happened");
        Err(Error::refused(message).with_hint(hint))
    }

    /// Refuses a person who replies to a question or a result that a later attempt has replaced.
    pub(super) fn require_latest(&self, attempt: Attempt) -> Result<()> {
        let Attempt { card, number } = attempt;
        let latest = self.require_card(card)?.attempts;
        if latest != number {
            let message = format!(
                "that was for attempt {number} of card {card}, whose latest is attempt {latest}"
            );
            return Err(Error::refused(message).with_hint(why_hint(card)));
        }
        Ok(())
    }

    /// Refuses a caller who last saw the card at the event `seen`, if it has had another since.
    pub(super) fn require_unchanged(&self, id: CardId, seen: Seq) -> Result<()> {
        if self.require_card(id)?.last != seen {
            let message = format!("card {id} changed in the meantime");
            return Err(Error::refused(message).with_hint("try again"));
        }
        Ok(())
    }

    /// The refusal for a card whose state does not let it be, say, "held" or "retried".
    pub(super) fn wrong_state(&self, id: CardId, verb: &str) -> Error {
        let state = self.state.state_of(id);
        let message = format!("card {id} is {state}, so it cannot be {verb}");
        Error::refused(message).with_hint(why_hint(id))
    }
}

/// The next step after a refusal that has no better one.
pub(super) fn why_hint(id: CardId) -> String {
    format!("`relevo why {id}` says where it stands")
}
