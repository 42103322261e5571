//! The looks for trouble that services and operations ask for.

use relevo_core::Result;
use relevo_core::internal::Condition;

use super::conditions::{announce, differences, open_conditions, reconcile, remind};
use super::finding::{Finding, kind_of};
use super::news::Pacing;
use super::{cards, gates, machine};
use crate::board::OpenBoard;
use crate::locking::lock;

/// The kind of the alerts that are raised when an attempt's record is closed.
const LOST_FILES: &str = "lost";

/// Looks at the cards, the settings and the disk, and reminds people of what is still open.
pub fn pass(board: &OpenBoard) -> Result<()> {
    paced_pass(board, Pacing::Spaced)
}

/// A pass that holds no news back, for when no later one could tell it.
pub fn last_pass(board: &OpenBoard) -> Result<()> {
    paced_pass(board, Pacing::AtOnce)
}

/// Updates only the conditions that hold agents back, which dispatch cannot wait a second for.
pub fn update_gates(board: &OpenBoard) -> Result<()> {
    let _turn = lock(&board.alert_turns.gates);
    let findings = gates::findings(&board.engine, &board.workspace)?;
    reconcile(&board.engine, &board.workspace, gates::KINDS, findings)
}

/// Nothing shows such a loss again later, so its alert is its own finding.
fn unacknowledged_losses(open: &[Condition]) -> impl Iterator<Item = Finding> {
    let losses = open
        .iter()
        .filter(|alert| kind_of(&alert.key) == LOST_FILES && !alert.acknowledged);
    losses.map(|alert| Finding::attention(&alert.key, alert.reason.clone()))
}

fn paced_pass(board: &OpenBoard, pacing: Pacing) -> Result<()> {
    update_gates(board)?;

    let _turn = lock(&board.alert_turns.others);
    let open = open_conditions(&board.engine)?;
    let mut findings = cards::findings(&board.engine, &board.settings(), &open)?;
    findings.extend(machine::findings(&board.workspace, &open));
    findings.extend(unacknowledged_losses(&open));
    let kinds = [cards::KINDS, machine::KINDS, &[LOST_FILES]].concat();
    let changes = differences(&board.settings(), &open, &kinds, findings, pacing);
    announce(&board.engine, changes)?;
    remind(&board.engine, &board.settings())
}
