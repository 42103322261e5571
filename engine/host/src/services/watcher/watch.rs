//! One flow's watch: which files are ready to be judged, and recording what is decided of them.
//!
//! A file that changes during its own run is the hard case, since nothing says who wrote it. It gets
//! another run, as a *trial*. If that leaves it alone, someone else had written it. If it changes
//! again, the flow is taken to edit its items, and the owner is told to declare that.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use relevo_core::internal::{Command, Now, Source, composed, is_glob};
use relevo_core::{CardId, CardState, Change, Code, Error, ErrorKind, Reason, Result};
use relevo_definitions::flows::{Flow, writes};
use relevo_files::open_for_writing;
use relevo_runner::is_gone;

use super::judgement::{Judge, Judgement, Seen};
use super::runs::{command_for, withdraw};
use super::survey::{Candidate, Departures, Survey};
use crate::board::OpenBoard;
use crate::listings::first_few;
use crate::runs::idle_watch;
use crate::services::flow_checker::{Triggers, trigger_all};

/// A file that has not changed for this long has stopped growing.
const SETTLED_AFTER_MS: u64 = 2000;
/// An upload that has stalled once may do so again, and a person pauses while typing.
const SETTLED_FOR_A_TRIAL_MS: u64 = 6000;
/// A program may keep a file open for good, as one does with its log.
const LONGEST_WAIT_FOR_A_WRITER_MS: u64 = 600_000;
/// A flow that declares other outputs most likely does not write its item, so it takes more trials.
const TRIALS_OF_A_FLOW_WITH_OUTPUTS: u32 = 4;
/// Bounds one commit, and so how long other callers wait.
const FILES_IN_A_COMMIT: usize = 500;

/// What one flow's watch remembers between passes.
pub struct Watch {
    pub pattern: String,
    survey: Survey,
    /// What the log knew of files that have gone, while a candidate may be one of them renamed.
    departed: HashMap<String, Seen>,
    /// The one run that is to show whether the flow edits its items.
    trial: Option<Trial>,
    edits_items: bool,
    unreadable: BTreeSet<String>,
    refusals: BTreeMap<String, Error>,
}

struct Trial {
    item: String,
    /// `None` until it is in the log.
    run: Option<CardId>,
    /// How many trials in a row this file has had.
    number: u32,
    /// When its run was first found to be over, in awake time.
    over_since: Option<u64>,
}

/// What to record of one file.
struct Decision {
    item: String,
    command: Command,
    /// An earlier run, for a content that is gone.
    superseded: Option<CardId>,
}

impl Watch {
    pub fn new(pattern: String) -> Self {
        Self {
            pattern,
            survey: Survey::default(),
            departed: HashMap::new(),
            trial: None,
            edits_items: false,
            unreadable: BTreeSet::new(),
            refusals: BTreeMap::new(),
        }
    }

    /// Why a file's run cannot be made, if one's cannot.
    pub fn refusal(&self) -> Option<&Error> {
        self.refusals.values().next()
    }

    /// What the owner must know of.
    pub fn troubles(&self) -> Vec<Reason> {
        let unreadable = self
            .unreadable
            .iter()
            .map(|path| format!("{path} cannot be read"));
        let lines = self
            .survey
            .passed_over
            .clone()
            .into_iter()
            .chain(first_few(unreadable.collect()));
        let hint = "such a file gets no run until that is put right";
        let mut troubles: Vec<_> = lines
            .map(|line| Reason::new(Code::FilesPassedOver, line).with_hint(hint))
            .collect();
        if self.edits_items {
            let message = "its runs seem to edit their items, so a change that anyone else makes during one gets no run";
            let hint = "if they do, say so with \"{{item}}\" in `inputs` and `outputs`";
            troubles.push(Reason::new(Code::FilesPassedOver, message).with_hint(hint));
        }
        troubles
    }

    pub fn pass(&mut self, board: &OpenBoard, flow: &Flow, now: Now) -> Result<()> {
        let name = flow.name.clone();
        self.edits_items = board.engine.look(move |state| {
            state
                .flow_marks()
                .get(&name)
                .is_some_and(|mark| mark.edits_items)
        })?;
        let departures = self.survey.update(board, &self.pattern, now.awake);
        let settled = self.settled(board, now.awake);
        let judge = LazyCell::new(|| Judge::of(board, flow));
        // The files of a disk that was only unplugged must not all be new again when it is back.
        if idle_watch(&board.workspace, flow).is_none() {
            self.forget(board, flow, departures)?;
        }
        for items in settled.chunks(FILES_IN_A_COMMIT) {
            let judge = judge.as_ref().map_err(Error::clone)?;
            let seen = judge.seen(items.to_vec())?;
            let mut decisions = Vec::new();
            for item in items {
                decisions.extend(self.decide(board, flow, judge, item, seen.get(item), now)?);
            }
            self.record(board, flow, decisions)?;
        }
        self.end_trial_if_passed(board, flow, now)?;

        let candidates = &self.survey.candidates;
        self.unreadable.retain(|item| candidates.contains_key(item));
        self.refusals
            .retain(|item, _| candidates.contains_key(item));
        let origins: BTreeSet<_> = candidates
            .values()
            .filter_map(|candidate| candidate.renamed_from.as_ref())
            .collect();
        self.departed.retain(|path, _| origins.contains(path));
        Ok(())
    }

