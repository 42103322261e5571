//! Checks a new or edited card against the workspace, so that a mistake is refused now rather than found at night.

use relevo_core::internal::{HUMAN_REVIEW, SERVER_TAG, composed};
use relevo_core::{CardSpec, Error, Result};
use relevo_definitions::agents::owning_skill;
use relevo_definitions::fields::with_defaults;
use relevo_definitions::names::{as_known, suggestion};
use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::{Workspace, expand_home};

use crate::agents::usable;
use crate::skills::{SkillSet, Spawning, find};

/// For a person's card, or a flow's.
pub fn admit(card: &mut CardSpec, workspace: &Workspace, settings: &Settings) -> Result<()> {
    admit_anyones(card, workspace, settings)?;
    refuse_from_person(card, workspace)
}

pub fn admit_anyones(
    card: &mut CardSpec,
    workspace: &Workspace,
    settings: &Settings,
) -> Result<()> {
    if !card.skills.is_empty() && card.agent.is_none() && card.escalate.is_none() {
        return Err(Error::invalid("`skills` are for a card that an agent does"));
    }
    if let Some(agent) = card
        .agent
        .as_ref()
        .map(|name| workspace.agents.get(name))
        .transpose()?
    {
        *card = CardSpec {
            agent: Some(composed(&agent.name)),
            ..with_defaults(card, &agent.card_defaults)?
        };
        usable(&agent, settings, Some(card)).map_err(|reason| {
            Error::invalid(reason.message).with_hint(reason.hint.unwrap_or_default())
        })?;
    }
    card.review
        .iter_mut()
        .filter(|reviewer| reviewer.eq_ignore_ascii_case(HUMAN_REVIEW))
        .for_each(|human| human.make_ascii_lowercase());
    for name in card.escalate.iter_mut().chain(
        card.review
            .iter_mut()
            .filter(|reviewer| *reviewer != HUMAN_REVIEW),
    ) {
        *name = composed(&workspace.agents.get(name)?.name);
    }
    card.notify.iter_mut().for_each(|name| {
        *name = as_known(name, settings.channels.keys().map(String::as_str)).to_owned()
    });
    card.secrets
        .iter()
        .try_for_each(|name| require("secret", "[secrets]", name, settings.secrets.keys()))?;
    card.notify
        .iter()
        .try_for_each(|name| require("channel", "[channels]", name, settings.channels.keys()))?;
    if card.run.is_none() && card.agent.is_none() && card.notify.is_none() && card.steps.is_empty()
    {
        refuse_for_outside_worker(card)?;
    } else if card.needs.iter().any(|need| need != SERVER_TAG)
        && (card.notify.is_some()
            || !card.steps.is_empty()
            || !card.can_travel()
            || card.needs.iter().any(|need| need == SERVER_TAG))
    {
        return Err(Error::invalid("`needs` sends this card to a worker, and it can run only on the server")
            .with_hint("a worker gets commands and agents with paths inside the workspace, and without `isolation`"));
    }
    if card.inputs.is_empty() && card.outputs.is_empty() && card.dir.is_none() {
        return Ok(());
    }
    // One spelling for each path, so that locks and skips see when two cards mean the same file.
    let root = format!("{}/", composed(&workspace.root.to_string_lossy()));
    let from_workspace = card
        .inputs
        .iter_mut()
        .chain(&mut card.outputs)
        .filter(|_| card.dir.is_none());
    let shorten = |path: &mut String| {
        *path = composed(path)
            .strip_prefix(&root)
            .filter(|rest| !rest.is_empty())
            .unwrap_or(path)
            .to_owned()
    };
    from_workspace.for_each(shorten);
    card.dir
        .iter_mut()
        .for_each(|dir| *dir = expand_home(dir).to_string_lossy().into_owned());
    card.dir.iter_mut().for_each(shorten);
    Ok(())
}

/// What an attempt may not put in a card that it adds or edits. `own` is its own card.
pub fn admit_from_attempt(card: &CardSpec, own: &CardSpec) -> Result<()> {
    match card.secrets.iter().find(|name| !own.secrets.contains(name)) {
        Some(name) => Err(Error::refused(format!(
            "a card cannot grant the secret {name}, which it does not have itself"
        ))
        .with_hint("name it in the `secrets` of the card that adds this one")),
        None => Ok(()),
    }
}

