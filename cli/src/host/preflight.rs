//! What must be there before a card starts, and letting a blocked card go on once it is.

use relevo_core::internal::{Command, Dossier, Executor, Plan, Request, Source};
use relevo_core::{Actor, Code, Reason, Result};
use relevo_definitions::secrets::Patience;
use relevo_runner::missing_input;
use relevo_service::agents::{agent_named, choose};
use relevo_service::credentials::{are_at_hand, secrets_of};
use relevo_service::planner::{as_placed, inherited_skip};

use super::{Host, Role};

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

    /// Lets the blocked cards go on that now have what they lacked. An engine that stays leaves a card whose secret is
    /// being fetched for its next pass, so that it holds up no other.
    pub fn unblock_supplied(&self) -> Result<()> {
        self.unblock(if self.role == Role::Command {
            Patience::Full
        } else {
            Patience::None
        })
    }

    /// The same for a `run` that would otherwise end, and so has no next pass.
    pub fn unblock_before_leaving(&self) -> Result<()> {
        self.unblock(if self.role == Role::Serve {
            Patience::None
        } else {
            Patience::Full
        })
    }

    fn has_secrets_at_hand(&self, card: &Dossier) -> Result<bool> {
        let settings = self.workspace.settings.current();
        let mut harness = None;
        // An agent that is missing, or has no harness, has been found by `preflight`.
        if let Executor::Agent(name) = &card.status.executor
            && let Ok(agent) = agent_named(&self.workspace, name)
        {
            let outages = self.engine.look(|state| state.outages().clone())?;
            harness = choose(&agent, &settings, Some(&card.fields), &outages)
                .ok()
                .map(|choice| choice.harness);
        }
        Ok(are_at_hand(
            &card.fields,
            harness.as_ref(),
            &self.workspace,
            &settings,
        ))
    }

    fn unblock(&self, patience: Patience) -> Result<()> {
        self.release_settled_questions()?;
        let blocked: Vec<_> = self
            .engine
            .look(|state| state.missing().iter().map(|id| state.status(id)).collect())?;
        let (settings, mut requests) = (self.workspace.settings.current(), Vec::new());
        for card in self.engine.dossiers(blocked)? {
            if self.preflight(&card, false)?.is_none()
                && (patience == Patience::Full || self.has_secrets_at_hand(&card)?)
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
