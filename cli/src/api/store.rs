//! Operations on the board as a whole.

use relevo_core::internal::{Command, Source};
use relevo_core::{CardId, Result, Seq, Time};
use relevo_definitions::names::unknown;
use relevo_service::activity::Activity;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::Call;
use crate::host::Holder;

#[derive(Serialize, Deserialize)]
pub struct Verified {
    pub events: Seq,
    pub head: String,
}

pub fn pause(call: &Call) -> Result<Value> {
    set_paused(call, true)
}

pub fn resume(call: &Call) -> Result<Value> {
    set_paused(call, false)
}

fn set_paused(call: &Call, paused: bool) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        flow: Option<String>,
    }
    call.require_not_agent()?;
    let (Body { flow }, entries) = (call.json()?, call.host.workspace.flows.entries());
    // A flow that is broken or gone may still have runs, and a pause to end.
    let mut known: Vec<_> = call.host.engine.look(|state| {
        state
            .flow_marks()
            .keys()
            .cloned()
            .chain(state.pauses().filter_map(|(flow, _)| flow.map(str::to_owned)))
            .collect()
    })?;
    known.extend(entries.iter().map(|entry| entry.name.clone()));
    if let Some(name) = flow.as_ref().filter(|name| !known.contains(name)) {
        return Err(unknown("flow", name, &known.iter().map(String::as_str).collect::<Vec<_>>()));
    }
    call.submit(Command::Pause { flow: flow.clone(), paused }).map(|_| json!({ "paused": paused, "flow": flow }))
}

pub fn activity(call: &Call) -> Result<Activity> {
    #[derive(Deserialize)]
    struct Body {
        until: Option<Time>,
        within: Option<CardId>,
    }
    let Body { until, within } = call.json()?;
    let look = || call.host.engine.look(move |state| Activity::of(state, until, within));
    let activity = look()?;
    // The card that ended last may have written what a blocked one lacks, and a harness may be back.
    if activity.busy {
        Ok(activity)
    } else {
        call.host.probe_harnesses().and_then(|()| call.host.unblock_supplied()).and_then(|()| look())
    }
}

pub fn holder(call: &Call) -> Result<Holder> {
    Ok(Holder::of(&call.host))
}

pub fn verify(call: &Call) -> Result<Verified> {
    call.host.engine.log().verify().map(|head| Verified { events: head.seq(), head: head.hash() })
}

pub fn rebuild(call: &Call) -> Result<Verified> {
    call.require_not_agent()?;
    // First, so that a damaged log does not cost a running engine the state that it has.
    verify(call)?;
    call.host.engine.rebuild()?;
    call.host.engine.log().head().map(|head| Verified { events: head.seq(), head: head.hash() })
}
