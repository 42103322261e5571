//! Closing an attempt's record as the attempt ends.

use std::collections::BTreeMap;

use relevo_core::Result;
use relevo_core::internal::{Attempt, Verdict};

use super::catching_up::catch_up;
use super::findings::record_changes;
use super::ledgers::remove_record;
use super::mark::Mark;
use super::scope::Extent;
use crate::board::OpenBoard;

/// What becomes of an attempt's edits in place.
#[derive(PartialEq)]
pub enum Closed {
    /// They stay.
    Stands,
    /// The attempt has failed, so they are to be put back for the next.
    StartsOver,
}

/// Whether the attempt has a record that is still to be closed.
pub fn is_open(board: &OpenBoard, attempt: Attempt) -> bool {
    Mark::exists(&board.workspace.store, attempt)
}

/// Records what changed while the attempt ran. The record stays open until [`forget`].
pub fn close(board: &OpenBoard, attempt: Attempt, verdict: &Verdict) -> Result<Closed> {
    catch_up(board)?;
    let mark = Mark::of(&board.workspace.store, attempt);
    let Some(mark) = mark.filter(|mark| mark.is_ready) else {
        return Ok(Closed::Stands);
    };
    let card = board.dossier(attempt.card)?;
    let has_failed = matches!(
        verdict,
        Verdict::Failed(_) | Verdict::Lost(_) | Verdict::Interrupted(_)
    );
    let starts_over =
        has_failed && card.claimed_fields().isolation.is_none() && board.is_current(attempt)?;
    if starts_over || mark.extent == Extent::Everything {
        record_changes(board, &card, &mark, &BTreeMap::new())?;
    }
    Ok(if starts_over {
        Closed::StartsOver
    } else {
        Closed::Stands
    })
}

/// Drops the attempt's record, whether or not it has been closed.
pub fn forget(board: &OpenBoard, attempt: Attempt) -> Result<()> {
    match Mark::of(&board.workspace.store, attempt) {
        Some(mark) => remove_record(board, &mark),
        None => Ok(()),
    }
}
