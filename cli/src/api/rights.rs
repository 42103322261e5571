//! What an agent's token may do. These limits stop mistakes; they do not confine a process of the same user.

use relevo_core::internal::Source;
use relevo_core::{CardId, Error, Result};

use super::call::Call;

impl Call {
    /// For what concerns the whole board.
    pub fn require_not_agent(&self) -> Result<()> {
        match self.actor.agent_name() {
            Some(_) => Err(Error::refused("an agent can act only on the cards of its own run")),
            None => self.require_live_token(),
        }
    }

    /// The top card of the run that an agent's token is confined to.
    pub fn own_run(&self) -> Result<Option<CardId>> {
        let own = self.token.as_ref().filter(|_| self.actor.agent_name().is_some()).map(|token| token.card());
        own.map(|own| self.host.engine.look(move |state| state.top(own))).transpose()
    }

    pub fn require_in_own_run(&self, card: CardId) -> Result<()> {
        match self.own_run()? {
            Some(run) if self.host.engine.look(move |state| state.top(card))? != run => {
                Err(Error::refused(format!("card {card} is outside this agent's run")))
            }
            _ => Ok(()),
        }
    }

    /// An agent steers only what is under its own card.
    pub fn require_under_own_card(&self, card: CardId) -> Result<()> {
        match self.token.as_ref().filter(|_| self.actor.agent_name().is_some()).map(|token| token.card()) {
            Some(own) if !self.host.engine.look(move |state| state.ancestors(card).any(|above| above == own))? => Err(
                Error::refused(format!("an agent can steer only the cards under its own, and card {card} is not one")),
            ),
            _ => Ok(()),
        }
    }
}
