//! An attempt whose work is done on this machine. Each has a thread of its own.

use std::cell::Cell;
use std::time::Duration;

use relevo_core::internal::{Attempt, Command, Dossier, Source, Verdict, contain_panic};
use relevo_core::{CardState, Change, Error, Executor, Result};
use relevo_protocol::holder::Role;
use relevo_runner::Lost;

use super::endings::{Ending, Halt, WorkEnd};
use super::expansion::expand;
use super::life::{Doer, Life};
use super::message::send;
use super::shared::{Attempts, engine_trouble};
use super::{reuse, waiting};
use crate::board::OpenBoard;
use crate::record;

const PAUSE: Duration = Duration::from_millis(500);
/// Trouble such as a full disk is waited out for a minute before the attempt is given back.
const MOST_TRIES: usize = 120;

/// How an attempt came to this engine.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// This engine has just claimed it.
    Claimed,
    /// An earlier engine claimed it, and its processes may still run.
    Adopted,
}

/// An attempt whose processes a keeper on this machine may hold.
pub struct KeptAttempt {
    pub attempt: Attempt,
    pub executor: Executor,
    /// Its card has been cancelled, so it is to be stopped.
    pub is_cancelled: bool,
}

/// The attempts that were claimed for this machine, and are not yet known to be over.
pub fn kept_attempts(board: &OpenBoard) -> Result<Vec<KeptAttempt>> {
    board.engine.look(|state| {
        let statuses = state.kept().iter().map(|id| state.status(id));
        statuses
            .map(|status| KeptAttempt {
                attempt: Attempt {
                    card: status.id,
                    number: status.attempts,
                },
                executor: status.executor,
                is_cancelled: status.state != CardState::Running,
            })
            .collect()
    })
}

/// Stops the processes of cancelled attempts. With no engine running, it also waits for them, which
/// frees their locks.
pub fn stop_cancelled(attempts: &Attempts) -> Result<()> {
    let mut cancelled = kept_attempts(&attempts.board)?;
    cancelled.retain(|kept| kept.is_cancelled);
    for kept in &cancelled {
        attempts.board.folder(kept.attempt).stop();
    }
    if attempts.board.role == Role::Command {
        for kept in &cancelled {
            live_locally(attempts, kept.attempt, Start::Adopted);
        }
    }
    Ok(())
}

/// Returns once the attempt's ending is in the log and none of its processes is left, or once the
/// host is closing.
pub fn live_locally(attempts: &Attempts, attempt: Attempt, start: Start) {
    let start = Cell::new(start);
    let had_files = Cell::new(false);
    // The last step of a local attempt ends it too, so there is never anything to go on with.
    persist::<()>(attempts, attempt, || {
        Err(live(attempts, attempt, &start, &had_files)?.into())
    });
    // If this fails, the files only wait for `gc`.
    let _ = tidy(&attempts.board, attempt, had_files.get());
}

/// Takes steps of an attempt until they succeed, or the attempt ends; then records that ending.
/// Trouble is waited out, and shows as the dispatcher's fault meanwhile.
pub fn persist<T>(
    attempts: &Attempts,
    attempt: Attempt,
    steps: impl Fn() -> Result<T, Halt>,
) -> Option<T> {
    let outcome = try_until_decided(attempts, attempt, steps);
    if let Err(Halt::Ended(ending)) = &outcome {
        while let Err(error) =
            attempts.record_ending(&ending.actor, attempt, ending.verdict.clone())
            && !attempts.board.is_closing()
        {
            wait_out(attempts, attempt, error);
        }
    }
    attempts.set_trouble(attempt, None);
    // Trouble is left only by a host that is closing or has been moved, and the next engine adopts the attempt.
    outcome.ok()
}

fn try_until_decided<T>(
    attempts: &Attempts,
    attempt: Attempt,
    steps: impl Fn() -> Result<T, Halt>,
) -> Result<T, Halt> {
    let board = &attempts.board;
    let mut tries = 1;
    loop {
        let outcome = contain_panic(&steps);
        // What was seen at the old path means nothing. An engine at the new one adopts the attempt.
        board.workspace.require_in_place()?;
        let error = match outcome {
            Ok(Err(Halt::Trouble(error))) => error,
            Ok(decided) => return decided,
            Err(message) => Error::unavailable(format!("an attempt's thread panicked: {message}")),
        };
        if board.is_closing() {
            return Err(error.into());
        }
        if board.is_current(attempt) == Ok(false) {
            return Err(Ending::interrupted("it was cancelled").into());
        }
        if tries == MOST_TRIES {
            board.folder(attempt).stop();
            return Err(
                Ending::interrupted(format!("the engine could not run it: {error}")).into(),
            );
        }
        tries += 1;
        wait_out(attempts, attempt, error);
        // The next try may run the work for hours, which is no trouble.
        attempts.set_trouble(attempt, None);
    }
}

