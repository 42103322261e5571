//! Whether a file that has settled calls for a run.

use std::collections::HashMap;

use relevo_core::internal::{Dossier, Proof, Source, composed, covers, with_item_escaped};
use relevo_core::{CardId, CardState, Change, Result, Span, Time};
use relevo_definitions::flows::{Flow, writes};
use relevo_runner::describe_file;

use crate::board::OpenBoard;
use crate::planner::has_begun_work;

/// A file's time comes from a coarser clock than an event's, and can lag behind it.
const CLOCK_LAG: Span = Span::from_millis(10);
const RECENT_FAILURES: usize = 50;

/// What the log knows of a watched file.
#[derive(Clone)]
pub struct Seen {
    pub hash: String,
    /// The last run that it started.
    pub run: Option<CardId>,
}

/// What a settled file turns out to be.
pub enum Judgement {
    /// A run may still be writing it, or its fate depends on how a run ends.
    Undecided,
    Unreadable,
    /// The log has this content already.
    Unchanged,
    /// It has this content, which a run has dealt with, has written, or is yet to read.
    NeedsNoRun(Seen),
    /// It has this content since some time during its own run. Either that run or someone else wrote it.
    ChangedInItsRun(Seen),
    /// It needs a run for this content.
    New(Seen),
}

/// The runs of one flow that may have written watched files, as they were when a pass began.
pub struct Judge<'a> {
    board: &'a OpenBoard,
    flow: &'a Flow,
    open: Vec<Writer>,
    /// The outputs of a run that failed are in no event.
    failed_or_cancelled: Vec<Writer>,
}

/// A run that declares outputs.
struct Writer {
    outputs: Vec<String>,
    period: Option<(Time, Time)>,
}

impl<'a> Judge<'a> {
    pub fn of(board: &'a OpenBoard, flow: &'a Flow) -> Result<Self> {
        let name = flow.name.clone();
        let (open, failed_or_cancelled) = board.engine.look(move |state| {
            let open_runs = state
                .flow_marks()
                .get(&name)
                .into_iter()
                .flat_map(|mark| mark.open_runs.iter());
            let begun = open_runs.filter(|&run| state.attempts_so_far(run) > 0);
            let endings = [CardState::Failed, CardState::Cancelled].into_iter();
            let recent = endings
                .flat_map(|ending| state.in_state(ending).iter().rev().take(RECENT_FAILURES));
            (
                begun.collect(),
                recent
                    .filter(|&card| state.flow_of(card) == Some(&name))
                    .collect(),
            )
        })?;
        let writers = |ids| -> Result<Vec<Writer>> {
            let runs = board.engine.dossiers_of(ids)?;
            let writers = runs.iter().map(|run| Writer::of(board, run));
            Ok(writers
                .filter(|writer| !writer.outputs.is_empty())
                .collect())
        };
        Ok(Self {
            board,
            flow,
            open: writers(open)?,
            failed_or_cancelled: writers(failed_or_cancelled)?,
        })
    }

    /// What the log knows of these paths.
    pub fn seen(&self, paths: Vec<String>) -> Result<HashMap<String, Seen>> {
        let name = self.flow.name.clone();
        self.board.engine.look(move |state| {
            let known = |path: &String| {
                let (hash, run) = state
                    .flow_marks()
                    .get(&name)?
                    .files
                    .get(&composed(path))?
                    .clone();
                Some((path.clone(), Seen { hash, run }))
            };
            paths.iter().filter_map(known).collect()
        })
    }

