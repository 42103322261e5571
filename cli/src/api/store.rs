//! Operations on the board as a whole.

use relevo_core::internal::{Command, Source};
use relevo_core::{Result, Seq, Time};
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
    call.require_not_agent()?;
    call.submit(Command::Pause { flow: None, paused }).map(|_| json!({ "paused": paused }))
}

pub fn activity(call: &Call) -> Result<Activity> {
    #[derive(Deserialize)]
    struct Body {
        until: Option<Time>,
    }
    let Body { until } = call.json()?;
    let look = || call.host.engine.look(move |state| Activity::of(state, until));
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
