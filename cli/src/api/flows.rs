//! Starting runs, and how each flow has fared.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use relevo_core::internal::Source;
use relevo_core::{Card, CardId, CardSpec, CardState, Error, ErrorKind, Result, Time};
use relevo_definitions::agents::owning_skill;
use relevo_definitions::fields::Fields;
use relevo_definitions::flows::{Flow, Values};
use relevo_service::runs::{run_card, sample};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::operation::Nothing;
use super::views::card_now;

/// A flow, and how it has fared.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct FlowView {
    pub name: String,
    pub file: String,
    pub description: String,
    pub steps: Vec<String>,
    /// With their defaults.
    pub params: BTreeMap<String, Option<String>>,
    pub schedule: Option<String>,
    pub timezone: Option<String>,
    /// Its next three firings.
    pub next: Vec<Time>,
    pub watch: Option<String>,
    pub tasks: Option<String>,
    pub enabled: bool,
    pub paused: bool,
    /// Why it cannot run, if it cannot.
    pub error: Option<Error>,
    pub last_run: Option<Time>,
    pub last_card: Option<CardId>,
    pub last_state: Option<CardState>,
    pub last_success: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    /// `item` stands for a watched file
    #[serde(default)]
    params: BTreeMap<String, String>,
    /// Like 2027-01-03 [default: today]
    date: Option<String>,
}

pub fn plan(call: &Call, NewRun { mut params, date }: NewRun) -> Result<CardSpec> {
    let flow = call.host.workspace.flows.get(call.param("flow"));
    let flow = flow.map_err(|error| {
        if error.place().is_none() {
            error.of_kind(ErrorKind::NotFound)
        } else {
            error
        }
    })?;
    let parse = |date: String| {
        date.parse()
            .ok()
            .filter(|_| date.len() <= "2027-01-03".len() && date.starts_with(char::is_numeric))
            .ok_or_else(|| {
                Error::invalid(format!("`{date}` is not a date"))
                    .with_hint("write it like 2027-01-03")
            })
    };
    let values = Values {
        date: date
            .map(parse)
            .transpose()?
            .unwrap_or_else(|| flow.date_at(Time::now())),
        item: params.remove("item"),
        params,
        ..Values::default()
    };
    run_card(
        &call.host.workspace,
        &flow,
        values,
        Fields::new(),
        &|path| call.host.exists(path),
    )
}

pub fn start(call: &Call, run: NewRun) -> Result<Card> {
    call.require_not_agent()?;
    let started = match plan(call, run) {
        Ok(card) => call.host.add_admitted(&call.asker(), vec![card])?,
        Err(refusal) => call.host.added_before(&call.asker(), refusal)?,
    };
    card_now(call, started.ids[0].into())
}

pub fn list(call: &Call, _: Nothing) -> Result<Vec<FlowView>> {
    let workspace = &call.host.workspace;
    let describe = |entry: &Arc<relevo_definitions::library::Entry<Flow>>| {
        let error = entry
            .parsed
            .clone()
            .and_then(|flow| sample(workspace, &flow, &|path| call.host.exists(path)))
            .err();
        let (name, view) = (
            entry.name.clone(),
            FlowView {
                name: entry.name.clone(),
                file: entry.file.clone(),
                error,
                ..FlowView::default()
            },
        );
        let (last, last_success, paused) = call.host.engine.look(move |state| {
            let mark = state.flow_marks().get(&name);
            let last = mark
                .and_then(|mark| mark.last_run)
                .map(|(card, time)| (time, (card, state.state_of(card))));
            (
                last,
                mark.and_then(|mark| mark.last_success),
                state.pauses().any(|(flow, _)| flow == Some(&name)),
            )
        })?;
        let (last_run, last) = last.unzip();
        let (last_card, last_state) = last.unzip();
        let view = FlowView {
            last_run,
            last_card,
            last_state,
            last_success,
            paused,
            ..view
        };
        let Ok(flow) = &entry.parsed else {
            return Ok(view);
        };
        Ok(FlowView {
            description: flow.description.clone(),
            steps: flow.steps.iter().map(|step| step.name.clone()).collect(),
            params: flow.params.clone(),
            schedule: flow.schedule.as_ref().map(|cron| cron.text.clone()),
            timezone: Some(flow.zone().name().to_owned()),
            next: flow
                .schedule
                .iter()
                .filter(|_| !flow.disabled)
                .flat_map(|cron| cron.after(Time::now(), flow.zone()).take(3))
                .collect(),
            watch: flow.watch.clone(),
            tasks: flow.tasks.clone(),
            enabled: !flow.disabled,
            ..view
        })
    };
    workspace.flows.entries().iter().map(describe).collect()
}

#[derive(Serialize, JsonSchema)]
pub struct AgentView {
    name: String,
    file: String,
    description: String,
    version: Option<String>,
}

/// Those that a person's card can name.
pub fn agents(call: &Call, _: Nothing) -> Result<Vec<AgentView>> {
    let (entries, mut names) = (call.host.workspace.agents.entries(), HashSet::new());
    let usable = entries
        .iter()
        .filter(|entry| names.insert(&entry.name) && owning_skill(&entry.name).is_none())
        .flat_map(|entry| &entry.parsed);
    Ok(usable
        .map(|agent| AgentView {
            name: agent.name.clone(),
            file: agent.file.clone(),
            description: agent.description.clone(),
            version: agent.version.clone(),
        })
        .collect())
}
