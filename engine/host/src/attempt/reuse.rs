//! `reuse`: taking the outputs and the result of an earlier attempt that was given the very same.
//!
//! Only the work is left out. The attempt is prepared and verified like any other.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use relevo_core::internal::{Attempt, Command, Dossier, Plan, Source, Step, covers, join_path};
use relevo_core::{Change, Error, FileRecord, Intent, Result};
use relevo_projections::attempts::{AttemptRow, Ending, attempts_of};
use relevo_runner::{describe_file, guard_of};
use serde_json::json;

use crate::agents::OWN_NUMBER;
use crate::board::OpenBoard;

/// It differs from one night to the next, so it counts only for work that names it.
const DATE: &str = "RELEVO_DATE";

/// A hash of all that the prepared attempt is given. `None` unless its card asks for reuse, and its work
/// leaves nothing but files and a result.
pub(super) fn fingerprint(board: &OpenBoard, plan: &Plan) -> Result<Option<String>> {
    let fields = &plan.fields;
    let command = plan
        .commands
        .iter()
        .find(|(step, _)| *step == Step::Work)
        .map(|(_, command)| command);
    let has_product = !fields.outputs.is_empty() || fields.result.is_some();
    let has_work = command.is_some() || plan.agent.is_some();
    if !fields.reuse || !has_product || !has_work || plan.worktree.is_some() {
        return Ok(None);
    }
    let card = board.dossier(plan.attempt.card)?;
    if card
        .changes()
        .any(|change| matches!(change, Change::Waiting { .. }))
    {
        return Ok(None);
    }

    let inputs = row_of(&card, plan.attempt.number)
        .map(|row| row.inputs)
        .unwrap_or_default();
    let mut env = fields.env.clone();
    let mut texts = command
        .into_iter()
        .chain(plan.agent.as_ref().map(|agent| &agent.prompt));
    if !texts.any(|text| text.contains(DATE)) && !any_names_the_date(board, &inputs)? {
        env.remove(DATE);
    }
    let agent = plan.agent.as_ref().map(|agent| {
        let prompt: Vec<_> = agent
            .prompt
            .lines()
            .filter(|line| !line.starts_with(OWN_NUMBER))
            .collect();
        json!([
            agent.profile_text,
            agent.brief.harness,
            agent.brief.model,
            prompt
        ])
    });
    let given = json!([
        command,
        agent,
        fields.body,
        env,
        fields.dir,
        inputs,
        fields.outputs,
        fields.result,
        plan.card_file["results"]
    ]);
    Ok(Some(blake3::hash(given.to_string().as_bytes()).to_string()))
}

/// An input may be the script that does the work.
fn any_names_the_date(board: &OpenBoard, inputs: &[FileRecord]) -> Result<bool> {
    for input in inputs {
        if board
            .recorded(&input.hash)?
            .is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains(DATE))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Puts earlier work in place, if there is any, and returns how that ended. If this attempt's own work
/// `may_have_begun`, it only finishes what an earlier engine began here.
pub(super) fn take_over(
    board: &OpenBoard,
    plan: &Plan,
    fingerprint: &str,
    may_have_begun: bool,
) -> Result<Option<Intent>> {
    let card = board.dossier(plan.attempt.card)?;
    let chosen = row_of(&card, plan.attempt.number).and_then(|row| row.reused);
    let source = match &chosen {
        Some(reuse) => row_of(&board.dossier(reuse.card)?, reuse.attempt),
        // A card that runs again has failed its checks, or someone wants it done anew.
        None if may_have_begun || plan.attempt.number > 1 => None,
        None => standing_work(board, plan, fingerprint)?,
    };
    let Some(source) = source else {
        return Ok(None);
    };

    let record = |change| {
        board
            .engine
            .command(&card.claimant(), Command::Record(plan.attempt, change))
    };
    if chosen.is_none() {
        record(Change::Reused {
            from_card: source.card,
            from_attempt: source.attempt,
            saved_usd: source.usage.as_ref().and_then(|usage| usage.usd),
            saved_ms: source.run_ms.unwrap_or_default(),
        })?;
    }
    for file in &source.outputs {
        put_in_place(board, plan, file)
            .map_err(|error| Error::io("write", &plan.workspace.join(&file.path), error))?;
    }
    if let Some(result) = source.result {
        record(Change::HandedIn { result })?;
    }
    Ok(Some(Intent::Complete {
        summary: source.summary,
        outputs: Vec::new(),
    }))
}

/// The attempt with this fingerprint, if its work still stands and all of it can be put in place.
fn standing_work(board: &OpenBoard, plan: &Plan, fingerprint: &str) -> Result<Option<AttemptRow>> {
    let fingerprint = fingerprint.to_owned();
    let Some(Attempt { card, number }) = board
        .engine
        .look(move |state| state.work_with(&fingerprint))?
    else {
        return Ok(None);
    };
    let card = board.dossier(card)?;
    let is_latest = card.status.attempts == number && !card.status.outdated;
    let Some(row) = row_of(&card, number).filter(|row| is_latest && row.outcome == Ending::Done)
    else {
        return Ok(None);
    };

    let guard = guard_of(plan);
    let fields = &plan.fields;
    for file in &row.outputs {
        let is_declared = fields
            .outputs
            .iter()
            .any(|output| covers(&join_path(fields.dir.as_deref(), output), &file.path));
        let can_be_had = is_in_place(plan, file) || board.recorded(&file.hash)?.is_some();
        if !is_declared
            || !can_be_had
            || guard
                .require_writable(&plan.workspace.join(&file.path))
                .is_err()
        {
            return Ok(None);
        }
    }
    Ok(Some(row))
}

fn put_in_place(board: &OpenBoard, plan: &Plan, file: &FileRecord) -> io::Result<()> {
    let path = plan.workspace.join(&file.path);
    guard_of(plan).require_writable(&path)?;
    if is_in_place(plan, file) {
        // An output must be newer than its attempt.
        return File::open(&path)?.set_modified(SystemTime::now());
    }
    let content = board
        .blobs
        .get(&file.hash)?
        .ok_or(io::ErrorKind::NotFound)?;
    fs::create_dir_all(path.parent().unwrap_or(&plan.workspace))?;
    let is_lost_script = !path.exists() && content.starts_with(b"#!");
    fs::write(&path, content)?;
    // Permissions are not recorded.
    if is_lost_script {
        fs::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    Ok(())
}

fn is_in_place(plan: &Plan, file: &FileRecord) -> bool {
    describe_file(&plan.workspace, &file.path).is_some_and(|today| today.hash == file.hash)
}

fn row_of(card: &Dossier, number: u32) -> Option<AttemptRow> {
    attempts_of(card, &[])
        .into_iter()
        .find(|row| row.attempt == number)
}
