//! Which harness runs an agent, and with what.

mod prompt;

use std::collections::BTreeMap;
use std::sync::Arc;

use relevo_core::Result;
use relevo_core::internal::*;
use relevo_definitions::agents::Agent;
use relevo_definitions::settings::{Harness, Settings};
use relevo_definitions::workspace::Workspace;
use relevo_harness::Style;

pub use prompt::{PROBE_PROMPT, Surroundings, prompt};

/// Claude Code's short names, which mean nothing to another harness.
const CLAUDE_MODELS: [&str; 4] = ["sonnet", "opus", "haiku", "fable"];

pub struct Choice {
    pub name: String,
    pub harness: Harness,
    /// Whether the agent would rather have another, which is down.
    pub is_fallback: bool,
}

pub fn agent_named(workspace: &Workspace, name: &str) -> Result<Arc<Agent>, Reason> {
    workspace.agents.get(name).map_err(|error| missing(&error))
}

fn missing(error: &relevo_core::Error) -> Reason {
    let hint = error
        .hint()
        .map(|hint| format!("{hint} "))
        .unwrap_or_default();
    Reason::new(Code::AgentMissing, error.to_string()).with_hint(format!(
        "{hint}(the card goes on by itself once the agent can be used)"
    ))
}

/// The harnesses that can run this agent, in fallback order. With a card, those that can do that card.
pub fn usable(
    agent: &Agent,
    settings: &Settings,
    card: Option<&CardSpec>,
) -> Result<Vec<Choice>, Reason> {
    let names = if agent.harnesses.is_empty() {
        &settings.harness
    } else {
        &agent.harnesses
    };
    let (mut usable, mut refusals) = (Vec::new(), Vec::new());
    for name in names {
        let name = &settings.harness_spelled_right(name);
        let harness = settings
            .harness_named(name)
            .map_err(|error| missing(&error.at(&agent.file)))?;
        let has_one_output = |card: &CardSpec| matches!(&card.outputs[..], [only] if !is_glob(only) && !only.ends_with('/'));
        match harness.kind().style() {
            _ if agent.hooks.is_some() && !harness.kind().abilities().runs_hooks => {
                refusals.push(format!("`{name}` would drop its hooks"))
            }
            Style::BareModel if !card.is_none_or(has_one_output) => refusals.push(format!(
                "`{name}` needs a card with one output file, for its reply"
            )),
            _ => usable.push(Choice {
                name: name.clone(),
                harness,
                is_fallback: !usable.is_empty(),
            }),
        }
    }
    if usable.is_empty() {
        let reason = Reason::new(
            Code::AgentMissing,
            format!(
                "no harness can run the agent `{}`: {}",
                agent.name,
                refusals.join("; ")
            ),
        );
        return Err(reason.with_hint(format!("name another under `harness` in {}", agent.file)));
    }
    Ok(usable)
}

pub fn choose(
    agent: &Agent,
    settings: &Settings,
    card: Option<&CardSpec>,
    outages: &BTreeMap<String, Outage>,
) -> Result<Choice, Reason> {
    let usable = usable(agent, settings, card)?;
    let names = usable
        .iter()
        .map(|choice| choice.name.as_str())
        .collect::<Vec<_>>()
        .join(", ");
    let up = usable
        .into_iter()
        .find(|choice| !outages.contains_key(&choice.name));
    up.ok_or_else(|| {
        Reason::new(
            Code::HarnessDown,
            format!("every harness that can do it is down: {names}"),
        )
        .with_hint("relevo health")
    })
}

fn model(agent: &Agent, choice: &Choice) -> Option<String> {
    let Choice {
        name,
        harness,
        is_fallback,
    } = choice;
    let is_meant_for_it = |model: &&String| match CLAUDE_MODELS.contains(&model.as_str())
        || model.starts_with("claude-")
    {
        true => harness.kind().abilities().knows_claude_models,
        false => !is_fallback,
    };
    let renamed = agent
        .model
        .as_ref()
        .and_then(|model| harness.models.get(model));
    agent
        .model_by_harness
        .get(name)
        .or(renamed)
        .or(agent.model.as_ref().filter(is_meant_for_it))
        .or(harness.model.as_ref())
        .cloned()
}

/// All but the prompt and the card's own budget. `relevo` is this program.
pub fn agent_plan(agent: &Agent, choice: &Choice, settings: &Settings, relevo: &str) -> AgentPlan {
    let (profile, harness) = (
        blake3::hash(agent.text.as_bytes()).to_string(),
        choice.name.clone(),
    );

    AgentPlan {
        brief: Brief {
            agent: agent.name.clone(),
            profile,
            version: agent.version.clone(),
            harness,
            model: model(agent, choice),
            fallback: choice.is_fallback,
            ..Brief::default()
        },
        profile_text: agent.text.clone(),
        kind: choice.harness.kind().name().to_owned(),
        command: choice.harness.command.clone(),
        arguments: choice.harness.args.clone(),
        url: choice.harness.url.clone(),
        tools: agent.tools.clone(),
        disallowed_tools: agent.disallowed_tools.clone(),
        permission_mode: agent.permission_mode.clone(),
        max_turns: agent.max_turns,
        mcp_servers: agent.mcp_servers.clone(),
        hooks: agent.hooks.clone(),
        prices: settings
            .prices
            .iter()
            .map(|(model, price)| (model.clone(), (price.input, price.output)))
            .collect(),
        relevo: relevo.to_owned(),
        ..AgentPlan::default()
    }
}

/// What is left of the card's own budget, if it has one; or why it cannot go on.
pub fn budget_left(card: &Dossier) -> Result<Option<f64>, Reason> {
    let spent = card.usage().and_then(|usage| usage.usd).unwrap_or_default();
    match card.fields.budget {
        Some(budget) if spent >= budget => Err(Reason::new(
            Code::Budget,
            format!("it has spent ${spent:.4} of its budget of ${budget}"),
        )
        .with_hint(format!(
            "`relevo edit {} --budget USD` raises it",
            card.status.id
        ))),
        budget => Ok(budget.map(|budget| budget - spent)),
    }
}
