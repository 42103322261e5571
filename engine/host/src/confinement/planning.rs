//! The part of a plan that says what its processes may touch.

use std::path::Path;

use relevo_core::internal::{Allowance, Attempt, Confinement, Dossier, Plan, Source, Step};
use relevo_core::{CardSpec, Change, Executor, Result};
use relevo_definitions::fields::with_defaults;
use relevo_definitions::scripts::Named;
use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::Workspace;
use relevo_harness::HarnessKind;
use relevo_runner::guard_of;
use relevo_walls::Guard;

use crate::board::OpenBoard;
use crate::planner;

/// For a replay, of which nothing may reach the real workspace.
pub const ALL_STEPS: [Step; 6] = [
    Step::Setup,
    Step::When,
    Step::BeforeAttempt,
    Step::Work,
    Step::Check,
    Step::BeforeClose,
];
/// With `confine: true`. Its `when` may have been written by the confined card that added it.
const CARDS_OWN_STEPS: [Step; 5] = [
    Step::Setup,
    Step::When,
    Step::Work,
    Step::Check,
    Step::BeforeClose,
];
const AGENTS_STEPS: [Step; 4] = [Step::Setup, Step::Work, Step::Check, Step::BeforeClose];
/// What judges an agent's work may run what the agent wrote.
const JUDGING_STEPS: [Step; 3] = [Step::Setup, Step::Check, Step::BeforeClose];

/// For the plan of the card's latest attempt. `program` is `relevo`.
pub fn confinement_of(
    board: &OpenBoard,
    program: &Path,
    card: &Dossier,
    plan: &Plan,
) -> Result<Confinement> {
    let workspace = &board.workspace;
    let settings = board.settings();
    // The check of a merge runs what the merged card wrote, and is held as that card's was.
    let merged = planner::card_behind_merge(&board.engine, card)?;
    let card = merged.as_ref().unwrap_or(card);
    let profile = profile_fields(workspace, card);
    let steps = confined_steps(board, card, plan, plan.fields.confine.or(profile.confine))?;
    // Most commands run bare, and never follow a link. They are spared the reading of every flow.
    let mut confinement = if steps.is_empty() {
        keys_only(workspace, &settings)
    } else {
        full_confinement(workspace, &settings, program)
    };
    confinement.steps = steps;
    for fields in [&profile, &plan.fields] {
        confinement
            .grants
            .extend(Allowance::all_in(&fields.writes, &fields.reads));
    }
    if !confinement.steps.is_empty() {
        confinement
            .check_scripts
            .extend(scripts_of_check(&plan.fields));
        confinement.cache_name = match merged {
            // What an agent has put in its own caches must not make its work pass.
            Some(_) => "merge-queue".to_owned(),
            None => cache_name(&card.status.executor),
        };
    }
    Ok(confinement)
}

/// Whether the owner wants the card confined, as far as it is an agent's or asks for it.
pub fn is_confinement_wanted(board: &OpenBoard, card: &Dossier) -> bool {
    let profile = profile_fields(&board.workspace, card);
    card.fields
        .confine
        .or(profile.confine)
        .unwrap_or(board.settings().confine)
}

/// All that the workspace keeps from confined processes, with no step and no grant yet.
pub fn full_confinement(workspace: &Workspace, settings: &Settings, program: &Path) -> Confinement {
    let obeyed = workspace.obeyed_files(settings);
    let project_settings = HarnessKind::all().flat_map(|kind| kind.project_settings());
    Confinement {
        program: program.to_owned(),
        protected: obeyed.files,
        check_scripts: obeyed.checks,
        project_settings: project_settings.map(|name| (*name).to_owned()).collect(),
        cache_name: "commands".to_owned(),
        ..keys_only(workspace, settings)
    }
}

