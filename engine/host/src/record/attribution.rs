//! Judging whose each change is.
//!
//! A change is left out if the attempt's walls or the log show that it is not the attempt's. Of the
//! rest, some are proven its own, and the others were only made while it ran.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use relevo_core::internal::{Attempt, Dossier, FileChange, Proof, Step};
use relevo_core::{Change, Intent, Result};
use relevo_record::{Noted, OpenRecord, pair_moves};
use relevo_walls::Walls;

use super::company::{Company, Neighbour, WrittenFor};
use super::coverage::Coverage;
use super::losses::is_loss;
use crate::board::OpenBoard;
use crate::confinement::card_guard;
use crate::planner::as_placed;

/// What one attempt has declared, done and been allowed.
pub struct Attribution<'a> {
    board: &'a OpenBoard,
    attempt: Attempt,
    /// Those that it named as it completed are among them.
    pub outputs: Coverage,
    /// The files that its client says it wrote.
    touched: HashSet<&'a str>,
    /// `None` if it was not confined.
    walls: Option<Walls>,
}

impl<'a> Attribution<'a> {
    pub fn of(board: &'a OpenBoard, card: &'a Dossier, attempt: Attempt) -> Result<Self> {
        let fields = as_placed(&board.workspace, card);
        let mut outputs: Vec<_> = fields.outputs.iter().collect();
        let mut touched = HashSet::new();
        for event in card
            .history
            .iter()
            .filter(|event| event.attempt == Some(attempt.number))
        {
            match &event.change {
                Change::Reported {
                    intent: Some(Intent::Complete { outputs: more, .. }),
                } => outputs.extend(more),
                Change::Measured { touched: paths, .. } => {
                    touched.extend(paths.iter().map(String::as_str))
                }
                _ => {}
            }
        }
        let guard = card_guard(board, card)?;
        let site = guard.site();
        Ok(Self {
            board,
            attempt,
            outputs: Coverage::of(&board.workspace, fields.dir.as_deref(), outputs),
            touched,
            walls: site.confinement.holds(Step::Work).then(|| site.outline()),
        })
    }

    /// The changes in the records of the attempt's roots, in the order of their paths.
    pub fn changes_in(&self, records: &[OpenRecord]) -> Result<Vec<FileChange>> {
        let windows = records
            .iter()
            .flat_map(OpenRecord::changes)
            .flat_map(|noted| &noted.windows);
        let Some(since) = windows.map(|window| window.after).min() else {
            return Ok(Vec::new());
        };
        let company = Company::of(self.board, self.attempt, since)?;
        let mut by_path = BTreeMap::new();
        for record in records {
            for noted in record.changes() {
                if let Some(change) = self.judge(noted, &record.met, &company) {
                    by_path.insert(change.disk_path(), change);
                }
            }
        }
        Ok(pair_moves(by_path.into_values().collect()))
    }

    fn judge(
        &self,
        noted: &Noted,
        met: &BTreeSet<Attempt>,
        company: &Company,
    ) -> Option<FileChange> {
        let mut change = noted.change.clone();
        let written_for = company.written_for(self.attempt, &change);
        let path = self.board.workspace.root.join(change.disk_path());
        let is_walled_off = self
            .walls
            .as_ref()
            .is_some_and(|walls| !walls.may_change(&path));
        if written_for == Some(WrittenFor::SomeoneElse) || (is_walled_off && written_for.is_none())
        {
            return None;
        }

        let was_there = |neighbour: &&Neighbour| {
            if met.contains(&neighbour.attempt) {
                return noted.change.others.contains(&neighbour.attempt);
            }
            noted.windows.iter().any(|window| neighbour.ran_in(window))
        };
        let neighbours = company.neighbours.iter().filter(was_there);
        let others: Vec<_> = neighbours
            .filter(|neighbour| neighbour.could_write(&change.path))
            .collect();
        let is_anothers_output = others
            .iter()
            .any(|other| other.outputs.covers(&change.path));
        let is_claimed = written_for.is_some()
            || self.outputs.covers(&change.path)
            || self.touched.contains(change.path.as_str());
        let is_on_anothers_record = others
            .iter()
            .any(|other| met.contains(&other.attempt) && other.outputs.covers(&change.path));
        // A loss stays listed, since nobody is alerted to the loss of a card's own outputs.
        if is_on_anothers_record && !is_claimed && !is_loss(&change) {
            return None;
        }
        change.others = others.iter().map(|other| other.attempt).collect();
        change.proof = if written_for.is_some() {
            Some(Proof::Engine)
        } else if change.may_be_later || is_anothers_output {
            None
        } else if self.outputs.covers(&change.path) {
            Some(Proof::Output)
        } else if self.touched.contains(change.path.as_str()) {
            Some(Proof::Transcript)
        } else {
            None
        };
        Some(change)
    }
}
