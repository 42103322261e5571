//! One attempt on a scratch board. No dispatcher runs there, so nothing that the attempt adds or sends ever starts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crossbeam_channel::Receiver;
use relevo_core::internal::{AgentPlan, Command, HarnessKind, Plan, Source, Status};
use relevo_core::{Actor, Brief, CardSpec, Error, Reason, Result};
use relevo_definitions::workspace::Workspace;
use relevo_projections::attempts::{AttemptRow, attempts_of};
use relevo_service::agents::{Choice, agent_plan, choose};
use relevo_service::credentials::secrets_of;
use serde_json::Value;

use super::attempt::engine_trouble;
use super::dispatcher::actor_for;
use super::redirect::Redirects;
use super::{Host, Role};
use crate::api::Server;

#[derive(Default)]
pub struct Rehearsal {
    pub card: CardSpec,
    /// What the attempt was told of its card, its number, and the variables that the engine gave it.
    pub card_file: Value,
    pub attempt: u32,
    pub env: BTreeMap<String, String>,
    /// The brief and the prompt of an agent's attempt, if those are to be used.
    pub recorded: Option<(Brief, String)>,
    pub redirects: Redirects,
    pub harness: Option<String>,
    pub model: Option<String>,
}

impl Host {
    pub fn rehearse(
        root: &Path,
        rehearsal: Rehearsal,
        stops: &Receiver<i32>,
    ) -> Result<AttemptRow> {
        let workspace = Arc::new(Workspace::at(root)?);
        assert!(
            workspace.store.starts_with(root),
            "a scratch copy has a store of its own"
        );
        let host = Self::open(&workspace, Role::Command)?;
        let server = Server::start(&host, None)?;
        let row = host.run_alone(rehearsal, stops);
        server.stop();
        host.engine.close();
        host.keepers.dismiss_idle();
        row
    }

    fn run_alone(&self, rehearsal: Rehearsal, stops: &Receiver<i32>) -> Result<AttemptRow> {
        let card = self.engine.add(&Actor::engine(), rehearsal.card.clone())?;
        let Status {
            last: seen,
            executor,
            ..
        } = self.engine.dossier(card.into())?.status;
        self.engine.command(
            &actor_for(&executor),
            Command::Take {
                card,
                seen,
                assignee: None,
            },
        )?;
        let mut plan = self.plan(&self.engine.dossier(card.into())?)?;
        secrets_of(
            &plan.fields,
            &self.workspace,
            &self.workspace.settings.current(),
        )
        .map_err(refusal)?;
        let own = std::mem::replace(&mut plan.card_file, rehearsal.card_file.clone());
        for name in ["title", "body", "inputs", "outputs", "dir", "run", "check"] {
            plan.card_file[name] = own[name].clone();
        }
        plan.env = rehearsal.env.clone();
        plan.shown_attempt = Some(rehearsal.attempt);
        plan.under_review = plan.fields.reviews.then(Vec::new);
        plan.agent = plan
            .fields
            .agent
            .as_ref()
            .map(|name| self.rehearsed_agent(name, &plan, rehearsal))
            .transpose()?;
        let folder = self.folder(plan.attempt);
        folder.begin(&plan).map_err(engine_trouble)?;
        let (working, finished) = crossbeam_channel::bounded::<()>(0);
        std::thread::scope(|scope| {
            scope.spawn(|| crossbeam_channel::select! { recv(stops) -> _ => folder.stop(), recv(finished) -> _ => {} });
            self.see_through(plan.attempt, true);
            drop(working);
        });
        Ok(attempts_of(&self.engine.dossier(card.into())?, &[]).remove(0))
    }

    fn rehearsed_agent(&self, name: &str, plan: &Plan, rehearsal: Rehearsal) -> Result<AgentPlan> {
        let (agent, settings) = (
            self.workspace.agents.get(name)?,
            self.workspace.settings.current(),
        );
        let (brief, prompt) = rehearsal.recorded.unzip();
        let choice = match rehearsal
            .harness
            .or(brief.as_ref().map(|brief| brief.harness.clone()))
        {
            Some(name) => Choice {
                harness: settings.harness_named(&name)?,
                name,
                is_fallback: false,
            },
            None => {
                choose(&agent, &settings, Some(&plan.fields), &BTreeMap::new()).map_err(refusal)?
            }
        };
        // A recorded prompt holds its skills, whatever has become of them.
        let bare = |reason| {
            prompt
                .as_ref()
                .map(|_| agent_plan(&agent, &choice, &settings, &self.program.to_string_lossy()))
                .ok_or(reason)
        };
        let mut planned = self
            .brief(&agent, &choice, plan)
            .or_else(bare)
            .map_err(refusal)?;
        // A prompt says how to report, which differs between scripts, bare models and clients.
        let manner = |kind| {
            Some(kind).filter(|kind| matches!(kind, HarnessKind::Command | HarnessKind::Openai))
        };
        let then = brief
            .as_ref()
            .and_then(|brief| settings.harness_named(&brief.harness).ok());
        if let Some(prompt) = prompt.filter(|_| {
            then.is_some_and(|then| manner(then.kind()) == manner(choice.harness.kind()))
        }) {
            (planned.prompt, planned.prompt_is_final) = (prompt, true);
        }
        let model_then = brief
            .filter(|brief| brief.harness == choice.name)
            .map(|brief| brief.model);
        planned.brief.model = rehearsal
            .model
            .or(model_then.unwrap_or(planned.brief.model));
        Ok(AgentPlan {
            prompt: rehearsal.redirects.apply(&planned.prompt),
            max_usd: plan.fields.budget,
            ..planned
        })
    }
}

fn refusal(reason: Reason) -> Error {
    Error::refused(format!(
        "the attempt cannot be replayed: {}",
        reason.message
    ))
}