    /// The candidates that nothing seems to be writing any more.
    fn settled(&mut self, board: &OpenBoard, now: u64) -> Vec<String> {
        let root = &board.workspace.root;
        // An empty file is a placeholder, unless the watch waits for that very file as a signal.
        let takes_empty = !is_glob(&self.pattern) && root.join(&self.pattern).is_file();
        let has_rested = |candidate: &Candidate, millis| now >= candidate.still_since + millis;
        self.survey.candidates.retain(|_, candidate| {
            takes_empty || !candidate.stamp.is_empty() || !has_rested(candidate, SETTLED_AFTER_MS)
        });
        let being_written = LazyCell::new(open_for_writing);
        let is_open = |item: &str| {
            root.join(item)
                .canonicalize()
                .is_ok_and(|real| being_written.contains(&real))
        };
        let mut settled = Vec::new();
        for (item, candidate) in &self.survey.candidates {
            let is_surely_still = has_rested(candidate, LONGEST_WAIT_FOR_A_WRITER_MS);
            if has_rested(candidate, SETTLED_AFTER_MS) && (is_surely_still || !is_open(item)) {
                settled.push(item.clone());
            }
        }
        settled
    }

    /// A file that comes back is new again.
    fn forget(&mut self, board: &OpenBoard, flow: &Flow, departures: Departures) -> Result<()> {
        let name = flow.name.clone();
        let mut paths = match departures {
            Departures::Known(paths) if paths.is_empty() => return Ok(()),
            Departures::Known(paths) => paths,
            Departures::Unknown => board.engine.look(move |state| {
                let mark = state.flow_marks().get(&name);
                mark.into_iter()
                    .flat_map(|mark| mark.files.keys().cloned())
                    .collect()
            })?,
        };
        // One that is only out of reach, as in the cloud, is not new when it can be had again.
        paths.retain(|path| is_gone(&board.workspace.root, path));
        let seen = Judge::of(board, flow)?.seen(paths)?;
        let gone = |path: &String| Change::FileSeen {
            flow: flow.name.clone(),
            path: composed(path),
            hash: None,
            run: None,
        };
        let mut paths: Vec<_> = seen.keys().collect();
        paths.sort_unstable();
        let commands: Result<_> = paths
            .into_iter()
            .map(|path| Command::trigger(gone(path), None))
            .collect();
        trigger_all(board, flow, commands?)?;
        self.departed.extend(seen);
        Ok(())
    }

