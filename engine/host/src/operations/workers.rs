//! What remote workers ask of their server.

use std::sync::Arc;

use relevo_core::internal::{Assignee, Command, Dossier, Source};
use relevo_core::{Brief, Change, Error, Result, Worker};
use relevo_protocol::worker::{
    About, Assignment, Ending, LogStretch, Poll, Renewed, Sender, VERSION,
};

use crate::attempt::Attempts;
use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::remote::{self, Assigner, Roster};

/// Takes cards for a worker's free slots, and returns those of its attempts that are prepared.
pub fn poll(
    roster: &Roster,
    assigner: &Arc<Assigner>,
    caller: &Caller,
    poll: Poll,
) -> Result<Vec<Assignment>> {
    caller.require_not_agent(&roster.board)?;
    if poll.version != VERSION {
        let message = format!(
            "the worker is of version {}, and the server of {VERSION}",
            poll.version
        );
        return Err(Error::refused(message).with_hint("install the same on both"));
    }
    let worker = Worker {
        name: caller.worker_name(poll.from.name.as_deref()),
        lost: None,
        ..poll.offer
    };
    let assignee = Assignee {
        worker: worker.name.clone(),
        instance: poll.from.instance,
        lease: poll.lease,
    };
    roster.note_present(&worker, &assignee.instance)?;
    assigner.assign(&worker, &assignee, &poll.holding)
}

/// Notes that a worker has stopped in good order.
pub fn leave(roster: &Roster, caller: &Caller, from: Sender) -> Result<()> {
    roster.note_left(&caller.worker_name(from.name.as_deref()), &from.instance)
}

/// Renews an attempt's lease, and takes the next stretch of its log.
pub fn renew(attempts: &Attempts, caller: &Caller, about: About<LogStretch>) -> Result<Renewed> {
    let card = held_card(&attempts.board, caller, &about)?;
    let stretch =
        const_hex::decode(&about.news.hex).map_err(|error| Error::invalid(error.to_string()))?;
    remote::renew(attempts, &card, about.news.offset, &stretch)
}

/// Records what an agent on a worker was given.
pub fn brief(board: &OpenBoard, caller: &Caller, about: About<Box<Brief>>) -> Result<()> {
    let card = held_card(board, caller, &about)?;
    let briefed = Change::Briefed { brief: about.news };
    board
        .engine
        .command(&card.claimant(), Command::Record(about.attempt, briefed))?;
    Ok(())
}

/// Stores a file that a worker uploads, and returns its hash.
pub fn keep(board: &OpenBoard, content: &[u8]) -> Result<String> {
    if board.redactor().finds_secret(content) {
        return Err(Error::invalid("it holds a secret"));
    }
    board.keep(content)
}

/// Takes in what the work left, and finishes the attempt.
pub fn end(attempts: &Attempts, caller: &Caller, about: About<Ending>) -> Result<()> {
    let card = held_card(&attempts.board, caller, &about)?;
    let worker = caller.worker_name(about.from.name.as_deref());
    remote::end(attempts, &card, &worker, about.news)
}

/// The attempt's card, if the attempt is still this worker's.
fn held_card<T>(board: &OpenBoard, caller: &Caller, about: &About<T>) -> Result<Dossier> {
    let attempt = about.attempt;
    let worker = caller.worker_name(about.from.name.as_deref());
    let instance = about.from.instance.clone();
    let is_held = board.engine.look(move |state| {
        state
            .remote_attempts()
            .any(|held| held == (attempt, &worker, &instance))
    })?;
    if !is_held {
        return Err(Error::refused(format!(
            "attempt {} of card {} is over, or another worker's",
            attempt.number, attempt.card
        )));
    }
    board.dossier(attempt.card)
}
