//! Operations on the board as a whole.

use relevo_core::internal::{Command, Source};
use relevo_core::{Error, ErrorKind, Head, Result, Span};
use relevo_definitions::names::unknown;
use relevo_protocol::board::{
    Collected, Collection, Destination, Horizon, Pause, Scope, Verification, Verified,
};
use relevo_protocol::holder::Role;

use crate::activity::Activity;
use crate::alerts;
use crate::backup::{self, Manifest};
use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::services::collector::Collector;
use crate::services::inbox::Inbox;
use crate::services::prober::Prober;
use crate::services::unblocker::unblock_before_leaving;

/// Starts no more attempts, on the board or in one flow.
pub fn pause(board: &OpenBoard, caller: &Caller, scope: Scope) -> Result<Pause> {
    set_pause(
        board,
        caller,
        Pause {
            paused: true,
            flow: scope.flow,
        },
    )
}

/// Ends a pause.
pub fn resume(board: &OpenBoard, caller: &Caller, scope: Scope) -> Result<Pause> {
    set_pause(
        board,
        caller,
        Pause {
            paused: false,
            flow: scope.flow,
        },
    )
}

fn set_pause(board: &OpenBoard, caller: &Caller, pause: Pause) -> Result<Pause> {
    caller.require_not_agent(board)?;
    if let Some(name) = &pause.flow {
        let known = known_flows(board)?;
        if !known.contains(name) {
            let known: Vec<_> = known.iter().map(String::as_str).collect();
            return Err(unknown("flow", name, &known));
        }
    }
    board.engine.submit(caller.request(Command::Pause {
        flow: pause.flow.clone(),
        paused: pause.paused,
    }))?;
    Ok(pause)
}

/// A flow that is broken or gone may still have runs, and a pause to end.
fn known_flows(board: &OpenBoard) -> Result<Vec<String>> {
    let mut names: Vec<_> = board.engine.look(|state| {
        let paused = state
            .pauses()
            .filter_map(|(flow, _)| flow.map(str::to_owned));
        state.flow_marks().keys().cloned().chain(paused).collect()
    })?;
    names.extend(
        board
            .workspace
            .flows
            .entries()
            .iter()
            .map(|entry| entry.name.clone()),
    );
    Ok(names)
}

/// Whether `relevo run` has anything left to wait for.
pub fn activity(
    board: &OpenBoard,
    prober: &Prober,
    inbox: &Inbox,
    horizon: Horizon,
) -> Result<Activity> {
    let Horizon { until, within } = horizon;
    let look = || {
        board
            .engine
            .look(move |state| Activity::of(state, until, within))
    };
    let activity = look()?;
    if activity.busy {
        return Ok(activity);
    }
    // The `run` would end before these services' next passes. A harness may be back, a budget may have
    // been raised, and the card that ended last may have written what a blocked one lacks.
    prober.probe_due()?;
    alerts::update_gates(board)?;
    unblock_before_leaving(board)?;
    // Whoever types `run` has finished the note that they saved.
    if board.role == Role::Run && within.is_none() {
        inbox.take_notes(Span::default())?;
    }
    look()
}

/// Checks the whole chain of events, and that it goes through the head which the caller has noted.
pub fn verify(board: &OpenBoard, wanted: Verification) -> Result<Verified> {
    let log = board.engine.log();
    let Some(typed) = wanted.head else {
        return log.verify().map(verified);
    };
    let noted = typed.trim().to_lowercase();
    if noted.parse::<blake3::Hash>().is_err() {
        let error = Error::invalid(format!("`{typed}` is not a head")).at("--head");
        return Err(error.with_hint("a head is the 64 digits that `relevo verify` prints"));
    }
    let mut answer = verified(log.verify()?);
    answer.noted_at = log.find_head(&noted)?;
    if answer.noted_at.is_none() {
        let message = format!("the chain is whole, but {noted} is no part of it");
        let hint = "this history was rewritten or restored from before then, or the head is another board's";
        return Err(Error::new(ErrorKind::Failed, message).with_hint(hint));
    }
    Ok(answer)
}

/// Builds the views again from the log.
pub fn rebuild(board: &OpenBoard, caller: &Caller) -> Result<Verified> {
    caller.require_not_agent(board)?;
    // First, so that a damaged log does not cost a running engine the state that it has.
    board.engine.log().check_chain()?;
    board.engine.rebuild()?;
    board.engine.log().head().map(verified)
}

fn verified(head: Head) -> Verified {
    Verified {
        events: head.seq(),
        head: head.hash(),
        noted_at: None,
    }
}

/// Writes the log, the recorded files and the attempts' logs as one file.
pub fn back_up(board: &OpenBoard, caller: &Caller, destination: Destination) -> Result<Manifest> {
    caller.require_not_agent(board)?;
    let file = board.workspace.root.join(destination.file);
    backup::write(&board.workspace.store, &*board.blobs, &file, |folder| {
        board.engine.log().copy_to(folder)
    })
}

/// Removes what is past its retention.
pub fn collect(
    collector: &Collector,
    caller: &Caller,
    collection: Collection,
) -> Result<Collected> {
    caller.require_not_agent(&collector.board)?;
    collector.collect(&caller.actor, &collection)
}
