//! The work of a flow's card: adding its steps, or one card for each match of `each`.

use std::collections::HashMap;

use relevo_core::internal::{Command, Plan, Verdict, is_glob};
use relevo_core::{CardSpec, Code, Error, ErrorKind, Reason, Result};
use relevo_definitions::flows::{for_item, reads, size_of_card, within_run_limit, writes};

use super::tasks::next_task;
use crate::board::OpenBoard;
use crate::memory::MemoryWriter;

/// Adds the card's children. A mistake in the flow fails the attempt.
pub(super) fn expand(memory: &MemoryWriter, plan: &Plan) -> Result<Verdict> {
    let board = &memory.board;
    let fields = &plan.fields;
    let verdict = match (&fields.tasks, &fields.each, fields.steps.first()) {
        (Some(tasks), _, Some(template)) => next_task(memory, plan.attempt, tasks, template),
        (None, Some(each), Some(template)) => add_one_for_each(board, plan, each, template),
        _ => add_children(board, plan, fields.steps.clone()),
    };
    match verdict {
        Err(error) if error.kind() == ErrorKind::Invalid => {
            let mut reason = Reason::new(Code::DefinitionBroken, error.to_string());
            reason.hint = error.hint().map(str::to_owned);
            Ok(Verdict::Failed(reason))
        }
        verdict => verdict,
    }
}

fn add_children(board: &OpenBoard, plan: &Plan, cards: Vec<CardSpec>) -> Result<Verdict> {
    board.command(Command::add(cards, Some(plan.attempt))?)?;
    Ok(Verdict::Waits {
        summary: None,
        outputs: Vec::new(),
    })
}

fn add_one_for_each(
    board: &OpenBoard,
    plan: &Plan,
    each: &str,
    template: &CardSpec,
) -> Result<Verdict> {
    let items = relevo_runner::expand(&plan.workspace, plan.fields.dir.as_deref(), each);
    if items.is_empty() {
        let message = format!("`each` found nothing at {each}");
        if plan.fields.allow_empty {
            return Ok(Verdict::Skipped(message));
        }
        return Ok(Verdict::Failed(
            Reason::new(Code::InputMissing, message)
                .with_hint("`allow_empty: true` makes that a skip"),
        ));
    }
    within_run_limit(items.len() * size_of_card(template))?;
    let cards: Vec<_> = items
        .iter()
        .map(|item| CardSpec {
            key: Some(key_for(item)),
            ..for_item(template, item)
        })
        .collect();
    refuse_shared_outputs(&cards)?;
    add_children(board, plan, cards)
}

/// A key of digits alone would be taken for an id.
fn key_for(item: &str) -> String {
    if item.bytes().all(|byte| byte.is_ascii_digit()) {
        format!("./{item}")
    } else {
        item.to_owned()
    }
}

/// `a.jpg` and `a.png` have one stem, and the second card would quietly overwrite the first's work.
fn refuse_shared_outputs(cards: &[CardSpec]) -> Result<()> {
    let mut writers = HashMap::new();
    for card in cards.iter().filter(|card| card.isolation.is_none()) {
        let item = card.key.as_deref().unwrap_or_default();
        let inputs = reads(card);
        for output in writes(card) {
            let is_edited_in_place = card.steps.is_empty() && inputs.contains(&output);
            if is_glob(&output) || is_edited_in_place {
                continue;
            }
            if let Some(first) = writers.insert(output.clone(), item)
                && first != item
            {
                return Err(Error::invalid(format!(
                    "{first} and {item} would both write {output}"
                ))
                .with_hint("use {{item.name}} in its name"));
            }
        }
    }
    Ok(())
}
