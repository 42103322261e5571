//! What must be there before a card is claimed. A card that lacks it blocks, at no cost.
//!
//! This runs on the dispatcher's thread, so it starts no process and reads no secret.

use relevo_core::internal::Dossier;
use relevo_core::{Code, Executor, Reason, Result};
use relevo_runner::missing_input;

use super::briefing::choose_harness;
use crate::agents::{agent_named, budget_left};
use crate::board::OpenBoard;
use crate::planner::{as_placed, known_skip};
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
    let placed = as_placed(&board.workspace, card);
    let Some(missing) = missing_input(&board.workspace.root, &placed, needs_only_its_folder) else {
        return Ok(None);
    };
    // What a skipped card would have written is not missing: this card is skipped too.
    if known_skip(&board.engine, &board.workspace, card)?.is_some() {
        return Ok(None);
    }
    Ok(Some(missing))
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