/// What an agent may not put in a card, as it wrote it: before its executor's own defaults are added.
pub fn admit_from_agent(card: &mut CardSpec, skills: &SkillSet, spawning: &Spawning) -> Result<()> {
    let own_commands = [
        ("run", card.run.is_some()),
        ("check", card.check.is_some()),
        ("when", card.when.is_some()),
        ("dir", card.dir.is_some()),
    ];
    let own_variables = (
        "env",
        card.env
            .keys()
            .any(|name| !name.starts_with("RELEVO_PARAM_")),
    );
    if let Some((field, _)) = own_commands
        .into_iter()
        .chain([own_variables])
        .find(|(_, given)| *given)
    {
        return Err(Error::refused(format!(
            "an agent cannot set `{field}`: what is run, and where, is for people to say"
        )));
    }
    match (&card.flow, card.agent.as_mut()) {
        (Some(flow), _) => spawning.require(&format!("flow:{flow}")).map(drop)?,
        (None, Some(agent)) => *agent = spawning.require(agent)?,
        (None, None) => spawning.require(&card.executor().to_string()).map(drop)?,
    }
    for helper in card.escalate.iter_mut().chain(
        card.review
            .iter_mut()
            .filter(|reviewer| *reviewer != HUMAN_REVIEW),
    ) {
        *helper = spawning.require(helper)?;
    }
    for name in &mut card.skills {
        let skill = skills.get(name)?;
        if skill.for_people_only {
            return Err(Error::refused(format!(
                "only a person's card or flow may name the skill `{name}`"
            )));
        }
        *name = skill.file.clone();
    }
    Ok(())
}

/// What only an agent may do: name a skill with `user-invocable: false`, or use a skill's agent without that skill.
fn refuse_from_person(card: &CardSpec, workspace: &Workspace) -> Result<()> {
    let entries = if card.skills.is_empty() {
        Vec::new()
    } else {
        workspace.skills.entries()
    };
    let toolbox = card
        .agent
        .as_ref()
        .and_then(|agent| agent.split_once(':'))
        .map(|(toolbox, _)| toolbox);
    let skills = card
        .skills
        .iter()
        .map(|name| find(workspace, &entries, name, toolbox))
        .collect::<Result<Vec<_>>>()?;
    if let Some(skill) = skills.iter().find(|skill| skill.for_agents_only) {
        return Err(Error::invalid(format!(
            "the skill `{}` has `user-invocable: false`, so only agents load it",
            skill.name
        )));
    }
    let mut agents = card
        .agent
        .iter()
        .chain(&card.escalate)
        .chain(&card.review)
        .filter_map(|name| Some((name, owning_skill(name)?)));
    match agents.find(|(_, owner)| skills.iter().all(|skill| skill.name != *owner)) {
        Some((name, owner)) => Err(Error::invalid(format!(
            "the agent `{name}` is private to the skill `{owner}`"
        ))
        .with_hint("name that skill in the card's `skills` too")),
        None => Ok(()),
    }
}

/// Whether an entry of `spawns` names something that exists.
pub fn require_spawnable(name: &str, workspace: &Workspace, settings: &Settings) -> Result<()> {
    match name.split_once(':') {
        Some(("notify", channel)) => {
            require("channel", "[channels]", channel, settings.channels.keys())
        }
        Some(("flow", flow)) => workspace.flows.get(flow).map(drop),
        Some(("queue", _)) => Ok(()),
        _ => workspace.agents.get(name).map(drop),
    }
}

fn refuse_for_outside_worker(card: &CardSpec) -> Result<()> {
    if card.isolation.is_some() || card.escalate.is_some() {
        return Err(Error::invalid(
            "`isolation` and `escalate` are for cards that the engine runs",
        ));
    }
    if card.silence.is_some() {
        return Err(
            Error::invalid("`silence` is for cards that the engine runs")
                .with_hint("an outside worker's limit is `claim --lease`"),
        );
    }
    Ok(())
}

fn require<'a>(
    what: &str,
    table: &str,
    name: &str,
    known: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let known: Vec<_> = known.map(String::as_str).collect();
    if known.contains(&name) {
        return Ok(());
    }
    let hint = suggestion(name, &known)
        .unwrap_or_else(|| format!("define it under {table} in relevo.toml"));
    Err(Error::invalid(format!("the settings have no {what} `{name}`")).with_hint(hint))
}
