//! Agents' files, and the clients that run them.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::time::Duration;

use relevo_definitions::helper::run_briefly;
use relevo_definitions::settings::Harness;
use relevo_definitions::workspace::Workspace;

use super::{Diagnosis, Level};
use crate::admission::require_spawnable;
use crate::agents::usable;
use crate::credentials::harness_variables;

pub fn check_agents(workspace: &Workspace, search_path: &str) -> Vec<Diagnosis> {
    let (settings, entries) = (workspace.settings.current(), workspace.agents.entries());
    let (mut found, mut names, mut harnesses) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for entry in &entries {
        let here = |diagnosis| Diagnosis {
            file: Some(entry.file.clone()),
            ..diagnosis
        };
        let agent = match &entry.parsed {
            Ok(agent) => agent,
            Err(error) => {
                found.push(Diagnosis::of_error("agent_broken", error));
                continue;
            }
        };
        if !names.insert(&entry.name) {
            found.push(here(Diagnosis::new(
                Level::Warning,
                "agent_shadowed",
                format!(
                    "an earlier file has the name `{}`, so this one is not used",
                    entry.name
                ),
            )));
        }
        found.extend(agent.doubts.iter().map(|doubt| Diagnosis {
            level: Level::Warning,
            ..Diagnosis::of_error("unknown_field", doubt)
        }));
        let is_in_own_toolbox = |name: &str| {
            agent.name.split_once(':').is_some_and(|(toolbox, _)| {
                entries
                    .iter()
                    .any(|entry| entry.name == format!("{toolbox}:{name}"))
            })
        };
        let unspawnable = agent
            .spawns
            .iter()
            .filter(|name| !is_in_own_toolbox(name))
            .filter_map(|name| require_spawnable(name, workspace, &settings).err());
        found.extend(unspawnable.map(|error| here(Diagnosis::of_error("agent_missing", &error))));
        match usable(agent, &settings, None) {
            Ok(choices) => harnesses.extend(choices.into_iter().map(|choice| choice.name)),
            Err(reason) => found.push(here(Diagnosis::of_reason(Level::Error, reason))),
        }
    }
    let has_dollar_budget = settings.budget.usd_per_day.is_some()
        || entries
            .iter()
            .flat_map(|entry| &entry.parsed)
            .any(|agent| agent.usd_per_day.is_some());
    let reports_dollars = |name: &&String| {
        settings
            .harness_named(name)
            .is_ok_and(|harness| harness.kind().abilities().reports_dollars)
    };
    for name in harnesses
        .iter()
        .filter(|name| has_dollar_budget && settings.prices.is_empty() && !reports_dollars(name))
    {
        let message = format!(
            "the harness `{name}` reports no dollars, so a budget in dollars does not count it"
        );
        found.push(
            Diagnosis::new(Level::Warning, "cost_unknown", message)
                .with_hint("add its model under [prices], or use `attempts_per_day`"),
        );
    }
    found.extend((found.is_empty() && !entries.is_empty()).then(|| {
        Diagnosis::new(
            Level::Ok,
            "agents",
            format!("all {} agents load", entries.len()),
        )
    }));
    found.extend(harnesses.iter().filter_map(|name| {
        Some(check_harness(
            workspace,
            name,
            &settings.harness_named(name).ok()?,
            search_path,
        ))
    }));
    found
}

/// Asks the client itself, where it can say without calling a model.
fn check_harness(
    workspace: &Workspace,
    name: &str,
    harness: &Harness,
    search_path: &str,
) -> Diagnosis {
    let fine =
        |what: &str| Diagnosis::new(Level::Ok, "harness", format!("the harness `{name}` {what}"));
    let Some(program) = harness.command.first() else {
        return fine("is set up; its server is not called");
    };
    let Ok(program) = which::which_in(program, Some(search_path), &workspace.root) else {
        return Diagnosis::new(
            Level::Error,
            "harness_missing",
            format!("`{program}`, the program of the harness `{name}`, is not on the PATH ({search_path})"),
        )
        .with_hint("install it, or give its full path as `command` under [harnesses]");
    };
    let variables = harness_variables(harness, workspace).unwrap_or_default();
    let names: Vec<_> = variables.keys().map(String::as_str).collect();
    let Some(status) = harness.kind().login_check(&names) else {
        return fine("is installed; its login cannot be checked without a model call");
    };
    let mut command = Command::new(program);
    command
        .args(&harness.command[1..])
        .args(status)
        .env("PATH", search_path)
        .envs(variables)
        .current_dir(&workspace.root)
        .stdin(Stdio::null());
    match run_briefly(&mut command, Duration::from_secs(20)) {
        Ok(_) => {
            fine("is installed, and has a login; only a model call shows whether that has expired")
        }
        Err(cause) => Diagnosis::new(
            Level::Error,
            "not_signed_in",
            format!(
                "the harness `{name}` is not signed in: `{}` {cause}",
                status.join(" ")
            ),
        )
        .with_hint("sign in with its own program, as the user that runs the server"),
    }
}
