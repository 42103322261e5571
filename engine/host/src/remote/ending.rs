//! Taking in what a worker sends of an attempt: its log, and at the end its outputs.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use chrono::{DateTime, Utc};
use relevo_core::internal::{
    AgentPlan, Command, Dossier, Exit, Plan, Request, Source, StepEnd, Verdict, covers, join_path,
    outage, with_item_escaped,
};
use relevo_core::{Change, Code, Intent, Reason, Result, Time};
use relevo_harness::HarnessKind;
use relevo_protocol::worker::{self, Renewed, WorkOutcome};
use relevo_runner::{Parcel, Worked};

use crate::attempt::{Attempts, Ending, Halt, Life, WorkEnd, engine_trouble, harness_at};
use crate::board::OpenBoard;
use crate::confinement::card_guard;
use crate::record;

/// Renews the attempt's lease, and adds a stretch to this server's copy of its log.
pub fn renew(attempts: &Attempts, card: &Dossier, offset: u64, stretch: &[u8]) -> Result<Renewed> {
    let board = &attempts.board;
    let folder = board.folder(card.attempt());
    board.command(Command::Heartbeat(card.attempt()))?;
    // Another server gave it out.
    if !folder.path().exists() {
        folder
            .resume(&plan_of(attempts, card)?)
            .map_err(engine_trouble)?;
    }
    let limit = (u64::from(board.settings().limits.log_mib) + 1) << 20;
    // A full disk here must not end the work there, and the worker sends the stretch again.
    let logged = write_stretch(&folder.log(), offset, stretch, limit).unwrap_or(offset);
    Ok(Renewed {
        logged,
        last_sign: folder.last_sign_of_life(),
        more_outputs: more_outputs(board, card)?,
    })
}

/// Returns the log's length. A stretch that would leave a gap is not written.
fn write_stretch(log: &Path, offset: u64, stretch: &[u8], limit: u64) -> io::Result<u64> {
    let log = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(log)?;
    if offset <= log.metadata()?.len().min(limit) {
        log.write_all_at(stretch, offset)?;
    }
    Ok(log.metadata()?.len())
}

/// Puts the worker's outputs in place, finishes the attempt, and records its ending.
pub fn end(attempts: &Attempts, card: &Dossier, worker: &str, sent: worker::Ending) -> Result<()> {
    let board = &attempts.board;
    let attempt = card.attempt();
    let actor = card.claimant();
    let _lease = attempts.keep_lease_alone(attempt)?;
    // A worker may record what the work used, and nothing else.
    let measured = sent
        .measured
        .filter(|change| matches!(change, Change::Measured { branch: None, .. }));
    let mut plan = plan_of(attempts, card)?;
    board
        .folder(attempt)
        .resume(&plan)
        .map_err(engine_trouble)?;
    if let Some(agent) = &mut plan.agent {
        agent.brief.harness = harness_at(&agent.brief.harness, worker);
        if matches!(&sent.outcome, WorkOutcome::Ended { end, .. } if shows_a_sound_harness(end)) {
            for model in [None, agent.brief.model.clone()] {
                board.announce(Change::HarnessUp {
                    harness: agent.brief.harness.clone(),
                    model,
                })?;
            }
        }
    }
    // On the server, only its outputs and its checks change anything.
    if matches!(sent.outcome, WorkOutcome::Ended { .. }) && board.is_current(attempt)? {
        record::open(board, card, &plan)?;
    }
    let ending = match accept(board, card, worker, sent.outcome) {
        Ok(end) => {
            Life::resume(attempts, card, plan).finish(WorkEnd::Exited(Worked { end, measured }))?
        }
        Err(halt) => {
            let ending = halt.into_ending()?;
            // A worker sends its ending again if the server failed partway through recording it.
            if let Some(measured) = measured
                && !card.is_measured()
            {
                let request = Request::new(&actor, Command::Record(attempt, measured));
                // The rules refuse it if the attempt has been rescued meanwhile.
                board.engine.submit_all(vec![request])?;
            }
            ending
        }
    };
    attempts.record_ending(&ending.actor, attempt, ending.verdict)
}

fn shows_a_sound_harness(end: &StepEnd) -> bool {
    let has_worked = end.report.as_ref().is_some_and(|report| report.worked);
    outage(end).is_none() && (end.went_well() || has_worked)
}

/// Returns how the work's process ended, once its outputs are in the workspace.
fn accept(
    board: &OpenBoard,
    card: &Dossier,
    worker: &str,
    outcome: WorkOutcome,
) -> Result<StepEnd, Halt> {
    let by_claimant = |verdict| {
        Halt::from(Ending {
            actor: card.claimant(),
            verdict,
        })
    };
    let on_worker = |cause: &str| format!("on the worker `{worker}`: {cause}");
    let failed = |cause: String| {
        by_claimant(Verdict::Failed(Reason::new(
            Code::WorkerFailed,
            on_worker(&cause),
        )))
    };
    match outcome {
        WorkOutcome::Ended { end, files }
            if end.exit != Exit::Stopped && board.is_current(card.attempt())? =>
        {
            match write_outputs(board, card, &files)? {
                Some(cause) => Err(failed(cause)),
                None => Ok(end),
            }
        }
        WorkOutcome::Failed(cause) => Err(failed(cause)),
        WorkOutcome::LacksSecret(reason) => {
            let hint =
                "see [secrets] in that worker's relevo.toml; the card is tried again by itself";
            Err(Reason::new(Code::SecretMissing, on_worker(&reason.message))
                .with_hint(hint)
                .into())
        }
        WorkOutcome::LacksWalls(reason) => {
            Err(Reason::new(Code::CannotConfine, on_worker(&reason.message))
                .with_hint(reason.hint.unwrap_or_default())
                .into())
        }
        WorkOutcome::Ended { .. } | WorkOutcome::Interrupted => {
            let message =
                format!("the worker `{worker}` was stopped, or could not renew its lease");
            Err(by_claimant(Verdict::Interrupted(Reason::new(
                Code::Interrupted,
                message,
            ))))
        }
    }
}

