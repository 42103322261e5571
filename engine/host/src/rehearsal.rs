//! One attempt on a scratch board, which is how a replay runs.
//!
//! No dispatcher runs there, so nothing that the attempt adds or sends ever starts. Only its reviewer
//! does, if its card names one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crossbeam_channel::{Receiver, bounded, select};
use relevo_core::internal::{AgentPlan, Allowance, Command, Dossier, Plan, Source, Step};
use relevo_core::{Actor, Brief, CardId, CardSpec, Error, Reason, Result};
use relevo_definitions::agents::Agent;
use relevo_definitions::settings::Settings;
use relevo_harness::HarnessKind;
use relevo_projections::attempts::{AttemptRow, attempts_of};
use serde_json::Value;

use crate::agents::{Choice, agent_plan, choose};
use crate::attempt::{Attempts, Life, Start, actor_for, brief, engine_trouble, live_locally};
use crate::confinement::ALL_STEPS;
use crate::credentials::secrets_of;
use crate::redirect::Redirects;

/// These come from the scratch card, since they may be today's, or point into the copy.
const OWN_FIELDS: [&str; 7] = ["title", "body", "inputs", "outputs", "dir", "run", "check"];

/// The attempt to run again.
#[derive(Default)]
pub struct Rehearsal {
    pub card: CardSpec,
    /// What the attempt was told of its card.
    pub card_file: Value,
    /// The number that it had.
    pub attempt: u32,
    /// The variables that the engine gave it.
    pub env: BTreeMap<String, String>,
    /// Whether it works in a new checkout, in place of the worktree that it had.
    pub needs_setup: bool,
    /// What an agent was given then, if that is to be used.
    pub recorded: Option<Recorded>,
    pub redirects: Redirects,
    /// Where the real board has its store and its keys.
    pub real_keys: Vec<PathBuf>,
    /// Replaces the recorded harness.
    pub harness: Option<String>,
    /// Replaces the recorded model.
    pub model: Option<String>,
}

/// What an agent's attempt was given.
pub struct Recorded {
    pub brief: Brief,
    pub prompt: String,
}

/// Runs it to its end, or until a message comes on `stops`. `attempts` must be a scratch board's.
pub fn rehearse(
    attempts: &Attempts,
    rehearsal: &Rehearsal,
    stops: &Receiver<i32>,
) -> Result<AttemptRow> {
    let board = &attempts.board;
    let mut card = rehearsal.card.clone();
    if board.settings().confine {
        board.walls_proof.require().map_err(refusal)?;
        card.confine = Some(true);
    }
    let card = board.engine.add(&Actor::engine(), card)?;
    live_to_the_end(attempts, card, stops, |plan| {
        plan_as_then(attempts, rehearsal, plan)
    })?;
    let mut cards = vec![card];
    if let Some(review) = board.engine.look(move |state| state.reviewer_of(card))? {
        live_to_the_end(attempts, review, stops, |plan| {
            plan_of_review(attempts, rehearsal, plan)
        })?;
        cards.push(review);
    }
    let cards = board.engine.dossiers_of(cards)?;
    Ok(AttemptRow {
        usage: Dossier::total_usage(&cards),
        ..attempts_of(&cards[0], &[]).remove(0)
    })
}

fn live_to_the_end(
    attempts: &Attempts,
    card: CardId,
    stops: &Receiver<i32>,
    adapt: impl FnOnce(Plan) -> Result<Plan>,
) -> Result<()> {
    let board = &attempts.board;
    let status = board.dossier(card)?.status;
    let take = Command::Take {
        card,
        seen: status.last,
        assignee: None,
    };
    board.engine.command(&actor_for(&status.executor), take)?;
    let plan = adapt(Life::new_plan(attempts, &board.dossier(card)?)?)?;
    let folder = board.folder(plan.attempt);
    folder.begin(&plan).map_err(engine_trouble)?;

    std::thread::scope(|scope| {
        let (_working, finished) = bounded::<()>(0);
        scope.spawn(move || {
            select! {
                recv(stops) -> _ => folder.stop(),
                recv(finished) -> _ => {}
            }
        });
        // With its plan in place, it is adopted like the attempt of an engine that has died.
        live_locally(attempts, plan.attempt, Start::Adopted);
    });
    Ok(())
}

/// The reviewer is the judge, so it keeps its own harness and model whatever the work was tried with.
fn plan_of_review(attempts: &Attempts, rehearsal: &Rehearsal, mut plan: Plan) -> Result<Plan> {
    plan.confinement.is_replay = true;
    plan.confinement
        .private
        .extend_from_slice(&rehearsal.real_keys);
    let as_today = Rehearsal {
        redirects: rehearsal.redirects.clone(),
        ..Rehearsal::default()
    };
    let reviewer = plan.fields.agent.clone().unwrap_or_default();
    plan.agent = Some(agent_as_then(attempts, &as_today, &reviewer, &plan)?);
    Ok(plan)
}

