//! The card for one run of a flow, checked in full before anything starts.

use relevo_core::{CardSpec, Error, Result, Time};
use relevo_definitions::fields::Fields;
use relevo_definitions::flows::{Flow, Instantiator, Need, Values};
use relevo_definitions::workspace::Workspace;

use crate::admission::admit;

/// Says whether a file, folder or glob is there, from the workspace.
pub type Exists<'a> = &'a dyn Fn(&str) -> bool;

fn instantiate(
    workspace: &Workspace,
    flow: &Flow,
    values: Values,
    own: Fields,
) -> Result<(CardSpec, Vec<Need>)> {
    let settings = workspace.settings.current();
    Instantiator::run(
        &workspace.flows,
        &|card| admit(card, workspace, &settings),
        flow,
        values,
        own,
    )
}

pub fn run_card(
    workspace: &Workspace,
    flow: &Flow,
    values: Values,
    own: Fields,
    exists: Exists,
) -> Result<CardSpec> {
    let (card, needs) = instantiate(workspace, flow, values, own)?;
    needs
        .into_iter()
        .find(|need| !exists(&need.path))
        .map_or(Ok(card), |need| Err(need.error))
}

/// What a run would look like, with stand-ins for what only a run knows. The error is one that every run would meet.
pub fn sample(workspace: &Workspace, flow: &Flow, exists: Exists) -> Result<CardSpec> {
    let is_triggered = !flow.disabled && (flow.schedule.is_some() || flow.watch.is_some());
    let required = flow
        .params
        .iter()
        .filter(|(_, default)| default.is_none() && !is_triggered)
        .map(|(name, _)| (name.clone(), name.clone()));
    let item = (flow.watch.is_some() || flow.schedule.is_none()).then(|| "item".to_owned());
    let (card, needs) = instantiate(
        workspace,
        flow,
        Values {
            date: flow.date_at(Time::now()),
            params: required.collect(),
            item,
            ..Values::default()
        },
        Fields::new(),
    )?;
    // A flow with no trigger may be a step of another, which writes its inputs.
    needs
        .into_iter()
        .find(|need| is_triggered && !need.is_templated && !exists(&need.path))
        .map_or(Ok(card), |need| Err(need.error))
}

/// Each flow that cannot run, by name.
pub fn broken_flows(workspace: &Workspace, exists: Exists) -> Vec<(String, Error)> {
    let entries = workspace.flows.entries();
    let problem = |(at, entry): (
        usize,
        &std::sync::Arc<relevo_definitions::library::Entry<Flow>>,
    )| {
        let error = match entries[..at]
            .iter()
            .find(|earlier| earlier.name == entry.name)
        {
            Some(earlier) => Error::invalid(format!(
                "{} is already called `{}`",
                earlier.file, entry.name
            ))
            .at(&entry.file),
            None => entry
                .parsed
                .clone()
                .and_then(|flow| sample(workspace, &flow, exists))
                .err()?,
        };
        Some((entry.name.clone(), error))
    };
    entries.iter().enumerate().filter_map(problem).collect()
}

/// Makes a run wait for the flow's earlier ones.
pub fn queue_behind_others(card: &mut CardSpec, flow: &Flow) {
    card.locks.push(format!("flow:{}", flow.name));
}
