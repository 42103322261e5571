//! The last look at an attempt's roots, and the event that comes of it.

use std::collections::BTreeMap;

use relevo_core::internal::{Attempt, Command, Dossier, Request};
use relevo_core::{Actor, Change, Result, Time};
use relevo_record::OpenRecord;

use super::attribution::Attribution;
use super::ledgers::{Occasion, look_at};
use super::losses::{alert_about, alert_about_lost_record};
use super::mark::Mark;
use crate::board::OpenBoard;
use crate::locking::lock;

/// Makes the event and the alert for what has changed. `endings` are as in [`Occasion`].
pub fn record_changes(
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
        wait_for_undo(board);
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
pub fn look_at_roots(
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

/// An undo that is under way has changed files, and has yet to say so in the log.
fn wait_for_undo(board: &OpenBoard) {
    drop(lock(&board.record_turns.undoing));
}
