//! Notes each flow's triggers in the log, and raises an alert for each flow that cannot run.
//!
//! A schedule or a watch counts from the event that notes it. The scheduler and the watcher act
//! only on triggers that the log has, so they wait for this service after an edit.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use relevo_core::internal::{Answer, Command, Now, Request, Source, boot_id, composed};
use relevo_core::{Actor, CardId, CardSpec, Change, Code, Error, Reason, Result, Time};
use relevo_definitions::fields::Fields;
use relevo_definitions::flows::{Flow, REBOOT, Values};
use relevo_definitions::workspace::BOARD_FOLDER;
use relevo_files::{Listing, is_hidden};
use relevo_runner::{Place, describe_file};

use crate::alerts::{Finding, reconcile};
use crate::board::OpenBoard;
use crate::confinement::workspace_guard;
use crate::locking::lock;
use crate::runs::{broken_flows, run_card};
use crate::supervisor::{Service, in_proportion};

const ALERT_KIND: &str = "flow";
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// By flow, why a watched file could not start its run. The watcher fills it.
pub type RefusedRuns = Arc<Mutex<BTreeMap<String, Error>>>;

/// What starts a flow's runs, in the form in which the log notes it.
#[derive(Default, PartialEq)]
pub(super) struct Triggers {
    pub schedule: Option<String>,
    pub watch: Option<String>,
}

impl Triggers {
    /// As the flow's file has them now.
    pub fn of(board: &OpenBoard, flow: &Flow) -> Self {
        if flow.disabled {
            return Self::default();
        }
        // With the boot in it, this changes whenever the machine has started anew.
        let at_reboot = flow.at_reboot.then(|| format!("{REBOOT} {}", boot_id()));
        Self {
            schedule: flow
                .schedule
                .as_ref()
                .map(|cron| format!("{} {}", cron.text, flow.zone()))
                .or(at_reboot),
            watch: flow
                .watch
                .as_ref()
                .map(|watch| board.workspace.as_recorded(watch)),
        }
    }

    /// As the log has them.
    pub fn noted(board: &OpenBoard, flow: &Flow) -> Result<Self> {
        let name = flow.name.clone();
        board
            .engine
            .look(move |state| match state.flow_marks().get(&name) {
                Some(mark) => Self {
                    schedule: mark.schedule.clone(),
                    watch: mark.watch.clone(),
                },
                None => Self::default(),
            })
    }
}

/// The service that looks over the flows' files.
pub struct FlowChecker {
    pub board: Arc<OpenBoard>,
    pub refused_runs: RefusedRuns,
}

impl Service for FlowChecker {
    fn name(&self) -> &'static str {
        "flow-checker"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        let began = Instant::now();
        let board = &self.board;
        // Before the triggers, which can take long over a large watched folder.
        let mut broken = lock(&self.refused_runs).clone();
        broken.extend(broken_flows(&board.workspace, &|path| board.exists(path)));
        let findings = broken
            .iter()
            .map(|(name, error)| finding(name, error))
            .collect();
        reconcile(&board.engine, &board.workspace, &[ALERT_KIND], findings)?;
        for_each_flow(board, |flow| note_triggers(board, flow))?;
        Ok(in_proportion(began).min(LONGEST_WAIT))
    }

    /// A new watch hashes every file that is there already.
    fn patience(&self) -> Duration {
        Duration::from_secs(1800)
    }
}

/// Calls `pass` for each flow that parses. An error in one is returned after the others have had
/// their turn.
pub(super) fn for_each_flow(
    board: &OpenBoard,
    mut pass: impl FnMut(&Flow) -> Result<()>,
) -> Result<()> {
    let mut seen = HashSet::new();
    let mut outcome = Ok(());
    for entry in board.workspace.flows.entries().iter() {
        // Of two with one name, the first file wins.
        if seen.insert(entry.name.clone())
            && let Ok(flow) = &entry.parsed
        {
            outcome = outcome.and(pass(flow));
        }
    }
    outcome
}

