//! What a worker is sent for one attempt: its plan, and the files to fetch.

use std::path::Path;
use std::{fs, io};

use relevo_core::internal::{Dossier, Evidence, Exit, Plan, Step, StepEnd, judge};
use relevo_core::{Change, Executor, Result};
use relevo_definitions::skills::Skill;
use relevo_protocol::worker::{Assignment, WORKSPACE_PLACEHOLDER};
use relevo_runner::{Parcel, Place};

use crate::attempt::{Ending, Halt, engine_trouble};
use crate::board::OpenBoard;
use crate::skills::SkillSet;

/// Turns the plan of a prepared attempt into the worker's assignment.
pub(super) fn pack(board: &OpenBoard, mut plan: Plan) -> Result<Assignment, Halt> {
    let attempt = plan.attempt;
    // Preparing has recorded the inputs since the card was read.
    let card = board.dossier(attempt.card)?;
    let mut files = Vec::new();
    if let (Executor::Agent(name), Some(agent)) = (&card.status.executor, &mut plan.agent) {
        for skill in &SkillSet::of_attempt(&board.workspace, name, &card)?.preloaded {
            files.extend(pack_skill(board, skill, &mut agent.prompt)?);
        }
    }
    files.extend(recorded_inputs(board, &card));
    if let Some(file) = files.iter().find(|file| file.path.starts_with('/')) {
        let cause = format!(
            "its input {} is outside the workspace; `--need server` keeps the card there",
            file.path
        );
        let evidence = Evidence::Step(Step::Work, StepEnd::silent(Exit::NotStarted(cause)));
        return Err(Ending::by_engine(judge(evidence)).into());
    }
    // The other steps are the server's.
    plan.commands.retain(|(step, _)| *step == Step::Work);
    let lease = match card.claim().map(|claim| &claim.change) {
        Some(Change::Claimed {
            lease: Some(lease), ..
        }) => *lease,
        _ => Default::default(),
    };
    Ok(Assignment {
        plan,
        token: board.engine.issue(attempt, &card.claimant()),
        lease,
        files,
    })
}

fn recorded_inputs(board: &OpenBoard, card: &Dossier) -> Vec<Parcel> {
    let inputs = card
        .changes_of_attempt()
        .rev()
        .find_map(|change| match change {
            Change::Started { inputs, .. } => Some(inputs.clone()),
            _ => None,
        });
    inputs
        .into_iter()
        .flatten()
        .map(|file| Parcel::of(&board.workspace.root, file.path, file.hash))
        .collect()
}

/// Keeps a skill's files for a worker to fetch, and points `text` at where they will be there.
pub fn pack_skill(board: &OpenBoard, skill: &Skill, text: &mut String) -> Result<Vec<Parcel>> {
    let folder = board.workspace.root.join(skill.folder());
    let on_worker = format!(".relevo/skills/{}", skill.name.replace('/', "-"));
    *text = text.replace(
        &*folder.to_string_lossy(),
        &format!("{WORKSPACE_PLACEHOLDER}/{on_worker}"),
    );
    let mut parcels = Vec::new();
    let place = Place::new(&folder, None);
    for name in place.files("**").iter().map(|file| place.spelled(file)) {
        let path = format!("{on_worker}/{name}");
        let hash = keep_for_worker(board, &folder.join(&name)).map_err(engine_trouble)?;
        // No content has this hash, so the worker's fetch fails and says why.
        let hash = hash.unwrap_or_else(|| "0".repeat(64));
        parcels.push(Parcel {
            path,
            ..Parcel::of(&folder, name, hash)
        });
    }
    Ok(parcels)
}

/// Returns its hash, unless it is too large to travel or holds a secret.
fn keep_for_worker(board: &OpenBoard, file: &Path) -> io::Result<Option<String>> {
    if file.metadata()?.len() > u64::from(board.settings().limits.file_mib) << 20 {
        return Ok(None);
    }
    let content = fs::read(file)?;
    if board.redactor().finds_secret(&content) {
        return Ok(None);
    }
    board.blobs.put(&content).map(Some)
}
