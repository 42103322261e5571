//! The look before an attempt's work.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use relevo_core::internal::{Attempt, Command, Dossier, NotKept, Plan, Request};
use relevo_core::{Actor, Change, Error, Result};
use relevo_record::{Ledger, Progress};

use super::catching_up::catch_up;
use super::ledgers::{Occasion, look_at};
use super::mark::Mark;
use super::scope::{Extent, extent_of, ignore_rules, roots_of};
use crate::board::OpenBoard;
use crate::wording::count;

/// The `tool` of the milestones that tell how the record is getting on.
pub const PROGRESS_TOOL: &str = "record";

/// The pause doubles after each report, so that even a very long look adds few events.
const FIRST_REPORT_AFTER: Duration = Duration::from_secs(2);
const MOST_NAMED: usize = 3;

/// Opens the attempt's record, unless it is open or the attempt has none.
pub fn open(board: &OpenBoard, card: &Dossier, plan: &Plan) -> Result<()> {
    let Some(extent) = extent_of(card, plan) else {
        return Ok(());
    };
    catch_up(board)?;
    let workspace = &board.workspace;
    let attempt = plan.attempt;
    if Mark::of(&workspace.store, attempt).is_some_and(|mark| mark.is_ready) {
        return Ok(());
    }
    let mut mark = Mark {
        attempt,
        claimed: plan.claimed,
        extent,
        roots: roots_of(workspace, plan, extent, &ignore_rules(workspace)?),
        is_ready: false,
    };
    let failed = |error| Error::io("write in", &workspace.store, error);
    mark.write(&workspace.store).map_err(failed)?;

    let began = Instant::now();
    let next_report = Cell::new(FIRST_REPORT_AFTER);
    let occasion = Occasion {
        endings: &BTreeMap::new(),
        report: &|Progress { done, total }| {
            if began.elapsed() >= next_report.get() {
                next_report.set(began.elapsed() * 2);
                tell(
                    board,
                    attempt,
                    format!("recording its folder: {done} of {total} files"),
                );
            }
        },
    };
    for root in &mark.roots {
        let not_kept = look_at(board, root, &occasion, |ledger| {
            ledger.open(attempt);
            left_out_at_first(&workspace.root, ledger)
        })?;
        if extent == Extent::Everything && !not_kept.is_empty() {
            tell(board, attempt, about_not_kept(&not_kept));
        }
    }
    mark.is_ready = true;
    mark.write(&workspace.store).map_err(failed)
}

/// The files that a root's first look could not keep. Nobody needs telling of build folders.
fn left_out_at_first(workspace: &Path, ledger: &Ledger) -> Vec<PathBuf> {
    if !ledger.has_looked_only_once() {
        return Vec::new();
    }
    let not_kept = ledger.not_kept(workspace).into_iter();
    not_kept
        .filter(|(_, cause)| *cause != NotKept::Ignored)
        .map(|(path, _)| path)
        .collect()
}

fn about_not_kept(paths: &[PathBuf]) -> String {
    let named: Vec<_> = paths
        .iter()
        .take(MOST_NAMED)
        .map(|path| path.to_string_lossy())
        .collect();
    format!(
        "the record has no copy of {}, such as {}; `relevo changes --not-kept` lists them",
        count(paths.len(), "file"),
        named.join(", ")
    )
}

fn tell(board: &OpenBoard, attempt: Attempt, text: String) {
    let milestone = Change::Milestone {
        text,
        tool: Some(PROGRESS_TOOL.to_owned()),
    };
    let request = Request::new(&Actor::engine(), Command::Record(attempt, milestone));
    // It only informs. If the store is failing, the attempt's next step says so.
    let _ = board.engine.submit_all(vec![request]);
}
