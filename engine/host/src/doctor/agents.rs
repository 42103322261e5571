//! Agents' profiles, and the harnesses that they would use.

use std::collections::BTreeSet;
use std::sync::Arc;

use relevo_definitions::agents::Agent;
use relevo_definitions::library::Entry;
use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::Workspace;

use super::diagnosis::{Diagnosis, Level};
use super::harnesses::check_harness;
use crate::admission::require_spawnable;
use crate::agents::usable;
use crate::skills::toolbox_of;

/// Checks every profile, and then every harness that one can use. `search_path` is the server's
/// PATH.
pub fn check_agents(workspace: &Workspace, search_path: &str) -> Vec<Diagnosis> {
    let settings = workspace.settings.current();
    let entries = workspace.agents.entries();
    let mut found = Vec::new();
    let mut names = BTreeSet::new();
    let mut choices = Vec::new();
    for entry in &entries {
        let agent = match &entry.parsed {
            Ok(agent) => agent,
            Err(error) => {
                found.push(Diagnosis::of_error("agent_broken", error));
                continue;
            }
        };
        if !names.insert(&entry.name) {
            found.push(shadowed(entry));
        }
        for doubt in &agent.doubts {
            found.push(Diagnosis::of_doubt("unknown_field", doubt));
        }
        found.extend(check_spawns(workspace, &settings, agent, &entries));
        match usable(agent, &settings, None) {
            Ok(usable) => choices.extend(usable),
            Err(reason) => {
                found.push(Diagnosis::of_reason(Level::Error, reason).in_file(&entry.file));
            }
        }
    }
    choices.sort_by(|one, other| one.name.cmp(&other.name));
    choices.dedup_by(|one, other| one.name == other.name);

    if has_dollar_budget(&settings, &entries) && settings.prices.is_empty() {
        for choice in &choices {
            let client = choice.harness.client();
            if !client.abilities().reports_dollars && client.usual_model().is_none() {
                found.push(cost_unknown(&choice.name));
            }
        }
    }
    if found.is_empty() && !entries.is_empty() {
        found.push(Diagnosis::ok(
            "agents",
            format!("all {} agents load", entries.len()),
        ));
    }
    for choice in &choices {
        found.push(check_harness(
            workspace,
            &choice.name,
            &choice.harness,
            search_path,
        ));
    }
    found
}

fn shadowed(entry: &Entry<Agent>) -> Diagnosis {
    let name = &entry.name;
    let message = format!("an earlier file has the name `{name}`, so this one is not used");
    Diagnosis::warning("agent_shadowed", message).in_file(&entry.file)
}

/// Each entry of the agent's `spawns` that names nothing.
fn check_spawns(
    workspace: &Workspace,
    settings: &Settings,
    agent: &Agent,
    entries: &[Arc<Entry<Agent>>],
) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    for name in &agent.spawns {
        let is_in_own_toolbox = toolbox_of(&agent.name).is_some_and(|toolbox| {
            let full_name = format!("{toolbox}:{name}");
            entries.iter().any(|entry| entry.name == full_name)
        });
        if !is_in_own_toolbox && let Err(error) = require_spawnable(name, workspace, settings) {
            found.push(Diagnosis::of_error("agent_missing", &error).in_file(&agent.file));
        }
    }
    found
}

fn has_dollar_budget(settings: &Settings, entries: &[Arc<Entry<Agent>>]) -> bool {
    let mut agents = entries.iter().flat_map(|entry| &entry.parsed);
    settings.budget.usd_per_day.is_some() || agents.any(|agent| agent.usd_per_day.is_some())
}

fn cost_unknown(harness: &str) -> Diagnosis {
    let message = format!(
        "the harness `{harness}` reports no dollars, so a budget in dollars does not count it"
    );
    Diagnosis::warning("cost_unknown", message)
        .with_hint("add its model under [prices], or use `attempts_per_day`")
}
