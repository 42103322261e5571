//! `relevo undo`: taking back a card, a run, a night or another undo.

use std::process::ExitCode;
use std::time::Duration;

use relevo_core::internal::Fate;
use relevo_core::{Card, CardId, CardState, Code, Result};
use relevo_protocol::changes::{LeftAlone, Revert, UndoRequest, UndoStep, Undone};
use relevo_protocol::client::{Client, card_route};
use serde_json::json;

use super::arguments::pin_period;
use super::changes::say_unrecorded;
use super::context::Context;
use crate::exit;
use crate::output::{cards_in_words, count, one_line, print, say, with_spinner};

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Exits 1 if something that should have been taken back is left, or if all was left as doubtful.
pub fn run(context: &Context, mut request: UndoRequest) -> Result<ExitCode> {
    let client = context.client()?;
    pin_period(&mut request.subject.since, &mut request.subject.until)?;
    let undone: Undone = with_spinner("undoing", || client.post("/v1/undos", json!(request)))?;
    let is_all_doubtful = undone.steps.is_empty() && !undone.doubtful.is_empty();
    let mut outcomes = Vec::new();
    for revert in &undone.reverts {
        outcomes.push(
            revert
                .by
                .map(|card| with_spinner("reverting", || outcome_of(&client, card)))
                .transpose()?,
        );
    }
    let is_reverted = outcomes
        .iter()
        .flatten()
        .all(|card| card.state == CardState::Done);
    let is_whole = undone.left.is_empty() && !is_all_doubtful && is_reverted;
    context.show(undone, |undone| {
        for step in &undone.steps {
            print_step(step);
        }
        for left in undone.left.iter().chain(&undone.doubtful) {
            print_left(left);
        }
        for (revert, outcome) in undone.reverts.iter().zip(&outcomes) {
            print_revert(revert, outcome.as_ref());
        }
        say_summary(&undone, request.dry_run);
    });
    Ok(exit::success_if(is_whole))
}

/// The card of a revert, once it has ended or cannot go on by itself.
fn outcome_of(client: &Client, id: CardId) -> Result<Card> {
    loop {
        let card: Card = client.get(&card_route(&id.to_string(), ""), ())?;
        let is_next = card.state == CardState::Pending
            && card
                .reason
                .as_ref()
                .is_none_or(|reason| ![Code::Paused, Code::Held].contains(&reason.code));
        if client.holder()?.is_none() || !(is_next || card.state == CardState::Running) {
            return Ok(card);
        }
        std::thread::sleep(LOOK_EVERY);
    }
}

fn print_revert(revert: &Revert, outcome: Option<&Card>) {
    let what = format!(
        "card {} on {} ({:.10})",
        revert.card, revert.branch, revert.commit
    );
    let Some(card) = outcome else {
        return print(format!("{:<11}{what}", "revert"));
    };
    let (verb, said) = match &card.reason {
        None => ("revert", card.summary.clone().unwrap_or_default()),
        Some(reason) => (
            "leave",
            format!("card {} is {}: {reason}", card.id, card.state),
        ),
    };
    print(format!("{verb:<11}{what}: {}", one_line(&said)));
}

fn print_step(step: &UndoStep) {
    let verb = match step.change {
        _ if step.merged && step.from.is_none() => "merge",
        Fate::Added => "bring back",
        Fate::Changed => "restore",
        Fate::Moved => "move back",
        Fate::Deleted => "remove",
    };
    let name = match &step.from {
        Some(from) => format!("{from} -> {}", step.path),
        None if step.is_folder => format!("{}/", step.path),
        None => step.path.clone(),
    };
    let mark = if step.proven || step.is_folder {
        ""
    } else {
        "  (unproven)"
    };
    let is_edited_move = step.merged && step.from.is_some();
    let edit = if is_edited_move {
        "  (edited or replaced since)"
    } else {
        ""
    };
    print(format!("{verb:<11}{}{mark}{edit}", one_line(&name)));
}

fn print_left(left: &LeftAlone) {
    print(format!(
        "{:<11}{}",
        "leave",
        one_line(&format!("{}: {}", left.path, left.cause))
    ));
}

fn say_summary(undone: &Undone, is_dry_run: bool) {
    let files = undone.steps.iter().filter(|step| !step.is_folder);
    if files.clone().any(|step| !step.proven) {
        say(
            "\n`unproven` changes were made while the attempt ran, so a person or a sync client could have made them.",
        );
    }
    let files = count(files.count(), "file");
    match undone.event {
        Some(event) => say(format!(
            "took back changes to {files}; `relevo undo --event {event}` undoes this"
        )),
        None if undone.steps.is_empty() && !undone.reverts.is_empty() => {}
        None if undone.steps.is_empty() && undone.left.is_empty() && undone.doubtful.is_empty() => {
            say("there is nothing to take back")
        }
        None if is_dry_run => say(format!(
            "this would take back changes to {files}; nothing was changed"
        )),
        None => say("nothing could be taken back"),
    }
    if !undone.left.is_empty() {
        say(
            "for what is left, `relevo lineage PATH --diff` and `relevo cat PATH --at SEQ` show the earlier versions",
        );
    }
    if !undone.doubtful.is_empty() {
        let files = count(undone.doubtful.len(), "file");
        say(format!(
            "--doubtful also takes back the {files} that others may have changed"
        ));
    }
    if !undone.outdated.is_empty() {
        say(format!(
            "now outdated: {}",
            cards_in_words(&undone.outdated)
        ));
    }
    if !undone.on_branches.is_empty() {
        let cards = cards_in_words(&undone.on_branches);
        say(format!(
            "the work of {cards} is on a branch of its own, which stays as it is"
        ));
    }
    say_unrecorded(&undone.unrecorded);
}