    fn decide(
        &mut self,
        board: &OpenBoard,
        flow: &Flow,
        judge: &Judge,
        item: &str,
        seen: Option<&Seen>,
        now: Now,
    ) -> Result<Option<Decision>> {
        let candidate = &self.survey.candidates[item];
        let has_rested_for_a_trial = now.awake >= candidate.still_since + SETTLED_FOR_A_TRIAL_MS;
        let before_rename = candidate
            .renamed_from
            .as_ref()
            .and_then(|origin| self.departed.get(origin));
        let judgement = judge.judge(item, candidate.stamp.changed(), seen, before_rename)?;
        self.unreadable.remove(item);
        let (content, needs_run) = match judgement {
            Judgement::Undecided => return Ok(None),
            Judgement::Unreadable => {
                self.unreadable.insert(item.to_owned());
                return Ok(None);
            }
            Judgement::Unchanged => {
                self.survey.candidates.remove(item);
                return Ok(None);
            }
            Judgement::NeedsNoRun(content) => (content, false),
            Judgement::New(content) => {
                // It was written while no run was at work, which settles any trial of it.
                self.trial.take_if(|trial| trial.item == item);
                (content, true)
            }
            Judgement::ChangedInItsRun(content)
                if self.conclude_own_edit(board, flow, item, &content)? =>
            {
                (content, false)
            }
            Judgement::ChangedInItsRun(content) => {
                let is_anothers_turn = self.trial.as_ref().is_some_and(|trial| trial.item != item);
                if is_anothers_turn || !has_rested_for_a_trial {
                    return Ok(None);
                }
                self.begin_trial(item);
                (content, true)
            }
        };
        let superseded = content.run.filter(|_| needs_run);
        let mut allowed = Ok(());
        if needs_run && superseded.is_none() {
            let is_due = |other: &str| self.survey.candidates.contains_key(other);
            allowed = self
                .survey
                .namesakes()
                .refuse_shared_output(board, flow, judge, item, is_due);
        }
        match allowed.and_then(|()| command_for(board, flow, item, content, needs_run)) {
            Ok(command) => Ok(Some(Decision {
                item: item.to_owned(),
                command,
                superseded,
            })),
            Err(error) if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Damaged) => {
                Err(error)
            }
            // It is tried again, since the flow may be corrected.
            Err(error) => {
                self.trial.take_if(|trial| trial.item == item);
                self.refusals.insert(item.to_owned(), error);
                Ok(None)
            }
        }
    }

    /// Returns whether a change during the file's run is taken for that run's own. If it ends the last
    /// trial, that finding is recorded.
    fn conclude_own_edit(
        &mut self,
        board: &OpenBoard,
        flow: &Flow,
        item: &str,
        content: &Seen,
    ) -> Result<bool> {
        let trial = self.trial.as_ref().filter(|trial| trial.item == item);
        if !self.edits_items
            && let (Some(trial), Some(run)) = (trial, content.run)
        {
            let has_outputs = !writes(&board.dossier(run)?.fields).is_empty();
            let trials_allowed = if has_outputs {
                TRIALS_OF_A_FLOW_WITH_OUTPUTS
            } else {
                1
            };
            if trial.number >= trials_allowed {
                self.record_edits_items(board, flow, true)?;
            }
        }
        if self.edits_items {
            self.trial.take_if(|trial| trial.item == item);
        }
        Ok(self.edits_items)
    }

    fn begin_trial(&mut self, item: &str) {
        self.trial = Some(Trial {
            item: item.to_owned(),
            run: None,
            number: self.trial.as_ref().map_or(1, |earlier| earlier.number + 1),
            over_since: None,
        });
    }

    /// A run that has left its file alone, or has declared its edit, shows that the flow needs no guessing.
    fn end_trial_if_passed(&mut self, board: &OpenBoard, flow: &Flow, now: Now) -> Result<()> {
        let Some(trial) = &mut self.trial else {
            return Ok(());
        };
        let Some(run) = trial.run else {
            self.trial = None;
            return Ok(());
        };
        let state = board.engine.look(move |state| state.state_of(run))?;
        // A trial that waits for a person must not keep the other files from theirs.
        if !state.has_ended() && state != CardState::Blocked {
            return Ok(());
        }
        self.survey.compare(board, &trial.item, now.awake);
        let over_since = *trial.over_since.get_or_insert(now.awake);
        if now.awake > over_since && !self.survey.candidates.contains_key(&trial.item) {
            self.trial = None;
            if self.edits_items && state == CardState::Done {
                self.record_edits_items(board, flow, false)?;
            }
        }
        Ok(())
    }

    fn record_edits_items(
        &mut self,
        board: &OpenBoard,
        flow: &Flow,
        edits_items: bool,
    ) -> Result<()> {
        let Triggers { schedule, watch } = Triggers::noted(board, flow)?;
        let noticed = Change::FlowNoticed {
            flow: flow.name.clone(),
            schedule,
            watch,
            files: Vec::new(),
            edits_items,
        };
        trigger_all(board, flow, vec![Command::trigger(noticed, None)?])?;
        self.edits_items = edits_items;
        Ok(())
    }

    fn record(&mut self, board: &OpenBoard, flow: &Flow, decisions: Vec<Decision>) -> Result<()> {
        let commands = decisions.iter().map(|decision| decision.command.clone());
        let runs = trigger_all(board, flow, commands.collect())?;
        for (decision, runs) in decisions.iter().zip(runs) {
            self.survey.candidates.remove(&decision.item);
            let Some(&run) = runs.first() else {
                continue;
            };
            // While the flow is taken to edit its items, any new run can show that to be wrong.
            if self.edits_items && self.trial.is_none() {
                self.begin_trial(&decision.item);
            }
            if let Some(trial) = self
                .trial
                .as_mut()
                .filter(|trial| trial.item == decision.item)
            {
                trial.run = Some(run);
            }
            if let Some(earlier) = decision.superseded {
                withdraw(board, flow, earlier, run)?;
            }
        }
        Ok(())
    }
}
