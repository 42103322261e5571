//! An attempt whose work is done by a worker that claimed the card by itself.
//!
//! The worker's claim prepares it, and the worker's report finishes it.

use relevo_core::internal::{Attempt, Command, Dossier, Verdict};
use relevo_core::{CardSpec, Intent, Result};
use relevo_definitions::settings::Settings;

use super::endings::{Halt, WorkEnd};
use super::life::{Doer, Life};
use super::preflight::{Inputs, obstacle};
use super::shared::{Attempts, engine_trouble};

/// Whether a claimed card can be handed to its worker.
#[derive(PartialEq)]
pub enum Preparation {
    Ready,
    /// Its attempt has ended, as when `when` skips it.
    Ended,
}

/// Whether there is anything to do before the work. Most cards of a busy queue have nothing.
pub fn has_preparing(card: &CardSpec, settings: &Settings) -> bool {
    let steps = [
        &card.body_file,
        &card.dir,
        &card.when,
        &card.check,
        &settings.hooks.before_attempt,
        &settings.hooks.before_close,
    ];
    !card.inputs.is_empty() || !card.outputs.is_empty() || steps.iter().any(|step| step.is_some())
}

/// Takes the steps before the work. The caller keeps the lease meanwhile.
pub fn prepare_outside(attempts: &Attempts, card: &Dossier) -> Result<Preparation> {
    let board = &attempts.board;
    let attempt = card.attempt();
    // A check of the attempt before may still run, if the command that started it was killed.
    if attempt.number > 1 {
        board
            .folder(Attempt {
                number: attempt.number - 1,
                ..attempt
            })
            .stop();
    }
    if !has_preparing(card.claimed_fields(), &board.settings()) {
        return Ok(Preparation::Ready);
    }
    let prepared = match obstacle(board, card, Inputs::UnlessWhen)? {
        Some(reason) => Err(Halt::from(reason)),
        None => Life::prepare(attempts, card, Doer::Outside),
    };
    let Err(halt) = prepared else {
        return Ok(Preparation::Ready);
    };
    board.command(Command::End(attempt, halt.into_ending()?.verdict))?;
    Ok(Preparation::Ended)
}

/// Takes the steps after the work. The caller keeps the lease meanwhile, and records the verdict.
pub fn finish_outside(attempts: &Attempts, card: &Dossier, intent: Intent) -> Result<Verdict> {
    let plan = Life::new_plan(attempts, card)?;
    if !plan.commands.is_empty() {
        attempts
            .board
            .folder(plan.attempt)
            .resume(&plan)
            .map_err(engine_trouble)?;
    }
    let ending = Life::resume(attempts, card, plan).finish(WorkEnd::Reported(intent))?;
    Ok(ending.verdict)
}