/// All that a watch sees now, with the place that it is seen from.
pub(super) fn watched(board: &OpenBoard, watch: &str) -> (Place, Listing) {
    let workspace = &board.workspace;
    let place = Place::new(&workspace.root, None).guarded_by(Rc::new(workspace_guard(workspace)));
    let mut listing = place.list(watch).require_unicode();
    let mirror = board
        .settings()
        .mirror
        .then(|| workspace.root.join(BOARD_FOLDER));
    // With the mirror, each run would write a note, and each note would start a run.
    let is_mirrored = |path: &PathBuf| {
        mirror
            .as_ref()
            .is_some_and(|mirror| path.starts_with(mirror))
    };
    listing
        .files
        .retain(|file| !file.file_name().is_some_and(is_hidden) && !is_mirrored(file));
    listing.folders.retain(|folder| !is_mirrored(folder));
    (place, listing)
}

/// Records several commands of a flow's triggers in one commit. Returns the cards that each added.
pub(super) fn trigger_all(
    board: &OpenBoard,
    flow: &Flow,
    commands: Vec<Command>,
) -> Result<Vec<Vec<CardId>>> {
    if commands.is_empty() {
        return Ok(Vec::new());
    }
    let actor = Actor::schedule(&flow.name);
    let requests = commands
        .into_iter()
        .map(|command| Request::new(&actor, command));
    let answers = board.engine.submit_all(requests.collect())?;
    answers
        .into_iter()
        .map(|answer| answer.map(Answer::into_cards))
        .collect()
}

/// Records an event of a flow's triggers, with the run that it starts.
pub(super) fn trigger(
    board: &OpenBoard,
    flow: &Flow,
    change: Change,
    run: Option<CardSpec>,
) -> Result<()> {
    board
        .engine
        .command(&Actor::schedule(&flow.name), Command::trigger(change, run)?)?;
    Ok(())
}

fn note_triggers(board: &OpenBoard, flow: &Flow) -> Result<()> {
    let present = Triggers::of(board, flow);
    let noted = Triggers::noted(board, flow)?;
    if present == noted {
        return Ok(());
    }
    let was_at_reboot = noted
        .schedule
        .as_ref()
        .is_some_and(|schedule| schedule.starts_with(REBOOT));
    if flow.at_reboot
        && was_at_reboot
        && present.schedule.is_some()
        && present.schedule != noted.schedule
    {
        start_after_reboot(board, flow)?;
    }

    // The files that are there when a watch begins count as seen.
    let mut files = Vec::new();
    if let Some(watch) = &present.watch
        && present.watch != noted.watch
        && !flow.process_existing
    {
        let (place, listing) = watched(board, watch);
        let describe =
            |file: &PathBuf| describe_file(&board.workspace.root, &composed(&place.spelled(file)));
        files.extend(listing.files.iter().filter_map(describe));
    }
    let noticed = Change::FlowNoticed {
        flow: flow.name.clone(),
        schedule: present.schedule,
        watch: present.watch,
        files,
        edits_items: false,
    };
    trigger(board, flow, noticed, None)
}

/// The run's key holds the boot, so a crash before the trigger is noted starts no second one.
fn start_after_reboot(board: &OpenBoard, flow: &Flow) -> Result<()> {
    let values = Values {
        date: flow.date_at(Time::now()),
        ..Values::default()
    };
    let mut card = run_card(&board.workspace, flow, values, Fields::new(), &|path| {
        board.exists(path)
    })?;
    card.key = Some(format!("reboot:{}:{}", flow.name, boot_id()));
    board
        .engine
        .add(&Actor::schedule(&flow.name), card)
        .map(drop)
}

fn finding(name: &str, error: &Error) -> Finding {
    let reason = Reason::new(
        Code::DefinitionBroken,
        format!("the flow `{name}` cannot run: {error}"),
    );
    let hint = error
        .hint()
        .unwrap_or("correct its file; it is read again by itself");
    Finding::attention(format!("{ALERT_KIND}:{name}"), reason.with_hint(hint))
}
