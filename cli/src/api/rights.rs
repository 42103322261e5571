//! What an agent's token may do. These limits stop mistakes; they do not confine a process of the same user.

use relevo_core::internal::{Source, is_glob};
use relevo_core::{CardId, Error, Result};
use relevo_definitions::fields::Fields;

use super::call::Call;

impl Call {
    /// For what concerns the whole board.
    pub fn require_not_agent(&self) -> Result<()> {
        match self.actor.agent_name() {
            Some(_) => Err(Error::refused(
                "an agent can act only on the cards of its own run",
            )),
            None => self.require_live_token(),
        }
    }

    /// The top card of the run that an agent's token is confined to.
    pub fn own_run(&self) -> Result<Option<CardId>> {
        let own = self
            .token
            .as_ref()
            .filter(|_| self.actor.agent_name().is_some() || self.is_remote())
            .map(|token| token.card());
        own.map(|own| self.host.engine.look(move |state| state.top(own)))
            .transpose()
    }

    pub fn require_in_own_run(&self, card: CardId) -> Result<()> {
        match self.own_run()? {
            Some(run) if self.host.engine.look(move |state| state.top(card))? != run => Err(
                Error::refused(format!("card {card} is outside this attempt's run")),
            ),
            _ => Ok(()),
        }
    }

    /// A work token must not lead to a shell, so over the network an attempt's children only carry words to a queue.
    /// An agent is held to its `spawns` instead, which the owner wrote.
    pub fn require_harmless(&self, fields: &Fields) -> Result<()> {
        const HARMLESS: [&str; 12] = [
            "title",
            "body",
            "queue",
            "key",
            "after",
            "always",
            "wake",
            "priority",
            "max_attempts",
            "backoff",
            "labels",
            "needs",
        ];
        match fields.keys().find(|name| {
            self.is_remote()
                && self.token.is_some()
                && self.actor.agent_name().is_none()
                && !HARMLESS.contains(&name.as_str())
        }) {
            Some(name) => Err(Error::refused(format!(
                "over the network, an attempt cannot give a child `{name}`"
            ))),
            None => Ok(()),
        }
    }

    /// Nor to a file that its card has nothing to do with: a named output is recorded, and can then be read.
    pub fn require_own_files(&self, paths: &[String]) -> Result<()> {
        let is_foreign = |path: &&String| {
            is_glob(path)
                || path.starts_with('/')
                || path.split('/').any(|part| part.starts_with('.'))
                || path.is_empty()
        };
        match paths.iter().filter(|_| self.is_remote()).find(is_foreign) {
            Some(path) => Err(Error::refused(format!(
                "over the network, an added output is a plain path under the card's folder, and `{path}` is not"
            ))),
            None => Ok(()),
        }
    }

    /// An agent steers only what is under its own card.
    pub fn require_under_own_card(&self, card: CardId) -> Result<()> {
        match self
            .token
            .as_ref()
            .filter(|_| self.actor.agent_name().is_some())
            .map(|token| token.card())
        {
            Some(own)
                if !self
                    .host
                    .engine
                    .look(move |state| state.ancestors(card).any(|above| above == own))? =>
            {
                Err(Error::refused(format!(
                    "an agent can steer only the cards under its own, and card {card} is not one"
                )))
            }
            _ => Ok(()),
        }
    }
}
