//! The look at an attempt's end, and the event that comes of it.

use std::collections::BTreeMap;

use relevo_core::internal::{
    Attempt, Command, Dossier, FileChange, Proof, Request, Source, Verdict,
};
use relevo_core::{Actor, Change, Error, Result, Time};
use relevo_record::{OpenRecord, Root};

use super::attribution::Attribution;
use super::coverage::Coverage;
use super::ledgers::{Occasion, discard, look_at};
use super::losses::{alert_about, alert_about_lost_record};
use super::mark::Mark;
use super::scope::{Extent, in_place};
use crate::board::OpenBoard;
use crate::locking::lock;

/// Whether the attempt has a record that is still to be closed.
pub fn is_open(board: &OpenBoard, attempt: Attempt) -> bool {
    Mark::exists(&board.workspace.store, attempt)
}

/// Records what changed while the attempt ran, if its record is open. If the attempt has failed,
/// `put_back` is given a way to tell the changes that are to be taken back before a retry.
pub fn close(
    board: &OpenBoard,
    attempt: Attempt,
    verdict: &Verdict,
    put_back: impl FnOnce(&dyn Fn(&FileChange) -> bool) -> Result<()>,
) -> Result<()> {
    let store = &board.workspace.store;

    catch_up(board)?;
    let Some(mark) = Mark::of(store, attempt) else {
        return Ok(());
    };
    let card = board.dossier(attempt.card)?;
    let fields = card.claimed_fields();
    let starts_over = matches!(
        verdict,
        Verdict::Failed(_) | Verdict::Lost(_) | Verdict::Interrupted(_)
    ) && fields.isolation.is_none()
        && board.is_current(attempt)?;
    if mark.is_ready && (starts_over || mark.extent == Extent::Everything) {
        record_changes(board, &card, &mark, &BTreeMap::new())?;
    }
    if mark.is_ready && starts_over {
        let edited = Coverage::of(&board.workspace, fields.dir.as_deref(), &in_place(fields));
        put_back(&|change| {
            let was_there = change.before.is_some()
                && edited.covers(change.from.as_ref().unwrap_or(&change.path));
            was_there && change.proof == Some(Proof::Output)
        })?;
    }
    remove(board, &mark)
}

/// Drops the record of an attempt that ran in the original of this workspace.
pub fn forget(board: &OpenBoard, attempt: Attempt) -> Result<()> {
    match Mark::of(&board.workspace.store, attempt) {
        Some(mark) => remove(board, &mark),
        None => Ok(()),
    }
}

/// Deals with the records that were open while no engine watched. Call it before any other look.
///
/// Their work may have ended hours ago, and what people have changed since must not count as its own.
pub fn catch_up(board: &OpenBoard) -> Result<()> {
    let mut has_caught_up = lock(&board.record_turns.catching_up);
    let mut endings = BTreeMap::new();
    let mut running = Vec::new();
    let mut over = Vec::new();
    for mark in Mark::all_in(&board.workspace.store) {
        let attempt = mark.attempt;
        let (is_on_board, is_at_work) = board.engine.look(move |state| {
            let is_on_board = attempt.card <= state.card_count();
            (
                is_on_board,
                state.is_current(attempt) || state.kept().contains(attempt.card),
            )
        })?;
        if is_at_work && *has_caught_up {
            continue;
        }
        let card = is_on_board
            .then(|| board.dossier(attempt.card))
            .transpose()?;
        match card.filter(|card| claim_time(card, attempt) == Some(mark.claimed)) {
            None => remove(board, &mark)?,
            Some(_) if is_at_work => {
                endings.extend(
                    board
                        .folder(attempt)
                        .end_of_work()
                        .map(|ended| (attempt, ended)),
                );
                running.push(mark);
            }
            Some(card) => {
                endings.insert(attempt, last_event_time(&card, attempt));
                over.push((card, mark));
            }
        }
    }
    for (card, mark) in &over {
        if mark.is_ready && mark.extent == Extent::Everything {
            record_changes(board, card, mark, &endings)?;
        }
        remove(board, mark)?;
    }
    for mark in running
        .iter()
        .filter(|mark| endings.contains_key(&mark.attempt))
    {
        look_at_roots(board, mark, &endings)?;
    }
    *has_caught_up = true;
    Ok(())
}

fn record_changes(
    board: &OpenBoard,
    card: &Dossier,
    mark: &Mark,
    endings: &BTreeMap<Attempt, Time>,
) -> Result<()> {
    let attempt = mark.attempt;
    let mut own_events = card
        .history
        .iter()
        .filter(|event| event.attempt == Some(attempt.number));
    // After a crash, an earlier engine may have got this far.
    if own_events.any(|event| matches!(event.change, Change::FilesChanged { .. })) {
        return Ok(());
    }
    let records = look_at_roots(board, mark, endings)?;
    let mut requests = Vec::new();
    let mut alert = None;
    if records
        .iter()
        .any(|record| record.changes().next().is_some())
    {
        // An undo that is under way has changed files, and has yet to say so in the log.
        drop(lock(&board.record_turns.undoing));
        let attribution = Attribution::of(board, card, attempt)?;
        let changes = attribution.changes_in(&records)?;
        if changes
            .iter()
            .any(|change| !change.is_of_folder() || change.others.is_empty())
        {
            let changed = Change::FilesChanged {
                changes: board.engine.log().list_changes(&changes)?,
            };
            requests.push(Request::new(
                &card.claimant(),
                Command::Remember(Some(attempt), changed),
            ));
        }
        // In a worktree nothing is lost that the branch does not have.
        if card.claimed_fields().isolation.is_none() {
            alert = alert_about(board, card, &attribution.outputs, &changes);
        }
    }
    if records.len() < mark.roots.len() {
        alert = alert.or_else(|| Some(alert_about_lost_record(board, card)));
    }
    requests.extend(alert.map(|alert| Request::new(&Actor::engine(), Command::Announce(alert))));
    if !requests.is_empty() {
        // The rules refuse neither of these.
        board.engine.submit_all(requests)?;
    }
    Ok(())
}

/// Returns the attempt's record from each ledger that still has it.
fn look_at_roots(
    board: &OpenBoard,
    mark: &Mark,
    endings: &BTreeMap<Attempt, Time>,
) -> Result<Vec<OpenRecord>> {
    let occasion = Occasion {
        endings,
        report: &|_| {},
    };
    let mut records = Vec::new();
    for root in &mark.roots {
        records.extend(look_at(board, root, &occasion, |ledger| {
            ledger.record_of(mark.attempt).cloned()
        })?);
    }
    Ok(records)
}

fn remove(board: &OpenBoard, mark: &Mark) -> Result<()> {
    let workspace = &board.workspace;
    mark.remove(&workspace.store)
        .map_err(|error| Error::io("clean up in", &workspace.store, error))?;
    // There is no end to worktrees and single files, and little is saved by remembering one.
    let is_passing = |root: &&Root| {
        let path = workspace.root.join(&root.path);
        path.starts_with(&workspace.store) || !path.is_dir()
    };
    mark.roots
        .iter()
        .filter(is_passing)
        .try_for_each(|root| discard(board, root))
}

fn claim_time(card: &Dossier, attempt: Attempt) -> Option<Time> {
    let mut own_events = card
        .history
        .iter()
        .filter(|event| event.attempt == Some(attempt.number));
    own_events.next().map(|claim| claim.time)
}

fn last_event_time(card: &Dossier, attempt: Attempt) -> Time {
    let last = card
        .history
        .iter()
        .rfind(|event| event.attempt == Some(attempt.number));
    last.map(|event| event.time).unwrap_or_default()
}