fn plan_as_then(attempts: &Attempts, rehearsal: &Rehearsal, mut plan: Plan) -> Result<Plan> {
    let board = &attempts.board;
    secrets_of(&plan.fields, &board.workspace, &board.settings()).map_err(refusal)?;
    let own = std::mem::replace(&mut plan.card_file, rehearsal.card_file.clone());
    for name in OWN_FIELDS {
        plan.card_file[name] = own[name].clone();
    }
    if plan.fields.confine == Some(true) {
        confine_to_copy(&mut plan, rehearsal);
    }
    if let Some(setup) = board
        .settings()
        .worktrees
        .setup
        .clone()
        .filter(|_| rehearsal.needs_setup)
    {
        plan.commands.insert(0, (Step::Setup, setup));
    }
    plan.env = rehearsal.env.clone();
    plan.shown_attempt = Some(rehearsal.attempt);
    // The reviewed card is not on this board, so a verdict is bound to no files.
    plan.under_review = if plan.fields.reviews {
        Some(Vec::new())
    } else {
        None
    };
    if let Some(name) = &plan.fields.agent {
        plan.agent = Some(agent_as_then(attempts, rehearsal, name, &plan)?);
    }
    Ok(plan)
}

fn confine_to_copy(plan: &mut Plan, rehearsal: &Rehearsal) {
    let confinement = &mut plan.confinement;
    confinement.steps = ALL_STEPS.to_vec();
    confinement.is_replay = true;
    confinement.private.extend_from_slice(&rehearsal.real_keys);
    // A command that had all of the owner's rights must fare in the copy as it did in the workspace.
    if rehearsal.card.agent.is_none() && rehearsal.card.confine != Some(true) {
        confinement.protected.clear();
        confinement.check_scripts.clear();
        confinement.project_settings.clear();
        let whole_copy = plan.workspace.to_string_lossy().into_owned();
        confinement.grants.push(Allowance::Write(whole_copy));
    }
}

fn agent_as_then(
    attempts: &Attempts,
    rehearsal: &Rehearsal,
    name: &str,
    plan: &Plan,
) -> Result<AgentPlan> {
    let board = &attempts.board;
    let program = &attempts.machine.program;
    let settings = board.settings();
    let agent = board.workspace.agents.get(name)?;
    let choice = choose_harness(rehearsal, &agent, &settings, plan)?;
    let mut planned = match brief(board, program, &agent, &choice, plan) {
        Ok(planned) => planned,
        // A recorded prompt holds its skills, whatever has become of them.
        Err(_) if rehearsal.recorded.is_some() => {
            agent_plan(&agent, &choice, &settings, &program.to_string_lossy())
        }
        Err(reason) => return Err(refusal(reason)),
    };
    if let Some(recorded) = &rehearsal.recorded {
        let harness_then = settings.harness_named(&recorded.brief.harness);
        if harness_then.is_ok_and(|then| report_alike(then.kind(), choice.harness.kind())) {
            planned.prompt = recorded.prompt.clone();
            planned.prompt_is_final = true;
        }
        if recorded.brief.harness == choice.name {
            planned.brief.model = recorded.brief.model.clone();
        }
    }
    planned.brief.model = rehearsal.model.clone().or(planned.brief.model);
    planned.prompt = rehearsal.redirects.apply(&planned.prompt);
    planned.max_usd = plan.fields.budget;
    Ok(planned)
}

fn choose_harness(
    rehearsal: &Rehearsal,
    agent: &Agent,
    settings: &Settings,
    plan: &Plan,
) -> Result<Choice> {
    let recorded = rehearsal
        .recorded
        .as_ref()
        .map(|recorded| &recorded.brief.harness);
    match rehearsal.harness.as_ref().or(recorded) {
        Some(name) => Ok(Choice {
            harness: settings.harness_named(name)?,
            name: name.clone(),
            is_fallback: false,
        }),
        None => choose(agent, settings, Some(&plan.fields), &BTreeMap::new()).map_err(refusal),
    }
}

/// A prompt says how to report, which differs between scripts, bare models and clients.
fn report_alike(one: HarnessKind, other: HarnessKind) -> bool {
    one.style() == other.style()
}

fn refusal(reason: Reason) -> Error {
    Error::refused(format!(
        "the attempt cannot be replayed: {}",
        reason.message
    ))
    .with_hint(reason.hint.unwrap_or_default())
}
