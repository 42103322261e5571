//! Stats, lineage, recorded files, and past attempts.

use std::fs;
use std::path::Path;

use relevo_core::internal::{Plan, Source};
use relevo_core::{Error, ErrorKind, FileRecord, Result, Time};
use relevo_definitions::stamp::Stamp;
use relevo_projections::Moment;
use relevo_projections::attempts::AttemptRow;
use relevo_projections::batch::{Batch, run_of};
use relevo_projections::digest::Digest;
use relevo_projections::failures::{FailureGroup, failure_groups};
use relevo_projections::lineage::{Lineage, Sight, View};
use relevo_projections::stats::{Stats, StatsQuery};

use relevo_protocol::past::{
    DigestQuery, FailureQuery, LineageQuery, NewReplay, PlanQuery, Report, StatsRequest,
};
use relevo_protocol::tokens::TokenRole;
use relevo_runner::describe_file;

use super::events::{moment, past_time};
use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::planner;
use crate::readable::Readable;
use crate::replay::ReplayRequest;

/// Adds up volume, success, times and cost.
pub fn stats(board: &OpenBoard, request: StatsRequest) -> Result<Vec<Stats>> {
    let cards = request
        .run
        .map(|run| run_of(&board.engine, run.as_str().into()))
        .transpose()?;
    let query = StatsQuery {
        by: request.by,
        since: past_time(request.since.as_deref())?,
        until: past_time(request.until.as_deref())?,
        agent: request.agent,
        flow: request.flow,
        label: request.label,
        cards,
    };
    query.answer(&board.engine)
}

/// What a period came to.
pub fn digest(board: &OpenBoard, query: DigestQuery) -> Result<Digest> {
    Digest::of(
        &board.engine,
        past_time(query.since.as_deref().or(Some("24h")))?.unwrap_or_default(),
    )
}

/// The failures of a period, by cause.
pub fn failures(board: &OpenBoard, query: FailureQuery) -> Result<Vec<FailureGroup>> {
    let since = past_time(query.since.as_deref().or(Some("7d")))?.unwrap_or_default();
    failure_groups(&board.engine, since, past_time(query.until.as_deref())?)
}

/// What made a file, and its recorded versions.
pub fn lineage(board: &OpenBoard, caller: &Caller, query: LineageQuery) -> Result<Lineage> {
    let root = &board.workspace.root;
    let at = query
        .at
        .as_deref()
        .map(|at| moment(board, at))
        .transpose()?;
    let path = board.workspace.as_recorded(&query.path);
    let on_disk = match at {
        Some(_) => None,
        None => describe_file(root, &path),
    };
    let changed = Stamp::of(&root.join(&path)).map_or_else(Time::now, |stamp| stamp.changed());
    let sight = if caller.role == Some(TokenRole::Owner) {
        Sight::Everything
    } else {
        Sight::Declared
    };
    let mut lineage = Lineage::of(
        &board.engine,
        &path,
        View { at, sight },
        on_disk.clone().map(|file| (file, changed)),
    )?;

    // This must tell nobody about a file that no card has had to do with.
    let is_known = lineage
        .versions
        .iter()
        .any(|version| version.seq.is_some() || version.suspect.is_some());
    if !is_known {
        let when = if at.is_some() { " by then" } else { "" };
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("no version of {path} was recorded{when}"),
        )
        .with_hint("a file is recorded when a card names it in `inputs` or `outputs`, or an agent changes it"));
    }
    if query.diff {
        lineage.add_diffs(|hash| {
            // A version that cannot be read is shown without its diff.
            let recorded = board.recorded(hash).ok().flatten();
            recorded.or_else(|| unrecorded_content(board, on_disk.as_ref()?, hash))
        });
    }
    Ok(lineage)
}

/// The content of the file on disk, if it is this version and could have been recorded.
fn unrecorded_content(board: &OpenBoard, file: &FileRecord, hash: &str) -> Option<Vec<u8>> {
    let limit = u64::from(board.settings().limits.file_mib) << 20;
    if file.hash != hash || file.bytes > limit {
        return None;
    }
    let content = fs::read(board.workspace.root.join(&file.path)).ok()?;
    if board.redactor().finds_secret(&content) {
        None
    } else {
        Some(content)
    }
}

/// A recorded version of a file.
pub fn content(
    board: &OpenBoard,
    readable: &Readable,
    caller: &Caller,
    hash: &str,
) -> Result<Vec<u8>> {
    // The answer is the same as for a hash that is not there, so that nobody can test a guess.
    let is_allowed = readable.allows(board, caller, hash)?;
    board.recorded(hash)?.filter(|_| is_allowed).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, "only the hash of that version is kept").with_hint(
            "it was erased, was past its retention, was over `limits.file_mib`, or held a secret; \
            and only the owner can read a file that no card declared",
        )
    })
}

/// A card's attempts.
pub fn attempts(board: &OpenBoard, caller: &Caller, name: &str) -> Result<Vec<AttemptRow>> {
    let id = board
        .engine
        .dossier(caller.find_card(board, name)?)?
        .status
        .id;
    caller.require_in_own_run(board, id)?;
    let batch =
        Batch::read(&board.engine, 0, 0, Some(&[id].into()))?.with_related(&board.engine)?;
    Ok(batch
        .cards
        .iter()
        .flat_map(|card| batch.attempts(card))
        .collect())
}

/// The plan of a past attempt, from the board as it was when that was claimed.
pub fn recorded_plan(
    board: &OpenBoard,
    caller: &Caller,
    name: &str,
    query: PlanQuery,
) -> Result<Plan> {
    caller.require_not_agent(board)?;
    let id = board
        .engine
        .dossier(caller.find_card(board, name)?)?
        .status
        .id;
    let past = Moment::Event(query.claimed).replay(&board.engine)?;
    planner::plan(
        &past,
        &board.workspace,
        &board.settings(),
        &past.dossier(id.into())?,
    )
}

/// Runs a past attempt again. A replay is a board of its own, so `program` does it in a new process.
pub fn replay(
    board: &OpenBoard,
    program: &Path,
    caller: &Caller,
    name: &str,
    replay: NewReplay,
) -> Result<Report> {
    let id = board
        .engine
        .dossier(caller.find_card(board, name)?)?
        .status
        .id;
    caller.require_not_agent(board)?;
    let request = ReplayRequest {
        card: id.to_string(),
        attempt: replay.attempt,
        current: replay.current,
        harness: replay.harness,
        model: replay.model,
        ..ReplayRequest::default()
    };
    request.run_in_new_process(program, &board.workspace.root)
}
