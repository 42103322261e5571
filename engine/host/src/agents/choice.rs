//! Finds an agent's profile, and the harness that is to run it.

use std::collections::BTreeMap;
use std::sync::Arc;

use relevo_core::internal::{Outage, is_own_glob, outage_key};
use relevo_core::{CardSpec, Code, Error, Reason};
use relevo_definitions::agents::Agent;
use relevo_definitions::flows::has_placeholder;
use relevo_definitions::settings::{Harness, Settings};
use relevo_definitions::workspace::Workspace;
use relevo_harness::Style;

/// Claude Code's short names, which mean nothing to another harness.
const CLAUDE_MODELS: [&str; 4] = ["sonnet", "opus", "haiku", "fable"];

/// A harness that can run an agent.
pub struct Choice {
    /// As the settings spell it.
    pub name: String,
    /// What the settings say of it.
    pub harness: Harness,
    /// Whether the agent would rather have another, which is down.
    pub is_fallback: bool,
}

impl Choice {
    /// The most specific model that is named. With none, the client uses its own default.
    pub fn model_for<'a>(&'a self, agent: &'a Agent) -> Option<&'a String> {
        if let Some(for_this_harness) = agent.model_by_harness.get(&self.name) {
            return Some(for_this_harness);
        }
        if let Some(model) = &agent.model {
            if let Some(renamed) = self.harness.models.get(model) {
                return Some(renamed);
            }
            if self.is_meant_by(model) {
                return Some(model);
            }
        }
        self.harness.model.as_ref()
    }

    /// A Claude model is for any harness that knows them. Another is for the agent's first harness.
    fn is_meant_by(&self, model: &str) -> bool {
        if CLAUDE_MODELS.contains(&model) || model.starts_with("claude-") {
            self.harness.client().abilities().knows_claude_models
        } else {
            !self.is_fallback
        }
    }
}

/// The outage that keeps an agent from this harness, with its key. `name` is the harness's, with any worker's.
pub fn outage_holding<'a>(
    outages: &'a BTreeMap<String, Outage>,
    name: &str,
    model: Option<&String>,
) -> Option<(&'a String, &'a Outage)> {
    outages
        .get_key_value(name)
        .or_else(|| outages.get_key_value(&outage_key(name, Some(model?))))
}

/// The agent's profile, or why its cards must wait.
pub fn agent_named(workspace: &Workspace, name: &str) -> Result<Arc<Agent>, Reason> {
    workspace.agents.get(name).map_err(|error| missing(&error))
}

/// The harnesses that can run this agent, in fallback order. With a card, they are those that can
/// do that card. There is at least one.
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
    let mut choices = Vec::new();
    let mut objections = Vec::new();
    for name in names {
        let name = settings.harness_spelled_right(name);
        let harness = settings
            .harness_named(&name)
            .map_err(|error| missing(&error.at(&agent.file)))?;
        if let Some(objection) = objection(&harness, agent, card) {
            objections.push(format!("`{name}` {objection}"));
            continue;
        }
        let is_fallback = !choices.is_empty();
        choices.push(Choice {
            name,
            harness,
            is_fallback,
        });
    }
    if choices.is_empty() {
        let objections = objections.join("; ");
        let message = format!(
            "no harness can run the agent `{}`: {objections}",
            agent.name
        );
        let hint = format!("name another under `harness` in {}", agent.file);
        return Err(Reason::new(Code::AgentMissing, message).with_hint(hint));
    }
    Ok(choices)
}

/// The first usable harness that is not down.
pub fn choose(
    agent: &Agent,
    settings: &Settings,
    card: Option<&CardSpec>,
    outages: &BTreeMap<String, Outage>,
) -> Result<Choice, Reason> {
    let mut down = Vec::new();
    for choice in usable(agent, settings, card)? {
        match outage_holding(outages, &choice.name, choice.model_for(agent)) {
            Some((key, _)) => down.push(key.as_str()),
            None => return Ok(choice),
        }
    }
    let message = format!("every harness that can do it is down: {}", down.join(", "));
    Err(Reason::new(Code::HarnessDown, message).with_hint("relevo health"))
}

/// Why the harness cannot be used, in words that go on from its name.
fn objection(harness: &Harness, agent: &Agent, card: Option<&CardSpec>) -> Option<&'static str> {
    let kind = harness.kind();
    if agent.hooks.is_some() && !kind.abilities().runs_hooks {
        return Some("would drop its hooks");
    }
    if kind.style() == Style::BareModel && card.is_some_and(|card| !has_one_output_file(card)) {
        return Some("needs a card with one output file, for its reply");
    }
    None
}

fn has_one_output_file(card: &CardSpec) -> bool {
    match &card.outputs[..] {
        // The braces of a template that is yet to be filled are no pattern.
        [only] => {
            (has_placeholder(only) || !is_own_glob(only, card.item())) && !only.ends_with('/')
        }
        _ => false,
    }
}

fn missing(error: &Error) -> Reason {
    let comfort = "(the card goes on by itself once the agent can be used)";
    let hint = match error.hint() {
        Some(cure) => format!("{cure} {comfort}"),
        None => comfort.to_owned(),
    };
    Reason::new(Code::AgentMissing, error.to_string()).with_hint(hint)
}
