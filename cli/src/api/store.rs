//! Operations on the board as a whole.

use std::path::PathBuf;

use relevo_core::internal::{Command, Source};
use relevo_core::{CardId, Result, Seq, Span, Time};
use relevo_definitions::names::unknown;
use relevo_service::activity::Activity;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::Call;
use crate::backup::Manifest;
use crate::host::{Collected, Holder, Host, Role};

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
        call.host.probe_harnesses()?;
        call.host.unblock_supplied()?;
        // Whoever types `run` has finished the note that they saved.
        if call.host.role == Role::Run && within.is_none() {
            call.host.take_in_notes(Span::default())?;
        }
        look()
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

pub fn back_up(call: &Call) -> Result<Manifest> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        file: PathBuf,
    }
    let (Body { file }, Host { engine, workspace, .. }) = (call.json()?, &*call.host);
    call.require_not_agent()?;
    crate::backup::write(&workspace.store, &workspace.root.join(file), |folder| engine.log().copy_to(folder))
}

pub fn collect(call: &Call) -> Result<Collected> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        #[serde(default)]
        dry_run: bool,
    }
    call.require_not_agent()?;
    call.host.collect(&call.actor, call.json::<Body>()?.dry_run)
}
