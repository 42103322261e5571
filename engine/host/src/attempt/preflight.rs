//! What must be there before a card is claimed. A card that lacks it blocks, at no cost.
//!
//! This runs on the dispatcher's thread, so it starts no process and reads no secret.

use relevo_core::internal::{Command, Dossier, Steer};
use relevo_core::{CardSpec, Code, Error, ErrorKind, Executor, Reason, Result};
use relevo_runner::missing_input;

use super::briefing::choose_harness;
use crate::agents::{agent_named, budget_left};
use crate::board::OpenBoard;
use crate::planner::{Handover, as_placed, builds_on_branches, known_skip, with_earlier_results};
use crate::skills::{self, SkillSet};

/// Whether a card's inputs must exist already.
#[derive(Clone, Copy, PartialEq)]
pub enum Inputs {
    Required,
    /// A card with a `when` may lack them: that command may find that there is nothing to do.
    UnlessWhen,
}

/// Why the card cannot start now, if it cannot. It first fills in the results that the card names.
pub fn obstacle(board: &OpenBoard, card: &Dossier, inputs: Inputs) -> Result<Option<Reason>> {
    match with_earlier_results(&board.engine, card) {
        Ok(None) => {}
        Ok(Some(fields)) => return fill_in(board, card, fields),
        Err(error) if error.kind() != ErrorKind::Invalid => return Err(error),
        Err(_) if known_skip(&board.engine, &board.workspace, card)?.is_some() => return Ok(None),
        Err(error) => return Ok(Some(unfillable(&error))),
    }
    if let Some(name) = &card.fields.notify
        && !board.settings().channels.contains_key(name)
    {
        let reason = Reason::new(
            Code::ChannelMissing,
            format!("the settings have no channel `{name}`"),
        );
        return Ok(Some(reason.with_hint(
            "define it under [channels] in relevo.toml; the card then goes on by itself",
        )));
    }
    if let Executor::Agent(name) = &card.status.executor
        && let Some(reason) = obstacle_to_agent(board, name, card)?
    {
        return Ok(Some(reason));
    }
    let asks_when = inputs == Inputs::UnlessWhen && card.fields.when.is_some();
    let needs_only_its_folder = card.status.closing || asks_when;
    let Some(missing) = lack_of_files(board, card, needs_only_its_folder)? else {
        return Ok(None);
    };
    // What a skipped card would have written is not missing: this card is skipped too.
    if known_skip(&board.engine, &board.workspace, card)?.is_some() {
        return Ok(None);
    }
    Ok(Some(missing))
}

/// Edits the card. A claim that goes by the card as it was is then refused, so it is looked at anew.
fn fill_in(board: &OpenBoard, card: &Dossier, fields: CardSpec) -> Result<Option<Reason>> {
    let edit = Steer::Edit {
        fields: Box::new(fields),
        seen: card.status.last,
    };
    match board.command(Command::Steer(card.status.id, edit)) {
        Err(error) if error.kind() == ErrorKind::Invalid => Ok(Some(unfillable(&error))),
        Err(error) if error.kind() != ErrorKind::Refused => Err(error),
        // Refused means that someone else has changed it, with the same effect.
        _ => Ok(None),
    }
}

fn unfillable(error: &Error) -> Reason {
    let message = format!("its templates cannot be filled: {}", error.message());
    Reason::new(Code::InputMissing, message)
        .with_hint("retry that step, or edit this card; it then goes on by itself")
}

/// The first input that is neither in the workspace nor in a worktree that the card gets it from.
fn lack_of_files(board: &OpenBoard, card: &Dossier, folder_only: bool) -> Result<Option<Reason>> {
    let workspace = &board.workspace;
    let lack_in = |fields: &CardSpec| missing_input(&workspace.root, fields, folder_only);
    let Some(lack) = lack_in(&card.fields) else {
        return Ok(None);
    };

    let mut placed = as_placed(workspace, card);
    if placed.isolation.is_none() {
        Handover::to(&board.engine, workspace, card)?.redirect(&mut placed);
        return Ok(lack_in(&placed));
    }
    // Until its worktree is made, only git could tell what will be in it.
    if placed.dir == card.fields.dir {
        let may_be_on_a_branch = builds_on_branches(&board.engine, card)?;
        return Ok(if may_be_on_a_branch { None } else { Some(lack) });
    }

    let lack_of = |input: &String| {
        let only_it = |fields: &CardSpec| CardSpec {
            inputs: vec![input.clone()],
            body_file: None,
            ..fields.clone()
        };
        lack_in(&only_it(&placed)).and(lack_in(&only_it(&card.fields)))
    };
    Ok(card
        .fields
        .inputs
        .iter()
        .chain(&card.fields.body_file)
        .find_map(lack_of))
}

fn obstacle_to_agent(board: &OpenBoard, name: &str, card: &Dossier) -> Result<Option<Reason>> {
    let agent = match agent_named(&board.workspace, name) {
        Ok(agent) => agent,
        Err(reason) => return Ok(Some(reason)),
    };
    if let Err(reason) = budget_left(card) {
        return Ok(Some(reason));
    }
    if let Err(reason) = choose_harness(board, &agent, card)? {
        return Ok(Some(reason));
    }
    let skills = SkillSet::of(&board.workspace, agent, &card.fields.skills);
    Ok(skills.err().map(|error| skills::missing(&error)))
}