/// The plan, with as much of its agent as the log knows.
fn plan_of(attempts: &Attempts, card: &Dossier) -> Result<Plan> {
    let mut plan = Life::new_plan(attempts, card)?;
    for change in card.changes_of_attempt() {
        if let Change::Briefed { brief } = change {
            // The kind only says how to show the log, so a harness that is gone does no harm.
            let harness = attempts.board.settings().harness_named(&brief.harness);
            let kind = harness.map(|harness| harness.kind()).unwrap_or_default();
            plan.agent = Some(AgentPlan {
                kind: kind.name().to_owned(),
                brief: (**brief).clone(),
                ..AgentPlan::default()
            });
        }
    }
    Ok(plan)
}

/// The outputs that the work has named besides its card's.
fn more_outputs(board: &OpenBoard, card: &Dossier) -> Result<Vec<String>> {
    let id = card.status.id;
    let (intent, _waits) = board.engine.look(move |state| state.progress(id))?;
    let named_earlier = card.said_while_delegating().outputs;
    let named_now = match intent {
        Some(Intent::Complete { outputs, .. }) => outputs,
        _ => Vec::new(),
    };
    Ok([named_now, named_earlier].concat())
}

/// Returns what is wrong with the worker's files, if anything. None is written unless all may be.
fn write_outputs(board: &OpenBoard, card: &Dossier, files: &[Parcel]) -> Result<Option<String>> {
    let added = more_outputs(board, card)?;
    let guard = card_guard(board, card)?;
    for file in files {
        if let Some(objection) = objection_to(board, card, &added, file) {
            return Ok(Some(format!("its output {} {objection}", file.path)));
        }
        if let Err(error) = guard.require_writable(&board.workspace.root.join(&file.path)) {
            return Ok(Some(format!(
                "its output {} is refused: {error}",
                file.path
            )));
        }
    }
    for file in files {
        let Some(content) = board.recorded(&file.hash)? else {
            return Ok(Some(format!("the content of {} never arrived", file.path)));
        };
        match file.unpack(&board.workspace.root, &content) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::StorageFull => {
                return Err(engine_trouble(error));
            }
            Err(error) => {
                return Ok(Some(format!(
                    "its output {} cannot be written on the server: {error}",
                    file.path
                )));
            }
        }
    }
    Ok(None)
}

/// The owner chose the declared outputs. One that the work names is the worker's choice, and must
/// not lead to a shell.
fn objection_to(
    board: &OpenBoard,
    card: &Dossier,
    added: &[String],
    file: &Parcel,
) -> Option<&'static str> {
    let fields = card.claimed_fields();
    let is_among = |outputs: &[String]| {
        outputs
            .iter()
            .map(|output| join_path(fields.dir.as_deref(), output))
            .any(|output| {
                covers(&output, &file.path)
                    || covers(&with_item_escaped(&output, fields.item()), &file.path)
            })
    };
    if !file.stays_inside() {
        Some("is outside the workspace")
    } else if is_among(&fields.outputs) {
        None
    } else if !is_among(added) {
        Some("is not among the card's outputs")
    } else if instructs_the_engine(&file.path) {
        Some("instructs the engine or its agents, and was not declared")
    } else if predates_card(board, card, &file.path) {
        Some("was there before, and was not declared")
    } else {
        None
    }
}

fn instructs_the_engine(path: &str) -> bool {
    const AT_THE_TOP: [&str; 6] = [
        "relevo.toml",
        "agents",
        "flows",
        "skills",
        "toolboxes",
        "board",
    ];
    let instructs_a_client =
        |name: &str| HarnessKind::all().any(|kind| kind.instruction_files().contains(&name));
    // A Mac's disk takes any letter case for the same file.
    let path = path.to_lowercase();
    let top = path.split('/').next().unwrap_or_default();
    AT_THE_TOP.contains(&top)
        || path
            .split('/')
            .any(|part| part.starts_with('.') || instructs_a_client(part))
}

/// Whether the file was there before the card's first attempt.
fn predates_card(board: &OpenBoard, card: &Dossier, path: &str) -> bool {
    let first_claim = card
        .history
        .iter()
        .find(|event| matches!(event.change, Change::Claimed { .. }));
    let began = first_claim.map_or_else(Time::now, |claim| claim.time);
    let changed = board
        .workspace
        .root
        .join(path)
        .symlink_metadata()
        .and_then(|file| file.modified());
    changed.is_ok_and(|changed| Time::from(DateTime::<Utc>::from(changed)) < began)
}
