//! What must be there before a card is claimed. A card that lacks it blocks, at no cost.
//!
//! This runs on the dispatcher's thread, so it starts no process and reads no secret.

use relevo_core::internal::Dossier;
use relevo_core::{CardSpec, Code, Executor, Reason, Result};
use relevo_runner::missing_input;

use super::briefing::choose_harness;
use crate::agents::{agent_named, budget_left};
use crate::board::OpenBoard;
use crate::planner::{Handover, as_placed, builds_on_branches, known_skip};
use crate::skills::{self, SkillSet};

/// Whether a card's inputs must exist already.
#[derive(Clone, Copy, PartialEq)]
pub enum Inputs {
    Required,
    /// A card with a `when` may lack them: that command may find that there is nothing to do.
    UnlessWhen,
}

/// Why the card cannot start now, if it cannot.
pub fn obstacle(board: &OpenBoard, card: &Dossier, inputs: Inputs) -> Result<Option<Reason>> {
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
        return Ok(Some(lack).filter(|_| builds_on_branches(&board.engine, card) != Ok(true)));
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
