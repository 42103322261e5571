//! Starts a run for each new or changed file that a flow watches.
//!
//! Each pass stamps the watched files. One whose stamp has stayed the same for two seconds is
//! hashed, and gets a run unless the log has seen that content, or the flow's own run wrote it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use relevo_core::internal::{Dossier, Now, Source, composed, covers, fixed_part};
use relevo_core::{CardId, CardState, Change, Error, ErrorKind, Result, Span, Time};
use relevo_definitions::fields::Fields;
use relevo_definitions::flows::{Flow, Overlap, Values, writes};
use relevo_definitions::stamp::Stamp;
use relevo_runner::describe_file;

use super::flow_checker::{RefusedRuns, Triggers, for_each_flow, trigger, watched_files};
use crate::board::OpenBoard;
use crate::locking::lock;
use crate::runs::{broken_flows, queue_behind_others, run_card};
use crate::supervisor::{EVERY_SECOND, Service, in_proportion};
use crate::undo;

/// A file that has not changed for this long has stopped growing.
const SETTLED_AFTER_MS: u64 = 2000;
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A file's time comes from a coarser clock than an event's, and can lag behind it.
const CLOCK_LAG: Span = Span::from_millis(10);
const RECENT_FAILURES: usize = 50;

/// The service that looks at the watched folders.
pub struct Watcher {
    board: Arc<OpenBoard>,
    refused_runs: RefusedRuns,
    /// By flow, and then by path.
    looks: HashMap<String, HashMap<String, Look>>,
}

/// How a file looked at the last pass.
#[derive(Clone, Copy)]
struct Look {
    stamp: Stamp,
    /// Since when it has looked so, in awake time. `None` once it has been dealt with.
    waiting_since: Option<u64>,
}

/// What came of looking at a settled file.
enum Outcome {
    DealtWith,
    /// A run may still be writing it, or it cannot be read yet.
    LookAgain,
    /// Its run cannot be made. It is tried again, since the flow may be corrected.
    Refused(Error),
}

impl Service for Watcher {
    fn name(&self) -> &'static str {
        "watcher"
    }

    fn run_once(&mut self, now: Now) -> Result<Duration> {
        // The files that an undo brings back are to start no run, and the log does not know them yet.
        if undo::is_under_way(&self.board) {
            return Ok(EVERY_SECOND);
        }
        let began = Instant::now();
        let board = self.board.clone();
        let mut broken = None;
        let mut refused = BTreeMap::new();
        let outcome = for_each_flow(&board, |flow| {
            let Some(watch) = Triggers::of(&board, flow).watch else {
                return Ok(());
            };
            let broken = broken
                .get_or_insert_with(|| broken_flows(&board.workspace, &|path| board.exists(path)));
            let is_broken = broken.iter().any(|(name, _)| *name == flow.name);
            if is_broken || Triggers::noted(&board, flow)?.watch.as_ref() != Some(&watch) {
                return Ok(());
            }
            if let Some(error) = self.watch(flow, &watch, now)? {
                refused.insert(flow.name.clone(), error);
            }
            Ok(())
        });
        *lock(&self.refused_runs) = refused;
        outcome?;
        Ok(in_proportion(began).min(LONGEST_WAIT))
    }

    /// A burst of new files is hashed in one pass.
    fn patience(&self) -> Duration {
        Duration::from_secs(1800)
    }
}

impl Watcher {
    /// It tells the flow checker, through `refused_runs`, of runs that cannot be made.
    pub fn new(board: Arc<OpenBoard>, refused_runs: RefusedRuns) -> Self {
        Self {
            board,
            refused_runs,
            looks: HashMap::new(),
        }
    }

    /// One look at one flow's files. Returns why a run was refused, if one was.
    fn watch(&mut self, flow: &Flow, watch: &str, now: Now) -> Result<Option<Error>> {
        let board = &*self.board;
        let earlier = self.looks.remove(&flow.name);
        let is_first_look = earlier.is_none();
        let mut earlier = earlier.unwrap_or_default();
        let mut looks = HashMap::new();
        let mut refusal = None;
        for path in watched_files(board, watch) {
            let Some(stamp) = Stamp::of(&board.workspace.root.join(&path)) else {
                continue;
            };
            let unchanged = earlier.remove(&path).filter(|look| look.stamp == stamp);
            let mut look = unchanged.unwrap_or(Look {
                stamp,
                waiting_since: Some(now.awake),
            });
            if look
                .waiting_since
                .is_some_and(|since| now.awake >= since + SETTLED_AFTER_MS)
            {
                match deal_with(board, flow, &path, stamp.changed())? {
                    Outcome::DealtWith => look.waiting_since = None,
                    Outcome::LookAgain => {}
                    Outcome::Refused(error) => refusal = Some(error),
                }
            }
            looks.insert(path, look);
        }
        let may_have_lost_files = is_first_look || !earlier.is_empty();
        // The files of a disk that was only unplugged must not all be new again when it is back.
        if may_have_lost_files && board.workspace.root.join(fixed_part(watch)).exists() {
            forget_removed_files(board, flow)?;
        }
        self.looks.insert(flow.name.clone(), looks);
        Ok(refusal)
    }
}

