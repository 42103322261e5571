//! Checks a new or edited card against the workspace, so that a mistake is refused now rather than found at night.

use relevo_core::internal::{HUMAN_REVIEW, composed};
use relevo_core::{CardSpec, Error, Result};
use relevo_definitions::agents::Agent;
use relevo_definitions::fields::with_defaults;
use relevo_definitions::names::suggestion;
use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::{Workspace, expand_home};

use crate::agents::usable;

pub fn admit(card: &mut CardSpec, workspace: &Workspace, settings: &Settings) -> Result<()> {
    if let Some(agent) = card.agent.as_ref().map(|name| workspace.agents.get(name)).transpose()? {
        *card = CardSpec { agent: Some(composed(&agent.name)), ..with_defaults(card, &agent.card_defaults)? };
        usable(&agent, settings, Some(card))
            .map_err(|reason| Error::invalid(reason.message).with_hint(reason.hint.unwrap_or_default()))?;
    }
    for name in card.escalate.iter().chain(card.review.iter().filter(|reviewer| *reviewer != HUMAN_REVIEW)) {
        workspace.agents.get(name)?;
    }
    card.secrets.iter().try_for_each(|name| require("secret", "[secrets]", name, settings.secrets.keys()))?;
    card.notify.iter().try_for_each(|name| require("channel", "[channels]", name, settings.channels.keys()))?;
    if card.run.is_none() && card.agent.is_none() && card.notify.is_none() && card.steps.is_empty() {
        refuse_for_outside_worker(card)?;
    } else if !card.needs.is_empty() {
        return Err(Error::invalid("`needs` chooses among outside workers, and this card is run by the engine"));
    }
    // One spelling for each path, so that locks and skips see when two cards mean the same file.
    let root = format!("{}/", composed(&workspace.root.to_string_lossy()));
    let from_workspace = card.inputs.iter_mut().chain(&mut card.outputs).filter(|_| card.dir.is_none());
    let shorten = |path: &mut String| {
        *path = composed(path).strip_prefix(&root).filter(|rest| !rest.is_empty()).unwrap_or(path).to_owned()
    };
    from_workspace.for_each(shorten);
    card.dir.iter_mut().for_each(|dir| *dir = expand_home(dir).to_string_lossy().into_owned());
    card.dir.iter_mut().for_each(shorten);
    Ok(())
}

/// What an attempt may not put in a card that it adds or edits. `own` is its own card.
pub fn admit_from_attempt(card: &CardSpec, own: &CardSpec) -> Result<()> {
    match card.secrets.iter().find(|name| !own.secrets.contains(name)) {
        Some(name) => {
            Err(Error::refused(format!("a card cannot grant the secret {name}, which it does not have itself"))
                .with_hint("name it in the `secrets` of the card that adds this one"))
        }
        None => Ok(()),
    }
}

/// What an agent may not put in a card, as it wrote it: before its executor's own defaults are added.
pub fn admit_from_agent(card: &CardSpec, agent: &Agent) -> Result<()> {
    let own_commands = [
        ("run", card.run.is_some()),
        ("check", card.check.is_some()),
        ("when", card.when.is_some()),
        ("dir", card.dir.is_some()),
    ];
    let own_variables = ("env", card.env.keys().any(|name| !name.starts_with("RELEVO_PARAM_")));
    if let Some((field, _)) = own_commands.into_iter().chain([own_variables]).find(|(_, given)| *given) {
        return Err(Error::refused(format!(
            "an agent cannot set `{field}`: what is run, and where, is for people to say"
        )));
    }
    let executor = match card {
        CardSpec { flow: Some(flow), .. } => format!("flow:{flow}"),
        CardSpec { agent: Some(agent), .. } => agent.clone(),
        other => other.executor().to_string(),
    };
    let helpers = card.escalate.iter().chain(card.review.iter().filter(|reviewer| *reviewer != HUMAN_REVIEW));
    [&executor].into_iter().chain(helpers).try_for_each(|name| require_may_spawn(agent, name))
}

pub fn require_may_spawn(agent: &Agent, name: &str) -> Result<()> {
    if agent.spawns.iter().any(|allowed| composed(allowed) == composed(name)) {
        return Ok(());
    }
    let allowed = if agent.spawns.is_empty() { "nothing".to_owned() } else { agent.spawns.join(", ") };
    Err(Error::refused(format!("the agent `{}` may not spawn `{name}`", agent.name))
        .with_hint(format!("`spawns` in {} allows {allowed}", agent.file)))
}

/// Whether an entry of `spawns` names something that exists.
pub fn require_spawnable(name: &str, workspace: &Workspace, settings: &Settings) -> Result<()> {
    match name.split_once(':') {
        Some(("notify", channel)) => require("channel", "[channels]", channel, settings.channels.keys()),
        Some(("flow", flow)) => workspace.flows.get(flow).map(drop),
        Some(("queue", _)) => Ok(()),
        _ => workspace.agents.get(name).map(drop),
    }
}

fn refuse_for_outside_worker(card: &CardSpec) -> Result<()> {
    if card.isolation.is_some() || card.escalate.is_some() {
        return Err(Error::invalid("`isolation` and `escalate` are for cards that the engine runs"));
    }
    if card.silence.is_some() {
        return Err(Error::invalid("`silence` is for cards that the engine runs")
            .with_hint("an outside worker's limit is `claim --lease`"));
    }
    Ok(())
}

fn require<'a>(what: &str, table: &str, name: &str, known: impl Iterator<Item = &'a String>) -> Result<()> {
    let known: Vec<_> = known.map(String::as_str).collect();
    if known.contains(&name) {
        return Ok(());
    }
    let hint = suggestion(name, &known).unwrap_or_else(|| format!("define it under {table} in relevo.toml"));
    Err(Error::invalid(format!("the settings have no {what} `{name}`")).with_hint(hint))
}
