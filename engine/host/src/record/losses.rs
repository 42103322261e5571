//! The alert about an attempt during which many files were lost.
//!
//! It is about something that has happened, so it lasts until it is acknowledged or the card is undone.

use relevo_core::internal::{Dossier, Fate, FileChange, FileKind};
use relevo_core::{CardId, Change, Code, Reason, Severity};

use super::coverage::Coverage;

use crate::board::OpenBoard;
use crate::notify::alert_channels;
use crate::wording::count;

const KEY_PREFIX: &str = "lost:";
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

/// The changes that end the alerts about these cards.
pub fn clear_alerts_about(board: &OpenBoard, cards: &[CardId]) -> Vec<Change> {
    let channels = alert_channels(&board.settings());
    let cleared = |card| Change::AlertCleared {
        key: format!("{KEY_PREFIX}{card}"),
        channels: channels.clone(),
    };
    cards.iter().map(cleared).collect()
}

fn raised(board: &OpenBoard, card: CardId, reason: Reason) -> Change {
    Change::AlertRaised {
        key: format!("{KEY_PREFIX}{card}"),
        reason,
        severity: Severity::Attention,
        parks: Vec::new(),
        channels: alert_channels(&board.settings()),
        covers: Some(0),
    }
}

fn is_loss(change: &FileChange) -> bool {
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
