//! Operations on the board as a whole.

use std::path::PathBuf;

use relevo_core::internal::{Command, Source};
use relevo_core::{CardId, Result, Seq, Span, Time};
use relevo_definitions::names::unknown;
use relevo_service::activity::Activity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::operation::Nothing;
use crate::backup::Manifest;
use crate::host::{Collected, Holder, Host, Role};

#[derive(Serialize, Deserialize)]
pub struct Verified {
    pub events: Seq,
    pub head: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    /// Only this flow [default: the whole board]
    flow: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Pause {
    paused: bool,
    flow: Option<String>,
}

pub fn pause(call: &Call, scope: Scope) -> Result<Pause> {
    set_paused(call, scope, true)
}

pub fn resume(call: &Call, scope: Scope) -> Result<Pause> {
    set_paused(call, scope, false)
}

fn set_paused(call: &Call, Scope { flow }: Scope, paused: bool) -> Result<Pause> {
    call.require_not_agent()?;
    let entries = call.host.workspace.flows.entries();
    // A flow that is broken or gone may still have runs, and a pause to end.
    let mut known: Vec<_> = call.host.engine.look(|state| {
        state
            .flow_marks()
            .keys()
            .cloned()
            .chain(
                state
                    .pauses()
                    .filter_map(|(flow, _)| flow.map(str::to_owned)),
            )
            .collect()
    })?;
    known.extend(entries.iter().map(|entry| entry.name.clone()));
    if let Some(name) = flow.as_ref().filter(|name| !known.contains(name)) {
        return Err(unknown(
            "flow",
            name,
            &known.iter().map(String::as_str).collect::<Vec<_>>(),
        ));
    }
    call.submit(Command::Pause {
        flow: flow.clone(),
        paused,
    })
    .map(|_| Pause { paused, flow })
}

#[derive(Deserialize)]
pub struct Horizon {
    until: Option<Time>,
    within: Option<CardId>,
}

pub fn activity(call: &Call, Horizon { until, within }: Horizon) -> Result<Activity> {
    let look = || {
        call.host
            .engine
            .look(move |state| Activity::of(state, until, within))
    };
    let activity = look()?;
    // The card that ended last may have written what a blocked one lacks, and a harness may be back.
    if activity.busy {
        Ok(activity)
    } else {
        call.host.probe_harnesses()?;
        call.host.unblock_before_leaving()?;
        // Whoever types `run` has finished the note that they saved.
        if call.host.role == Role::Run && within.is_none() {
            call.host.take_in_notes(Span::default())?;
        }
        look()
    }
}

pub fn holder(call: &Call, _: Nothing) -> Result<Holder> {
    Ok(Holder::of(&call.host))
}

pub fn verify(call: &Call, _: Nothing) -> Result<Verified> {
    call.host.engine.log().verify().map(|head| Verified {
        events: head.seq(),
        head: head.hash(),
    })
}

pub fn rebuild(call: &Call, _: Nothing) -> Result<Verified> {
    call.require_not_agent()?;
    // First, so that a damaged log does not cost a running engine the state that it has.
    call.host.engine.log().check_chain()?;
    call.host.engine.rebuild()?;
    call.host.engine.log().head().map(|head| Verified {
        events: head.seq(),
        head: head.hash(),
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    file: PathBuf,
}

pub fn back_up(call: &Call, Destination { file }: Destination) -> Result<Manifest> {
    let Host {
        engine,
        workspace,
        blobs,
        ..
    } = &*call.host;
    call.require_not_agent()?;
    crate::backup::write(
        &workspace.store,
        &**blobs,
        &workspace.root.join(file),
        |folder| engine.log().copy_to(folder),
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Collection {
    #[serde(default)]
    dry_run: bool,
}

pub fn collect(call: &Call, Collection { dry_run }: Collection) -> Result<Collected> {
    call.require_not_agent()?;
    call.host.collect(&call.actor, dry_run)
}
