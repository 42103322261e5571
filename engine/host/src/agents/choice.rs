//! Finds an agent's profile, and the harness that is to run it.

use std::collections::BTreeMap;
use std::sync::Arc;

use relevo_core::internal::{Outage, is_glob};
use relevo_core::{CardSpec, Code, Error, Reason};
use relevo_definitions::agents::Agent;
use relevo_definitions::settings::{Harness, Settings};
use relevo_definitions::workspace::Workspace;
use relevo_harness::Style;

/// A harness that can run an agent.
pub struct Choice {
    /// As the settings spell it.
    pub name: String,
    /// What the settings say of it.
    pub harness: Harness,
    /// Whether the agent would rather have another, which is down.
    pub is_fallback: bool,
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
        if !outages.contains_key(&choice.name) {
            return Ok(choice);
        }
        down.push(choice.name);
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
        [only] => !is_glob(only) && !only.ends_with('/'),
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
