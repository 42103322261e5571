//! The card for one run of a flow, checked in full before anything starts.
//!
//! The definitions crate fills in the flow's templates. This module has each step admitted, and
//! checks that the inputs which no step writes are there.

use relevo_core::{CardSpec, Error, Result, Time};
use relevo_definitions::fields::Fields;
use relevo_definitions::flows::{Flow, Instantiator, Need, Values};
use relevo_definitions::library::Entry;
use relevo_definitions::workspace::Workspace;
use relevo_runner::Place;

use crate::admission::admit;

/// Says whether a file, a folder or a match of a glob is there, given its path from the workspace.
pub type Exists<'a> = &'a dyn Fn(&str) -> bool;

/// The card for a run with these values. Its `own` fields win over the flow's.
pub fn run_card(
    workspace: &Workspace,
    flow: &Flow,
    values: Values,
    own: Fields,
    exists: Exists,
) -> Result<CardSpec> {
    let (card, needs) = instantiate(workspace, flow, values, own)?;
    for need in needs {
        if !exists(&need.path) {
            return Err(need.error);
        }
    }
    Ok(card)
}

/// What a run would look like, with stand-ins for what only a run knows. An error is one that every
/// run would meet.
pub fn sample(workspace: &Workspace, flow: &Flow, exists: Exists) -> Result<CardSpec> {
    let (card, needs) = instantiate(workspace, flow, stand_ins(flow), Fields::new())?;
    if let Some(webhook) = &flow.webhook
        && !workspace
            .settings
            .current()
            .secrets
            .contains_key(&webhook.secret)
    {
        let error = Error::invalid(format!("the settings have no secret `{}`", webhook.secret));
        return Err(error
            .at(flow.place(&["webhook"], None))
            .with_hint("define it under [secrets] in relevo.toml"));
    }
    // A flow with no trigger may be a step of another, which writes its inputs.
    if !is_triggered(flow) {
        return Ok(card);
    }
    for need in needs {
        if !need.is_templated && !exists(&need.path) {
            return Err(need.error);
        }
    }
    Ok(card)
}

/// Each flow that cannot run: its name, and why.
pub fn broken_flows(workspace: &Workspace, exists: Exists) -> Vec<(String, Error)> {
    let entries = workspace.flows.entries();
    let mut broken = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let namesake = entries[..index]
            .iter()
            .find(|other| other.name == entry.name);
        let problem = match namesake {
            Some(namesake) => Some(name_taken(entry, namesake)),
            None => problem_of(workspace, entry, exists),
        };
        if let Some(problem) = problem {
            broken.push((entry.name.clone(), problem));
        }
    }
    broken
}

/// Makes a run wait for the flow's earlier ones.
pub fn queue_behind_others(card: &mut CardSpec, flow: &Flow) {
    card.locks.push(format!("flow:{}", flow.name));
}

/// Why the flow's watch can match nothing, if that is so.
pub fn idle_watch(workspace: &Workspace, flow: &Flow) -> Option<Error> {
    if flow.disabled {
        return None;
    }
    let located = |error: Error| Some(error.at(flow.place(&["watch"], None)));
    if flow.has_blank_watch {
        let error = Error::invalid("its `watch` is blank, so it watches nothing");
        return located(error.with_hint("name some files, like `inbox/*.md`, or remove the line"));
    }
    let extent = Place::new(&workspace.root, None).extent(flow.watch.as_ref()?);
    // A single file may be yet to come, but its folder must be there.
    let is_there = extent.top.exists()
        || (extent.pattern.is_none()
            && extent.top.extension().is_some()
            && extent.top.parent()?.exists());
    if is_there {
        return None;
    }
    let folder = workspace.as_recorded(&extent.top.to_string_lossy());
    let error = Error::invalid(format!("it watches {folder}, which does not exist"));
    located(error.with_hint("make that folder, connect its disk, or correct `watch`"))
}

/// The card, and the inputs that none of its steps writes.
fn instantiate(
    workspace: &Workspace,
    flow: &Flow,
    values: Values,
    own: Fields,
) -> Result<(CardSpec, Vec<Need>)> {
    let settings = workspace.settings.current();
    let admit_step = |card: &mut CardSpec| admit(card, workspace, &settings);
    Instantiator::run(&workspace.flows, &admit_step, flow, values, own)
}

fn is_triggered(flow: &Flow) -> bool {
    !flow.disabled
        && (flow.schedule.is_some()
            || flow.watch.is_some()
            || flow.at_reboot
            || flow.webhook.is_some())
}

/// Only for what a real run would be given. A trigger gives no params, and a schedule no item.
fn stand_ins(flow: &Flow) -> Values {
    let mut values = Values {
        date: flow.date_at(Time::now()),
        ..Values::default()
    };
    if !is_triggered(flow) {
        let required = flow.params.iter().filter(|(_, default)| default.is_none());
        values.params = required
            .map(|(name, _)| (name.clone(), name.clone()))
            .collect();
    }
    if flow.watch.is_some() || flow.schedule.is_none() {
        values.item = Some("item".to_owned());
    }
    values
}

fn name_taken(entry: &Entry<Flow>, namesake: &Entry<Flow>) -> Error {
    let cause = format!("{} is already called `{}`", namesake.file, entry.name);
    Error::invalid(cause).at(&entry.file)
}

fn problem_of(workspace: &Workspace, entry: &Entry<Flow>, exists: Exists) -> Option<Error> {
    match &entry.parsed {
        Ok(flow) => sample(workspace, flow, exists).err(),
        Err(error) => Some(error.clone()),
    }
}
