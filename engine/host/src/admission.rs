//! Checks a new or edited card against the workspace, so that a mistake is refused now rather than
//! found at night.
//!
//! Admission also completes the card: it gets its agent's defaults, and each name and path gets one
//! spelling. [`admit_anyones`] is what every card goes through. The other functions add what only a
//! person, an attempt or an agent is held to.

use std::collections::BTreeMap;

use relevo_core::internal::{HUMAN_REVIEW, SERVER_TAG, composed};
use relevo_core::{CardSpec, Error, Result};
use relevo_definitions::agents::owning_skill;
use relevo_definitions::fields::with_defaults;
use relevo_definitions::names::{as_known, suggestion};
use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::{Workspace, expand_home};

use crate::agents::usable;
use crate::skills::{SkillSet, Spawning, find, toolbox_of};

/// Admits a person's card, or a flow's.
pub fn admit(card: &mut CardSpec, workspace: &Workspace, settings: &Settings) -> Result<()> {
    admit_anyones(card, workspace, settings)?;
    refuse_what_is_for_agents(card, workspace)
}

/// Checks and completes a card, whoever wrote it.
pub fn admit_anyones(
    card: &mut CardSpec,
    workspace: &Workspace,
    settings: &Settings,
) -> Result<()> {
    if !card.skills.is_empty() && card.agent.is_none() && card.escalate.is_none() {
        return Err(Error::invalid("`skills` are for a card that an agent does"));
    }
    if card.result.is_some() && (!card.steps.is_empty() || card.notify.is_some()) {
        return Err(Error::invalid(
            "`result` goes on the card or step whose worker hands it in",
        ));
    }

    resolve_agent(card, workspace, settings)?;
    resolve_helpers(card, workspace)?;
    for name in &card.secrets {
        require_defined("secret", name, &settings.secrets)?;
    }
    if let Some(name) = &mut card.notify {
        *name = as_known(name, settings.channels.keys().map(String::as_str)).to_owned();
        require_defined("channel", name, &settings.channels)?;
    }
    if is_for_outside_worker(card) {
        refuse_what_needs_the_engine(card)?;
    } else {
        require_place_to_run(card)?;
    }
    card.limited_labels = card
        .labels
        .iter()
        .filter(|label| settings.labels.contains_key(*label))
        .cloned()
        .collect();
    normalize_paths(card, workspace);
    Ok(())
}

/// Refuses what an attempt may not put in a card that it adds or edits. `own` is its own card.
pub fn admit_from_attempt(card: &CardSpec, own: &CardSpec) -> Result<()> {
    let Some(name) = card.secrets.iter().find(|name| !own.secrets.contains(name)) else {
        return Ok(());
    };
    let cause = format!("a card cannot grant the secret {name}, which it does not have itself");
    Err(Error::refused(cause).with_hint("name it in the `secrets` of the card that adds this one"))
}

