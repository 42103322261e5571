//! Lets a blocked card go on once the input, agent, channel or secret that it lacked is there.

use std::sync::Arc;
use std::time::{Duration, Instant};

use relevo_core::internal::{Command, Dossier, Now, Request, Source};
use relevo_core::{Actor, Change, Code, Executor, Result, Span, Time};
use relevo_definitions::secrets::Patience;
use relevo_protocol::holder::Role;
use relevo_runner::Target;

use crate::agents::agent_named;
use crate::attempt::{Inputs, choose_harness, obstacle, release_settled_questions};
use crate::board::OpenBoard;
use crate::confinement::is_confinement_wanted;
use crate::credentials::{are_at_hand, harness_variables, secrets_of};
use crate::planner;
use crate::supervisor::{Service, in_proportion};

const FIRST_TRY_ON_A_WORKER_AFTER: Span = Span::from_secs(30);
const FIRST_TRY_OF_A_MERGE_AFTER: Span = Span::from_millis(250);
const LONGEST_BETWEEN_TRIES: Span = Span::from_secs(600);

/// The service that looks over the blocked cards.
pub struct Unblocker(pub Arc<OpenBoard>);

impl Service for Unblocker {
    fn name(&self) -> &'static str {
        "unblocker"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        let began = Instant::now();
        unblock_supplied(&self.0)?;
        Ok(in_proportion(began))
    }
}

/// One look at each card that lacks something. An engine that stays leaves a card whose secret is
/// being fetched for its next pass, so that it holds up no other.
pub fn unblock_supplied(board: &OpenBoard) -> Result<()> {
    unblock(
        board,
        if board.role == Role::Command {
            Patience::Full
        } else {
            Patience::None
        },
    )
}

/// The same for a `run` that would otherwise end, and so has no next pass.
pub fn unblock_before_leaving(board: &OpenBoard) -> Result<()> {
    unblock(
        board,
        if board.role == Role::Serve {
            Patience::None
        } else {
            Patience::Full
        },
    )
}

fn unblock(board: &OpenBoard, patience: Patience) -> Result<()> {
    release_settled_questions(board)?;
    let blocked = board
        .engine
        .look(|state| state.missing().iter().map(|id| state.status(id)).collect())?;
    let mut requests = Vec::new();
    for card in board.engine.dossiers(blocked)? {
        if obstacle(board, &card, Inputs::Required)?.is_none()
            && may_have_its_walls(board, &card)
            && may_move_its_branch(board, &card)?
            && may_have_its_secrets(board, &card, patience)?
        {
            let unblock = Command::Unblock {
                card: card.status.id,
                seen: card.status.last,
            };
            requests.push(Request::new(&Actor::engine(), unblock));
        }
    }
    // The rules refuse a card that has changed since this look, and the next looks again.
    board.engine.submit_all(requests)?;
    Ok(())
}

/// Whether the checkout that kept a merge waiting is out of the way. Git may still refuse for a cause
/// that only trying shows, so the tries become ever rarer.
fn may_move_its_branch(board: &OpenBoard, card: &Dossier) -> Result<bool> {
    let Some(due) = next_try(card, &[Code::CheckoutInTheWay], FIRST_TRY_OF_A_MERGE_AFTER) else {
        return Ok(true);
    };
    // The first try is made at once.
    if Time::now() + FIRST_TRY_OF_A_MERGE_AFTER < due {
        return Ok(false);
    }

    let candidate = card.changes().rev().find_map(|change| match change {
        Change::Measured { commit, .. } => commit.as_deref(),
        _ => None,
    });
    let plan = planner::plan(&board.engine, &board.workspace, &board.settings(), card)?;
    let (Some(tree), Some(candidate)) = (&plan.worktree, candidate) else {
        return Ok(true);
    };
    let mut target = Target::of(tree);
    // If git fails, the attempt reports that.
    Ok(target.has_overtaken(candidate) || !matches!(target.hindrance(candidate), Ok(Some(_))))
}

fn may_have_its_walls(board: &OpenBoard, card: &Dossier) -> bool {
    let lacked_them = card
        .status
        .reason
        .as_ref()
        .is_some_and(|reason| reason.code == Code::CannotConfine);
    if !lacked_them
        || !is_confinement_wanted(board, card)
        || next_try_on_a_worker(board, card).is_some()
    {
        return true;
    }
    board.walls_proof.require().is_ok()
}

fn may_have_its_secrets(board: &OpenBoard, card: &Dossier, patience: Patience) -> Result<bool> {
    if let Some(due) = next_try_on_a_worker(board, card) {
        return Ok(Time::now() >= due);
    }
    let mut harness = None;
    if let Executor::Agent(name) = &card.status.executor
        && let Ok(agent) = agent_named(&board.workspace, name)
        && let Ok(choice) = choose_harness(board, &agent, card)?
    {
        harness = Some(choice.harness);
    }
    let workspace = &board.workspace;
    let settings = board.settings();
    if patience == Patience::None
        && !are_at_hand(&card.fields, harness.as_ref(), workspace, &settings)
    {
        return Ok(false);
    }
    let has_its_own = secrets_of(&card.fields, workspace, &settings).is_ok();
    Ok(has_its_own && harness.is_none_or(|harness| harness_variables(&harness, workspace).is_ok()))
}

/// Set if a remote attempt lacked a secret or its walls. The server cannot see a worker's machine, so
/// the card is simply tried again, ever more rarely.
fn next_try_on_a_worker(board: &OpenBoard, card: &Dossier) -> Option<Time> {
    let is_remote = matches!(
        card.claim()?.change,
        Change::Claimed {
            worker: Some(_),
            ..
        }
    );
    if !is_remote {
        return None;
    }
    let first_delay = FIRST_TRY_ON_A_WORKER_AFTER.min(board.settings().round);
    next_try(
        card,
        &[Code::SecretMissing, Code::CannotConfine],
        first_delay,
    )
}

/// Set if the card last ended for one of these causes. The delay doubles each time that it did.
fn next_try(card: &Dossier, causes: &[Code], first_delay: Span) -> Option<Time> {
    let endings = card
        .history
        .iter()
        .rev()
        .filter_map(|event| Some((event.time, event.change.reason()?.code)));
    let in_a_row: Vec<_> = endings
        .take_while(|(_, code)| causes.contains(code))
        .collect();
    let (last, _) = in_a_row.first()?;
    let delay = Span::from_millis(first_delay.millis() << (in_a_row.len() - 1).min(20));
    Some(*last + delay.min(LONGEST_BETWEEN_TRIES))
}