/// A file that comes back is new again.
fn forget_removed_files(board: &OpenBoard, flow: &Flow) -> Result<()> {
    let name = flow.name.clone();
    let known: Vec<_> = board.engine.look(move |state| {
        let mark = state.flow_marks().get(&name);
        mark.into_iter()
            .flat_map(|mark| mark.files.keys().cloned())
            .collect()
    })?;
    for path in known.into_iter().filter(|path| !board.exists(path)) {
        let removed = Change::FileSeen {
            flow: flow.name.clone(),
            path,
            hash: None,
            run: None,
        };
        trigger(board, flow, removed, None)?;
    }
    Ok(())
}

/// What the log knows of a watched file.
#[derive(Default)]
struct Known {
    hash: Option<String>,
    /// The last run that it started.
    run: Option<CardId>,
    /// The flow's open runs that have begun, whichever file they are for.
    running: Vec<CardId>,
}

fn known(board: &OpenBoard, flow: &Flow, path: &str) -> Result<Known> {
    let name = flow.name.clone();
    let path = path.to_owned();
    board.engine.look(move |state| {
        let Some(mark) = state.flow_marks().get(&name) else {
            return Known::default();
        };
        let seen = mark.files.get(&path);
        Known {
            hash: seen.map(|(hash, _)| hash.clone()),
            run: seen.and_then(|(_, run)| *run),
            running: mark
                .open_runs
                .iter()
                .filter(|&run| state.status(run).attempts > 0)
                .collect(),
        }
    })
}

fn deal_with(board: &OpenBoard, flow: &Flow, item: &str, changed: Time) -> Result<Outcome> {
    let path = composed(item);
    let known = known(board, flow, &path)?;
    for run in board.engine.dossiers_of(known.running)? {
        if Some(run.status.id) == known.run || declares(board, &run, &path) {
            return Ok(Outcome::LookAgain);
        }
    }
    let Some(file) = describe_file(&board.workspace.root, item) else {
        return Ok(Outcome::LookAgain);
    };
    if known.hash.as_ref() == Some(&file.hash) {
        return Ok(Outcome::DealtWith);
    }
    let its_run = known.run.map(|run| board.dossier(run)).transpose()?;
    let needs_no_run = its_run.is_some_and(|run| accounts_for(board, &run, &path, changed))
        || written_by_failed_run(board, flow, &path, changed)?;
    let seen = Change::FileSeen {
        flow: flow.name.clone(),
        path,
        hash: Some(file.hash),
        run: known.run,
    };
    if needs_no_run {
        trigger(board, flow, seen, None)?;
        return Ok(Outcome::DealtWith);
    }
    match start_run(board, flow, item, seen) {
        Ok(()) => Ok(Outcome::DealtWith),
        Err(error) if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Damaged) => {
            Err(error)
        }
        Err(error) => Ok(Outcome::Refused(error)),
    }
}

fn start_run(board: &OpenBoard, flow: &Flow, item: &str, seen: Change) -> Result<()> {
    let values = Values {
        date: flow.date_at(Time::now()),
        item: Some(item.to_owned()),
        ..Values::default()
    };
    let mut run = run_card(&board.workspace, flow, values, Fields::new(), &|path| {
        board.exists(path)
    })?;
    if flow.overlap != Overlap::Allow {
        queue_behind_others(&mut run, flow);
    }
    trigger(board, flow, seen, Some(run))
}

/// Whether a change to the file needs no new run: this run has yet to read it, or made the change.
fn accounts_for(board: &OpenBoard, run: &Dossier, path: &str, changed: Time) -> bool {
    let Some(began) = run
        .history
        .iter()
        .find(|event| matches!(event.change, Change::Claimed { .. }))
    else {
        return !run.status.state.has_ended();
    };
    let ended = run.history.iter().rfind(|event| {
        matches!(
            event.change,
            Change::Completed { .. } | Change::Failed { .. } | Change::Cancelled { .. }
        )
    });
    let changed_meanwhile =
        ended.is_some_and(|ended| (began.time - CLOCK_LAG..=ended.time).contains(&changed));
    // A run that declares its outputs is taken at its word, so a person's edit meanwhile gets a run
    // of its own.
    changed_meanwhile && (writes(&run.fields).is_empty() || declares(board, run, path))
}

/// The outputs of a run that failed are in no event, and must not start the next.
fn written_by_failed_run(
    board: &OpenBoard,
    flow: &Flow,
    path: &str,
    changed: Time,
) -> Result<bool> {
    let name = flow.name.clone();
    let unfinished = board.engine.look(move |state| {
        let endings = [CardState::Failed, CardState::Cancelled];
        let recent = endings
            .into_iter()
            .flat_map(|ending| state.in_state(ending).iter().rev().take(RECENT_FAILURES));
        recent
            .filter(|&card| state.flow_of(card) == Some(&name))
            .collect()
    })?;
    let runs = board.engine.dossiers_of(unfinished)?;
    Ok(runs
        .iter()
        .any(|run| declares(board, run, path) && accounts_for(board, run, path, changed)))
}

/// Whether the file is among the run's outputs.
fn declares(board: &OpenBoard, run: &Dossier, path: &str) -> bool {
    writes(&run.fields)
        .iter()
        .any(|output| covers(&board.workspace.as_recorded(output), path))
}