fn wait_out(attempts: &Attempts, attempt: Attempt, trouble: Error) {
    attempts.set_trouble(attempt, Some(trouble));
    attempts.machine.threads.sleep(PAUSE);
}

/// Removes the lists of files that an attempt needed while it ran, since they grow with its folders.
fn tidy(board: &OpenBoard, attempt: Attempt, had_files: bool) -> Result<()> {
    // A host that is closing leaves its attempts running.
    if !had_files
        || board.is_closing()
        || !board.workspace.is_in_place()
        || board.is_current(attempt)?
    {
        return Ok(());
    }
    board.folder(attempt).remove_working_files();
    if board
        .engine
        .look(move |state| state.state_of(attempt.card) == CardState::Done)?
    {
        for number in 1..=attempt.number {
            board
                .folder(Attempt { number, ..attempt })
                .remove_baseline();
        }
    }
    Ok(())
}

/// It sets `had_files` if the card declares any.
fn live(
    attempts: &Attempts,
    attempt: Attempt,
    start: &Cell<Start>,
    had_files: &Cell<bool>,
) -> Result<Ending, Halt> {
    let board = &attempts.board;
    let card = board.dossier(attempt.card)?;
    had_files.set(!card.fields.inputs.is_empty() || !card.fields.outputs.is_empty());
    let is_cancelled = card.status.state != CardState::Running;
    if (start.get() == Start::Adopted || is_cancelled)
        && let Err(lost) = Life::begun_plan(attempts, &card)?
    {
        if matches!(lost, Lost::Copied) {
            record::forget(board, attempt)?;
        }
        return Ok(Ending::interrupted(lost.to_string()));
    }
    // Before its checks run, since what they write is the attempt's own.
    if start.get() == Start::Adopted {
        record::catch_up(board)?;
    }
    // Its steps are still taken: with the permit gone, they only wait for its processes to end.
    if is_cancelled {
        board.folder(attempt).stop();
    }

    let mut life = Life::prepare(attempts, &card, Doer::Local)?;
    // From here on its work may be running, so another try must never begin it anew.
    let may_have_begun = start.replace(Start::Adopted) == Start::Adopted;
    let fingerprint = reuse::fingerprint(board, &life.plan)?;
    let reused = match &fingerprint {
        Some(fingerprint) => reuse::take_over(board, &life.plan, fingerprint, may_have_begun)?,
        None => None,
    };
    let is_own_work = reused.is_none();
    let work = match reused {
        Some(intent) => WorkEnd::Reported(intent),
        None => work(attempts, &card, &mut life)?,
    };
    let ending = life.finish(work)?;
    if let Some(fingerprint) = fingerprint
        && is_own_work
        && matches!(ending.verdict, Verdict::Done { .. })
    {
        board.engine.command(
            &ending.actor,
            Command::Record(attempt, Change::Reusable { fingerprint }),
        )?;
    }
    Ok(ending)
}

fn work(attempts: &Attempts, card: &Dossier, life: &mut Life) -> Result<WorkEnd, Halt> {
    let attempt = life.plan.attempt;
    Ok(match &card.status.executor {
        Executor::Notify(channel) => send(attempts, &life.plan, card, channel)?,
        Executor::Flow if life.plan.fields.only_waits() => {
            waiting::conclude(&attempts.board, &life.plan, card)?
        }
        Executor::Flow => WorkEnd::Judged(expand(&attempts.memory, &life.plan)?),
        Executor::Agent(_) => {
            let _watch = attempts
                .openings
                .watch(&attempts.machine.threads, attempt)
                .map_err(engine_trouble)?;
            let work = life.work()?;
            attempts.openings.write_from_first_tool(attempt)?;
            work
        }
        _ => life.work()?,
    })
}
