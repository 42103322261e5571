//! The routes of remote workers.

use relevo_core::internal::{Assignee, Command, Dossier, Source, Worker};
use relevo_core::{Change, Error, Result, Span};

use super::call::Call;
use super::operation::Nothing;
use crate::worker::protocol::{
    About, Assignment, Briefing, Ending, LogStretch, Poll, Renewed, Sender, VERSION,
};

/// A worker looks for a signal to stop between two polls.
const POLL_WAITS: Span = Span::from_secs(1);

pub fn poll(
    call: &Call,
    Poll {
        version,
        from,
        offer,
        lease,
        holding,
    }: Poll,
) -> Result<Vec<Assignment>> {
    call.require_not_agent()?;
    if version != VERSION {
        return Err(Error::refused(format!(
            "the worker is of version {version}, and the server of {VERSION}"
        ))
        .with_hint("install the same on both"));
    }
    let worker = Worker {
        name: call.worker_name(from.name.as_deref()),
        lost: None,
        ..offer
    };
    let assignee = Assignee {
        worker: worker.name.clone(),
        instance: from.instance,
        lease,
    };
    call.host.greet(&worker, &assignee.instance)?;
    let assignments = call.host.assign(&worker, &assignee, &holding)?;
    call.wait_for_better(assignments.is_empty().then_some(POLL_WAITS));
    Ok(assignments)
}

pub fn leave(call: &Call, from: Sender) -> Result<()> {
    call.host
        .bid_farewell(&call.worker_name(from.name.as_deref()), &from.instance)
}

/// Returns the worker's name too.
fn held_card<T>(call: &Call, About { from, attempt, .. }: &About<T>) -> Result<(Dossier, String)> {
    let (attempt, name) = (*attempt, call.worker_name(from.name.as_deref()));
    let held = (name.clone(), from.instance.clone());
    if call.host.engine.look(move |state| {
        state
            .remote_attempts()
            .any(|other| other == (attempt, &held.0, &held.1))
    })? {
        Ok((call.host.engine.dossier(attempt.card.into())?, name))
    } else {
        Err(Error::refused(format!(
            "attempt {} of card {} is over, or another worker's",
            attempt.number, attempt.card
        )))
    }
}

pub fn renew(call: &Call, about: About<LogStretch>) -> Result<Renewed> {
    let (card, _) = held_card(call, &about)?;
    let log =
        const_hex::decode(&about.news.hex).map_err(|error| Error::invalid(error.to_string()))?;
    call.host.renew_remote(&card, about.news.offset, &log)
}

pub fn brief(call: &Call, about: About<Briefing>) -> Result<()> {
    let actor = held_card(call, &about)?.0.claimant();
    call.host
        .engine
        .command(
            &actor,
            Command::Record(about.attempt, Change::Briefed { brief: about.news }),
        )
        .map(drop)
}

pub fn keep(call: &Call, _: Nothing) -> Result<String> {
    if call.host.redactor().finds_secret(&call.body) {
        return Err(Error::invalid("it holds a secret"));
    }
    call.host
        .blobs
        .put(&call.body)
        .map_err(|error| Error::io("write in", &call.host.workspace.store, error))
}

pub fn end(call: &Call, about: About<Ending>) -> Result<()> {
    let (card, worker) = held_card(call, &about)?;
    call.host.end_remote(&card, &worker, about.news)
}