/// What the engine asks before it touches a file on behalf of the card's latest attempt.
pub fn card_guard(board: &OpenBoard, card: &Dossier) -> Result<Guard> {
    let workspace = &board.workspace;
    let settings = board.settings();
    let mut plan = planner::plan(&board.engine, workspace, &settings, card)?;
    // No process is started, so there is no program to name.
    let no_program = Path::new("");
    let own = confinement_of(board, no_program, card, &plan)?;
    plan.confinement = Confinement {
        steps: own.steps,
        grants: own.grants,
        ..full_confinement(workspace, &settings, no_program)
    };
    Ok(guard_of(&plan))
}

/// The same for a file that the engine touches on no attempt's behalf.
pub fn workspace_guard(workspace: &Workspace) -> Guard {
    guard_of(&Plan {
        workspace: workspace.root.clone(),
        confinement: full_confinement(workspace, &workspace.settings.current(), Path::new("")),
        ..Plan::default()
    })
}

/// The guard of this attempt, or else the workspace's.
pub fn guard_for(board: &OpenBoard, attempt: Option<Attempt>) -> Result<Guard> {
    match attempt {
        Some(attempt) => card_guard(board, &board.dossier(attempt.card)?),
        None => Ok(workspace_guard(&board.workspace)),
    }
}

fn keys_only(workspace: &Workspace, settings: &Settings) -> Confinement {
    // From the workspace, so that the plan is still true after a move.
    let store = workspace.store.strip_prefix(&workspace.root);
    Confinement {
        store: store.unwrap_or(&workspace.store).to_owned(),
        private: workspace.files_with_keys(settings),
        ..Confinement::default()
    }
}

/// The card may have come to its agent by a handoff or by `escalate`, and so lack that one's fields.
fn profile_fields(workspace: &Workspace, card: &Dossier) -> CardSpec {
    let Executor::Agent(name) = &card.status.executor else {
        return CardSpec::default();
    };
    // A profile that cannot be read blocks the card before its work starts.
    let agent = workspace.agents.get(name);
    let fields =
        agent.and_then(|agent| with_defaults(&CardSpec::titled(name), &agent.card_defaults));
    fields.unwrap_or_default()
}

fn confined_steps(
    board: &OpenBoard,
    card: &Dossier,
    plan: &Plan,
    confine: Option<bool>,
) -> Result<Vec<Step>> {
    let steps: &[Step] = match confine {
        Some(true) => &CARDS_OWN_STEPS,
        Some(false) => &[],
        None if !board.settings().confine => &[],
        None if matches!(card.status.executor, Executor::Agent(_)) => &AGENTS_STEPS,
        None if judges_agents_work(board, card, plan)? => &JUDGING_STEPS,
        None => &[],
    };
    Ok(steps.to_vec())
}

/// Whether it is a parent with something to check, and an agent has worked somewhere under it.
fn judges_agents_work(board: &OpenBoard, card: &Dossier, plan: &Plan) -> Result<bool> {
    // So does git, when it commits or merges that work.
    let has_judging_step = plan.worktree.is_some()
        || plan
            .commands
            .iter()
            .any(|(step, _)| JUDGING_STEPS.contains(step));
    let is_parent = card
        .changes()
        .any(|change| matches!(change, Change::Waiting { .. }));
    if !has_judging_step || !is_parent {
        return Ok(false);
    }
    let id = card.status.id;
    board.engine.look(move |state| {
        let mut family = state.family(id).into_iter();
        family.any(|member| matches!(state.status(member).executor, Executor::Agent(_)))
    })
}

fn scripts_of_check(fields: &CardSpec) -> Vec<String> {
    let dir = Path::new(fields.dir.as_deref().unwrap_or_default());
    let named = Named::in_command(fields.check.as_deref().unwrap_or_default(), dir);
    let scripts = named.scripts.iter();
    scripts
        .map(|script| script.to_string_lossy().into_owned())
        .collect()
}

/// Each agent has caches of its own, so that one cannot plant a package for another with more rights.
fn cache_name(executor: &Executor) -> String {
    match executor {
        Executor::Agent(name) => format!("agent-{}", name.replace('/', "%")),
        _ => "commands".to_owned(),
    }
}
