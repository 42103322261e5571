//! What must be there before a card starts, and letting a blocked card go on once it is.

use relevo_core::internal::{Command, Dossier, Plan, Request, Source};
use relevo_core::{Actor, Code, Reason, Result};
use relevo_runner::missing_input;
use relevo_service::credentials::secrets_of;
use relevo_service::planner::{as_placed, inherited_skip};

use super::Host;

impl Host {
    /// With `ask_when`, a card that has a `when` may lack its inputs: that command may find that there is nothing to do.
    pub(super) fn preflight(&self, card: &Dossier, ask_when: bool) -> Result<Option<Reason>> {
        if let Some(name) = card.fields.notify.as_ref().filter(|name| {
            !self
                .workspace
                .settings
                .current()
                .channels
                .contains_key(*name)
        }) {
            let reason = Reason::new(
                Code::ChannelMissing,
                format!("the settings have no channel `{name}`"),
            );
            return Ok(Some(reason.with_hint(
                "define it under [channels] in relevo.toml; the card then goes on by itself",
            )));
        }
        if let Err(reason) = self.agent_plan(card, None)? {
            return Ok(Some(reason));
        }
        let folder_only = card.status.closing || (ask_when && card.fields.when.is_some());
        match missing_input(
            &self.workspace.root,
            &as_placed(&self.workspace, card),
            folder_only,
        ) {
            Some(missing) if inherited_skip(&self.engine, card)?.is_none() => Ok(Some(missing)),
            _ => Ok(None),
        }
    }

    pub fn unblock_supplied(&self) -> Result<()> {
        self.release_settled_questions()?;
        let blocked: Vec<_> = self
            .engine
            .look(|state| state.missing().iter().map(|id| state.status(id)).collect())?;
        let (settings, mut requests) = (self.workspace.settings.current(), Vec::new());
        for card in self.engine.dossiers(blocked)? {
            if self.preflight(&card, false)?.is_none()
                && secrets_of(&card.fields, &self.workspace, &settings).is_ok()
                && self.agent_plan(&card, Some(&Plan::default()))?.is_ok()
            {
                requests.push(Request::new(
                    &Actor::engine(),
                    Command::Unblock {
                        card: card.status.id,
                        seen: card.status.last,
                    },
                ));
            }
        }
        self.engine.submit_all(requests).map(drop)
    }
}
