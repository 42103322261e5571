//! The alerts about files that were lost during an attempt, or in putting back its failed edits.
//!
//! Each is about something that has happened, so it lasts until it is acknowledged or the card is undone.

use relevo_core::internal::{Dossier, Fate, FileChange, FileKind};
use relevo_core::{CardId, Change, Code, Reason};
use relevo_record::Left;

use super::coverage::Coverage;

use crate::alerts::{LOST, happened};
use crate::board::OpenBoard;
use crate::notify::alert_channels;
use crate::wording::count;

const MOST_NAMED: usize = 3;

/// The alert for these changes, if they call for one.
pub fn alert_about(
    board: &OpenBoard,
    card: &Dossier,
    outputs: &Coverage,
    changes: &[FileChange],
) -> Option<Change> {
    let is_undeclared_loss =
        |change: &&FileChange| is_loss(change) && !outputs.covers(&change.path);
    let lost: Vec<_> = changes.iter().filter(is_undeclared_loss).collect();
    if lost.len() < board.settings().alerts.lost_files.max(1) {
        return None;
    }
    let id = card.status.id;
    let named: Vec<_> = lost
        .iter()
        .take(MOST_NAMED)
        .map(|change| change.path.as_str())
        .collect();
    let message = format!(
        "while card {id} ({}) ran, {} that it did not declare were deleted or emptied, such as {}",
        card.fields.title,
        count(lost.len(), "file"),
        named.join(", ")
    );
    let is_doubtful = |change: &&FileChange| change.is_doubtful();
    let flag = if lost.iter().any(is_doubtful) {
        " --doubtful"
    } else {
        ""
    };
    let hint =
        format!("`relevo undo {id}{flag}` takes that back, and `relevo changes {id}` lists it");
    Some(raised(
        board,
        id,
        Reason::new(Code::FilesLost, message).with_hint(hint),
    ))
}

/// The alert for an attempt whose changes cannot be known, because its ledger was lost meanwhile.
pub fn alert_about_lost_record(board: &OpenBoard, card: &Dossier) -> Change {
    let id = card.status.id;
    let message = format!(
        "the record of what card {id} ({}) changed was deleted or damaged while it ran",
        card.fields.title
    );
    let hint = "look over its folder yourself, since `relevo undo` cannot take that back";
    raised(
        board,
        id,
        Reason::new(Code::FilesLost, message).with_hint(hint),
    )
}

/// The alert for a failed attempt's edits in place, if putting them back calls for one.
///
/// `unnamed` were put back only because they lie in a folder or match a glob that the card edits,
/// so a person's edit may be among them. `left` are still as the attempt left them.
pub fn alert_about_put_back(
    board: &OpenBoard,
    card: CardId,
    unnamed: &[&str],
    left: &[Left],
) -> Option<Change> {
    let (message, hint) = if let Some(Left { path, hindrance }) = left.first() {
        let files = count(left.len(), "file");
        (
            format!(
                "card {card} failed, and {files} cannot be put back, such as {path}: {hindrance}"
            ),
            format!(
                "`relevo lineage PATH` and `relevo cat PATH --at SEQ` show the earlier versions, and `relevo changes {card}` lists the files"
            ),
        )
    } else if unnamed.is_empty() {
        return None;
    } else {
        let files = count(unnamed.len(), "file");
        let named = unnamed[..unnamed.len().min(MOST_NAMED)].join(", ");
        (
            format!(
                "card {card} failed, so {files} that changed while it ran went back to an earlier version, such as {named}"
            ),
            format!(
                "if an edit of yours was among them, `relevo changes {card} --diff` shows it and `relevo undo --event SEQ` brings it back"
            ),
        )
    };
    let reason = Reason::new(Code::FilesLost, message).with_hint(hint);
    let key = format!("{LOST}:{card}:put-back");
    Some(happened(&board.settings(), key, reason))
}

/// The changes that end the alerts about these cards.
pub fn clear_alerts_about(board: &OpenBoard, cards: &[CardId]) -> Vec<Change> {
    let channels = alert_channels(&board.settings());
    let cleared = |card| Change::AlertCleared {
        key: format!("{LOST}:{card}"),
        channels: channels.clone(),
    };
    cards.iter().map(cleared).collect()
}

fn raised(board: &OpenBoard, card: CardId, reason: Reason) -> Change {
    happened(&board.settings(), format!("{LOST}:{card}"), reason)
}

/// Whether a file that held something was deleted or emptied.
pub(super) fn is_loss(change: &FileChange) -> bool {
    let held_something = change
        .before
        .as_ref()
        .is_some_and(|before| before.kind != FileKind::Folder);
    let was_filled = change
        .before
        .as_ref()
        .is_some_and(|before| before.bytes > 0);
    // `echo > file` leaves a line's end.
    let is_emptied = change.after.as_ref().is_some_and(|after| after.bytes <= 1);
    match change.fate() {
        Fate::Deleted => held_something,
        Fate::Changed => was_filled && is_emptied,
        Fate::Added | Fate::Moved => false,
    }
}
