//! The looks for trouble that services and operations ask for.

use std::collections::BTreeSet;

use relevo_core::Result;

use super::conditions::{announce, differences, open_conditions, reconcile, remind};

use super::news::Pacing;
use super::{cards, gates, half_files, happenings, machine};
use crate::board::OpenBoard;
use crate::locking::lock;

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

fn paced_pass(board: &OpenBoard, pacing: Pacing) -> Result<()> {
    update_gates(board)?;

    let _turn = lock(&board.alert_turns.others);
    let open = open_conditions(&board.engine)?;
    let can_wait = match pacing {
        Pacing::Spaced => half_files::failures_on_changed_items(board)?,
        Pacing::AtOnce => BTreeSet::new(),
    };
    let mut findings = cards::findings(&board.engine, &board.settings(), &open, can_wait)?;
    findings.extend(machine::findings(&board.workspace, &open));
    findings.extend(happenings::findings(&open));
    let kinds = [cards::KINDS, machine::KINDS, happenings::KINDS].concat();
    let changes = differences(&board.settings(), &open, &kinds, findings, pacing);
    announce(&board.engine, changes)?;
    remind(&board.engine, &board.settings())
}