    /// `seen` is what the log knows of the path, and `before_rename` what it knew of this file under
    /// another.
    pub fn judge(
        &self,
        item: &str,
        changed: Time,
        seen: Option<&Seen>,
        before_rename: Option<&Seen>,
    ) -> Result<Judgement> {
        let path = composed(item);
        let its_run = seen
            .and_then(|seen| seen.run)
            .map(|run| self.board.dossier(run))
            .transpose()?;
        let is_at_work = its_run
            .as_ref()
            .is_some_and(|run| run.status.attempts > 0 && !run.status.state.has_ended());
        if is_at_work || self.open.iter().any(|writer| writer.declares(&path)) {
            return Ok(Judgement::Undecided);
        }
        let Some(file) = describe_file(&self.board.workspace.root, item) else {
            return Ok(Judgement::Unreadable);
        };
        if seen.is_some_and(|seen| seen.hash == file.hash) {
            return Ok(Judgement::Unchanged);
        }
        let now = Seen {
            hash: file.hash,
            run: seen.and_then(|seen| seen.run),
        };
        let wrote_it = |writer: &Writer| writer.declares(&path) && writer.ran_at(changed);
        if self.failed_or_cancelled.iter().any(wrote_it) {
            return Ok(Judgement::NeedsNoRun(now));
        }
        if let Some(before) = before_rename.filter(|before| before.hash == now.hash) {
            return self.follow_rename(before, now);
        }
        let Some(run) = its_run else {
            return Ok(Judgement::New(now));
        };
        let writer = Writer::of(self.board, &run);
        Ok(if !run.status.state.has_ended() || wrote_it(&writer) {
            Judgement::NeedsNoRun(now)
        } else if !writer.ran_at(changed) {
            Judgement::New(now)
        } else if self.has_dealt_with(&run, &path, &now.hash)? {
            Judgement::NeedsNoRun(now)
        } else {
            Judgement::ChangedInItsRun(now)
        })
    }

    /// A file that has been processed is not processed again under its new name.
    fn follow_rename(&self, before: &Seen, mut now: Seen) -> Result<Judgement> {
        now.run = before.run;
        let Some(run) = before.run else {
            return Ok(Judgement::NeedsNoRun(now));
        };
        let state = self.board.engine.look(move |state| state.state_of(run))?;
        Ok(match state {
            // A run that has not begun skips its work when it finds its file gone.
            _ if !has_begun_work(&self.board.engine, run, None)? => Judgement::New(now),
            CardState::Done | CardState::Cancelled => Judgement::NeedsNoRun(now),
            CardState::Running | CardState::Waiting => Judgement::Undecided,
            _ => Judgement::New(now),
        })
    }

    /// Whether the run is proven to have written this content, or every card of it read just that.
    fn has_dealt_with(&self, run: &Dossier, path: &str, hash: &str) -> Result<bool> {
        let id = run.status.id;
        let engine = &self.board.engine;
        let mut readings = Vec::new();
        for card in engine.dossiers_of(engine.look(move |state| state.family(id))?)? {
            for change in card.changes_of_attempt() {
                if let Change::Started { inputs, .. } = change {
                    readings.extend(
                        inputs
                            .iter()
                            .filter(|input| input.path == path)
                            .map(|input| input.hash == hash),
                    );
                }
                let listed = change
                    .change_list()
                    .map(|list| engine.log().listed_changes(list))
                    .transpose()?;
                let mut own = listed
                    .iter()
                    .flatten()
                    .flatten()
                    .filter(|change| change.path == path);
                if own.any(|change| matches!(change.proof, Some(Proof::Transcript | Proof::Engine)))
                {
                    return Ok(true);
                }
            }
        }
        Ok(run.status.state == CardState::Done
            && !readings.is_empty()
            && readings.iter().all(|is_this| *is_this))
    }
}

impl Writer {
    fn of(board: &OpenBoard, run: &Dossier) -> Self {
        let began = run
            .history
            .iter()
            .find(|event| matches!(event.change, Change::Claimed { .. }));
        let is_ending = |change: &Change| {
            matches!(
                change,
                Change::Completed { .. } | Change::Failed { .. } | Change::Cancelled { .. }
            )
        };
        let ended = run.history.iter().rfind(|event| is_ending(&event.change));
        let mut outputs = Vec::new();
        for output in writes(&run.fields) {
            let output = board.workspace.as_recorded(&output);
            outputs.push(with_item_escaped(&output, run.fields.item()));
        }
        Self {
            outputs,
            period: began
                .zip(ended)
                .map(|(began, ended)| (began.time - CLOCK_LAG, ended.time)),
        }
    }

    fn declares(&self, path: &str) -> bool {
        self.outputs.iter().any(|output| covers(output, path))
    }

    fn ran_at(&self, time: Time) -> bool {
        self.period
            .is_some_and(|(began, ended)| (began..=ended).contains(&time))
    }
}