/// Refuses what an agent may not put in a card. It must be given the card as the agent wrote it,
/// before the defaults of the card's own executor are added.
pub fn admit_from_agent(card: &mut CardSpec, skills: &SkillSet, spawning: &Spawning) -> Result<()> {
    if let Some(field) = field_that_leads_to_a_shell(card) {
        return Err(Error::refused(format!(
            "an agent cannot set `{field}`: what is run, and where, is for people to say"
        )));
    }
    if let Some(flow) = &card.flow {
        spawning.require(&format!("flow:{flow}"))?;
    } else if let Some(agent) = &mut card.agent {
        *agent = spawning.require(agent)?;
    } else {
        spawning.require(&card.executor().to_string())?;
    }
    for helper in helpers(card) {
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

/// Fails unless this entry of a profile's `spawns` names something that exists.
pub fn require_spawnable(name: &str, workspace: &Workspace, settings: &Settings) -> Result<()> {
    match name.split_once(':') {
        Some(("notify", channel)) => require_defined("channel", channel, &settings.channels),
        Some(("flow", flow)) => workspace.flows.get(flow).map(drop),
        // A queue exists as soon as a card names it.
        Some(("queue", _)) => Ok(()),
        _ => workspace.agents.get(name).map(drop),
    }
}

/// Adds the defaults of the card's agent, and checks that some harness can do the card.
fn resolve_agent(card: &mut CardSpec, workspace: &Workspace, settings: &Settings) -> Result<()> {
    let Some(name) = &card.agent else {
        return Ok(());
    };
    let agent = workspace.agents.get(name)?;
    *card = with_defaults(card, &agent.card_defaults)?;
    card.agent = Some(composed(&agent.name));
    if let Err(reason) = usable(&agent, settings, Some(card)) {
        return Err(Error::invalid(reason.message).with_hint(reason.hint.unwrap_or_default()));
    }
    Ok(())
}

fn resolve_helpers(card: &mut CardSpec, workspace: &Workspace) -> Result<()> {
    for reviewer in card.review.iter_mut() {
        if reviewer.eq_ignore_ascii_case(HUMAN_REVIEW) {
            reviewer.make_ascii_lowercase();
        }
    }
    for helper in helpers(card) {
        *helper = composed(&workspace.agents.get(helper)?.name);
    }
    Ok(())
}

/// The agents that the card escalates to, or is reviewed by.
fn helpers(card: &mut CardSpec) -> impl Iterator<Item = &mut String> {
    let reviewers = card.review.iter_mut().filter(|name| *name != HUMAN_REVIEW);
    card.escalate.iter_mut().chain(reviewers)
}

/// `what` is the singular of the table's name in the settings.
fn require_defined<T>(what: &str, name: &str, table: &BTreeMap<String, T>) -> Result<()> {
    if table.contains_key(name) {
        return Ok(());
    }
    let known: Vec<_> = table.keys().map(String::as_str).collect();
    let hint = suggestion(name, &known)
        .unwrap_or_else(|| format!("define it under [{what}s] in relevo.toml"));
    Err(Error::invalid(format!("the settings have no {what} `{name}`")).with_hint(hint))
}

fn is_for_outside_worker(card: &CardSpec) -> bool {
    card.run.is_none() && card.agent.is_none() && card.notify.is_none() && card.steps.is_empty()
}

fn refuse_what_needs_the_engine(card: &CardSpec) -> Result<()> {
    if card.isolation.is_some() || card.escalate.is_some() {
        return Err(Error::invalid(
            "`isolation` and `escalate` are for cards that the engine runs",
        ));
    }
    if card.silence.is_some() {
        let hint = "an outside worker's limit is `claim --lease`";
        return Err(Error::invalid("`silence` is for cards that the engine runs").with_hint(hint));
    }
    Ok(())
}

/// A card that needs a worker's tag, but cannot leave the server, would wait for ever.
fn require_place_to_run(card: &CardSpec) -> Result<()> {
    if card.needs.iter().all(|need| need == SERVER_TAG) {
        return Ok(());
    }
    let must_stay = card.notify.is_some()
        || !card.steps.is_empty()
        || !card.can_travel()
        || card.needs.iter().any(|need| need == SERVER_TAG);
    if must_stay {
        let cause = "`needs` sends this card to a worker, and it can run only on the server";
        let hint = "a worker gets commands and agents with paths inside the workspace, \
            and without `isolation`";
        return Err(Error::invalid(cause).with_hint(hint));
    }
    Ok(())
}

/// Gives each path one spelling, so that locks and skips see when two cards mean the same file.
fn normalize_paths(card: &mut CardSpec, workspace: &Workspace) {
    // In a flow's cards that has been done already, and there a `~` is the name of an item.
    if card.item().is_none() {
        let lists = [&mut card.inputs, &mut card.outputs, &mut card.derives_from];
        for path in lists
            .into_iter()
            .flatten()
            .chain(&mut card.body_file)
            .filter(|path| path.starts_with('~'))
        {
            *path = expand_home(path).to_string_lossy().into_owned();
        }
    }
    if card.inputs.is_empty() && card.outputs.is_empty() && card.dir.is_none() {
        return;
    }
    let root = format!("{}/", composed(&workspace.root.to_string_lossy()));
    // With a `dir`, the other paths start from there and not from the workspace.
    if let Some(dir) = &mut card.dir {
        *dir = expand_home(dir).to_string_lossy().into_owned();
        make_relative(dir, &root);
        return;
    }
    for path in card.inputs.iter_mut().chain(&mut card.outputs) {
        make_relative(path, &root);
    }
}

/// Leaves a path as it is unless it lies below `root`, which ends with a slash.
fn make_relative(path: &mut String, root: &str) {
    if let Some(rest) = composed(path).strip_prefix(root)
        && !rest.is_empty()
    {
        *path = rest.to_owned();
    }
}

fn field_that_leads_to_a_shell(card: &CardSpec) -> Option<&'static str> {
    // A flow's params travel as variables, and are the only ones that an agent may set.
    let sets_variable = card
        .env
        .keys()
        .any(|name| !name.starts_with("RELEVO_PARAM_"));
    let fields = [
        ("run", card.run.is_some()),
        ("check", card.check.is_some()),
        ("when", card.when.is_some()),
        ("dir", card.dir.is_some()),
        ("env", sets_variable),
        ("merge", card.merge.is_some()),
    ];
    let (field, _) = fields.into_iter().find(|&(_, is_set)| is_set)?;
    Some(field)
}

/// Only an agent may name a skill with `user-invocable: false`, or use a skill's own agent without
/// naming that skill.
fn refuse_what_is_for_agents(card: &CardSpec, workspace: &Workspace) -> Result<()> {
    let mut skills = Vec::new();
    // Listing the skills reads the disk, which most cards have no need of.
    if !card.skills.is_empty() {
        let entries = workspace.skills.entries();
        let toolbox = card.agent.as_deref().and_then(toolbox_of);
        for name in &card.skills {
            skills.push(find(workspace, &entries, name, toolbox)?);
        }
    }
    if let Some(skill) = skills.iter().find(|skill| skill.for_agents_only) {
        return Err(Error::invalid(format!(
            "the skill `{}` has `user-invocable: false`, so only agents load it",
            skill.name
        )));
    }
    for agent in card.agent.iter().chain(&card.escalate).chain(&card.review) {
        if let Some(owner) = owning_skill(agent)
            && skills.iter().all(|skill| skill.name != owner)
        {
            let cause = format!("the agent `{agent}` is private to the skill `{owner}`");
            let hint = "name that skill in the card's `skills` too";
            return Err(Error::invalid(cause).with_hint(hint));
        }
    }
    Ok(())
}
