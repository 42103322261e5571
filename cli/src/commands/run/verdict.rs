//! What `run` says at its end, and whether all went well.

use std::collections::BTreeSet;

use relevo_core::{Card, CardId, CardState, Code, Result, Why};
use relevo_projections::Board;
use relevo_protocol::client::{Client, card_route};
use serde_json::json;

use crate::commands::board::summary;
use crate::commands::context::Context;
use crate::output::{count, explanation, one_line, print_json, say};

/// How many of the cards in trouble get lines of their own.
const MOST_EXPLAINED: usize = 20;

/// Says where one run stands, and returns whether it is done.
pub fn judge_run(context: &Context, client: &Client, run: CardId) -> Result<bool> {
    let why = ask_why(client, run)?;
    say(explanation(&why));
    if context.wants_json() {
        let card: Card = client.get(&card_route(&run.to_string(), ""), ())?;
        print_json([card]);
    }
    Ok(why.state == CardState::Done)
}

/// Explains the cards in trouble, and returns whether there are none. They are those that `failed`
/// meanwhile, and those that are left blocked, stuck or parked.
pub fn judge_board(
    context: &Context,
    client: &Client,
    board: &Board,
    failed: &BTreeSet<CardId>,
) -> Result<bool> {
    let mut in_trouble: Vec<_> = failed.iter().copied().collect();
    for card in &board.cards {
        if card.stuck || card.state == CardState::Blocked || is_parked(card, board) {
            in_trouble.push(card.id);
        }
    }
    let mut problems = Vec::new();
    for card in in_trouble.into_iter().take(MOST_EXPLAINED) {
        problems.push(ask_why(client, card)?);
    }
    for problem in &problems {
        explain(problem);
    }

    // The board lists only a few cards of each state, but counts them all.
    let parked = board.cards.iter().filter(|card| is_parked(card, board));
    let total = (failed.len() + parked.count()) as u64 + board.counts.blocked + board.counts.stuck;
    let unexplained = total.saturating_sub(problems.len() as u64);
    if unexplained > 0 {
        let cards = count(unexplained, "card");
        say(format!(
            "and {cards} more; see `relevo list --state failed`, `blocked` and `stuck`"
        ));
    }
    if problems.is_empty() {
        explain_first_pending(board);
    }
    say(summary(board));
    let went_well = total == 0;
    if context.wants_json() {
        print_json([json!({ "ok": went_well, "counts": board.counts, "problems": problems })]);
    }
    Ok(went_well)
}

fn ask_why(client: &Client, card: CardId) -> Result<Why> {
    client.get(&card_route(&card.to_string(), "/why"), ())
}

/// Whether a condition of the whole board, such as a harness that is down, keeps the card pending.
fn is_parked(card: &Card, board: &Board) -> bool {
    match &card.reason {
        Some(reason) => card.state == CardState::Pending && board.conditions.contains(reason),
        None => false,
    }
}

fn explain(why: &Why) {
    let reason = why.reason.clone().unwrap_or_default();
    let state = match reason.code {
        Code::DependencyFailed => "stuck".to_owned(),
        _ => why.state.to_string(),
    };
    let line = format!("card {} ({}) is {state}: {reason}", why.id, why.title);
    say(one_line(&line));
    if let Some(hint) = reason.hint {
        say(format!("  hint: {hint}"));
    }
}

/// A card that is held, or due later, is no trouble. But a person wonders why it did not run.
fn explain_first_pending(board: &Board) {
    let is_pending = |card: &&Card| card.state == CardState::Pending && !card.stuck;
    if let Some(card) = board.cards.iter().find(is_pending)
        && let Some(reason) = &card.reason
    {
        say(one_line(&format!(
            "card {} ({}) is left pending: {}",
            card.id, card.fields.title, reason.message
        )));
    }
}
