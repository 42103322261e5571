//! Starting runs, and listing flows and agents.

use std::collections::HashSet;

use chrono::NaiveDate;
use relevo_core::internal::{Source, State};
use relevo_core::{Card, CardSpec, Error, ErrorKind, Result, Time};
use relevo_definitions::agents::{lessons_in, owning_skill};
use relevo_definitions::fields::Fields;
use relevo_definitions::flows::{Flow, REBOOT, Values};
use relevo_definitions::library::Entry;
use relevo_definitions::workspace::expand_home;
use relevo_protocol::flows::{AgentView, FlowView, NewRun};

use crate::adding::{add_admitted, added_before};
use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::runs::{run_card, sample};

const FIRINGS_SHOWN: usize = 3;

/// Checks a flow, and returns the card that a run of it would be.
pub fn plan(board: &OpenBoard, name: &str, run: NewRun) -> Result<CardSpec> {
    let flow = board
        .workspace
        .flows
        .get(name)
        .map_err(|error| match error.place() {
            // An error with a place is a mistake in a flow that exists.
            Some(_) => error,
            None => error.of_kind(ErrorKind::NotFound),
        })?;
    let date = match run.date {
        Some(text) => parse_date(&text)?,
        None => flow.date_at(Time::now()),
    };
    let mut params = run.params;
    let in_full = |item: String| expand_home(&item).to_string_lossy().into_owned();
    let item = params.remove("item").map(in_full);
    let values = Values {
        date,
        item,
        params,
        ..Values::default()
    };
    run_card(&board.workspace, &flow, values, Fields::new(), &|path| {
        board.exists(path)
    })
}

pub(super) fn parse_date(text: &str) -> Result<NaiveDate> {
    // chrono also takes signed and six-digit years, which no template could use.
    let is_plain = text.len() <= "2027-01-03".len() && text.starts_with(char::is_numeric);
    match text.parse() {
        Ok(date) if is_plain => Ok(date),
        _ => {
            Err(Error::invalid(format!("`{text}` is not a date"))
                .with_hint("write it like 2027-01-03"))
        }
    }
}

/// Starts a run.
pub fn start(board: &OpenBoard, caller: &Caller, name: &str, run: NewRun) -> Result<Card> {
    caller.require_not_agent(board)?;
    if !caller.scope.covers(None, Some(name)) {
        return Err(Error::refused(format!(
            "this token is not for the flow `{name}`"
        )));
    }
    let added = match plan(board, name, run) {
        Ok(card) => add_admitted(board, caller.into(), vec![card])?,
        Err(refusal) => added_before(board, caller.into(), refusal)?,
    };
    board.card(added.ids[0].into())
}

/// Every flow, with its next firings and its last run.
pub fn list(board: &OpenBoard) -> Result<Vec<FlowView>> {
    board
        .workspace
        .flows
        .entries()
        .iter()
        .map(|entry| describe(board, entry))
        .collect()
}

fn describe(board: &OpenBoard, entry: &Entry<Flow>) -> Result<FlowView> {
    let name = entry.name.clone();
    let mut view = board.engine.look(move |state| history_of(state, &name))?;
    view.file = entry.file.clone();
    let flow = match &entry.parsed {
        Ok(flow) => flow,
        Err(error) => {
            view.error = Some(error.clone());
            return Ok(view);
        }
    };
    view.error = sample(&board.workspace, flow, &|path| board.exists(path)).err();
    view.description = flow.description.clone();
    view.steps = flow.steps.iter().map(|step| step.name.clone()).collect();
    view.params = flow.params.clone();
    view.timezone = Some(flow.zone().name().to_owned());
    view.watch = flow.watch.clone();
    view.tasks = flow.tasks.clone();
    view.schedule = flow.at_reboot.then(|| REBOOT.to_owned());
    view.enabled = !flow.disabled;
    if let Some(cron) = &flow.schedule {
        view.schedule = Some(cron.text.clone());
        if view.enabled {
            view.next = cron
                .after(Time::now(), flow.zone())
                .take(FIRINGS_SHOWN)
                .collect();
        }
    }
    Ok(view)
}

/// The part of a flow's view that the log knows.
fn history_of(state: &State, name: &str) -> FlowView {
    let mut view = FlowView {
        name: name.to_owned(),
        paused: state.pauses().any(|(flow, _)| flow == Some(name)),
        ..FlowView::default()
    };
    let Some(mark) = state.flow_marks().get(name) else {
        return view;
    };
    view.last_success = mark.last_success;
    if let Some((card, time)) = mark.last_run {
        view.last_run = Some(time);
        view.last_card = Some(card);
        view.last_state = Some(state.state_of(card));
    }
    view
}

/// The agents that a person's card can name.
pub fn agents(board: &OpenBoard) -> Vec<AgentView> {
    let mut seen = HashSet::new();
    let mut views = Vec::new();
    for entry in board.workspace.agents.entries().iter() {
        // Of two with one name, the first file wins.
        let is_first = seen.insert(entry.name.clone());
        let is_private = owning_skill(&entry.name).is_some();
        if let Ok(agent) = &entry.parsed
            && is_first
            && !is_private
        {
            views.push(AgentView {
                name: agent.name.clone(),
                file: agent.file.clone(),
                description: agent.description.clone(),
                version: agent.version.clone(),
                lessons: lessons_in(&agent.text),
            });
        }
    }
    views
}
