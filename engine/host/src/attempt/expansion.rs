//! The work of a flow's card: adding its steps, or one card for each match of `each`.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use relevo_core::internal::{Command, Plan, Source, Verdict, is_own_glob};
use relevo_core::{CardSpec, Change, Code, Error, ErrorKind, Reason, Result};
use relevo_definitions::flows::{
    elements_of, for_item, reads, require_fit_element, size_of_card, within_run_limit, writes,
};

use relevo_runner::Place;

use super::tasks::next_task;
use crate::alerts::{PASSED_OVER, happened, open_conditions};
use crate::board::OpenBoard;
use crate::confinement::workspace_guard;
use crate::listings::passed_over;
use crate::memory::MemoryWriter;
use crate::planner::Handover;

/// Adds the card's children. A mistake in the flow fails the attempt.
pub(super) fn expand(memory: &MemoryWriter, plan: &Plan) -> Result<Verdict> {
    let board = &memory.board;
    let fields = &plan.fields;
    let verdict = match (&fields.tasks, &fields.each, fields.steps.first()) {
        (Some(tasks), _, Some(template)) => next_task(memory, plan.attempt, tasks, template),
        (None, Some(each), Some(template)) => match elements_of(each) {
            Some(elements) => add_one_for_each_element(board, plan, &elements, template),
            None => add_one_for_each(board, plan, each, template),
        },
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
    let guard = Rc::new(workspace_guard(&board.workspace));
    let place = Place::of(&plan.workspace, &plan.fields).guarded_by(guard);
    let listing = place.list(each).require_unicode();
    let mut items: Vec<_> = listing
        .files
        .iter()
        .map(|file| place.spelled(file))
        .collect();
    let handover = Handover::to(
        &board.engine,
        &board.workspace,
        &board.dossier(plan.attempt.card)?,
    )?;
    if !handover.is_empty() {
        let with_earlier_work = handover.listing(&plan.fields, each);
        // What the listing above has passed over stays out.
        let owners = BTreeSet::from_iter(items);
        let allowed = with_earlier_work
            .into_iter()
            .filter(|(item, latest)| item != latest || owners.contains(item));
        items = allowed.map(|(item, _latest)| item).collect();
    }
    if let Some(passed_over) = passed_over(&place, &listing) {
        let reason = Reason::new(
            Code::FilesPassedOver,
            format!("`each` passed over what it found: {passed_over}"),
        );
        if items.is_empty() && !listing.gaps.is_empty() {
            return Ok(Verdict::Failed(reason));
        }
        tell_of(board, plan, reason)?;
    }
    let keys = items.iter().map(|item| key_for(item));
    add_items(board, plan, template, keys.zip(&items).collect())
}

/// Elements may repeat, and be of any length, so their keys are their places in the list.
fn add_one_for_each_element(
    board: &OpenBoard,
    plan: &Plan,
    elements: &[String],
    template: &CardSpec,
) -> Result<Verdict> {
    for element in elements {
        require_fit_element(template, element)?;
    }
    let keys = (1..).map(|number| format!("item-{number}"));
    let items: Vec<_> = keys.zip(elements).collect();
    require_same_list(board, plan, template, &items)?;
    add_items(board, plan, template, items)
}

/// A retry keeps the cards that there are. They would otherwise pass for those of another list.
fn require_same_list(
    board: &OpenBoard,
    plan: &Plan,
    template: &CardSpec,
    items: &[(String, &String)],
) -> Result<()> {
    let id = plan.attempt.card;
    let children = board
        .engine
        .look(move |state| state.children(id).to_vec())?;
    let elements: HashMap<_, _> = items.iter().map(|(key, element)| (key, element)).collect();
    for child in board.engine.dossiers_of(children)? {
        let Change::Created { fields, .. } = &child.history[0].change else {
            continue;
        };
        let element = fields.key.as_ref().and_then(|key| elements.get(key));
        if element.is_none_or(|element| for_item(template, element).item() != fields.item()) {
            let message = format!(
                "its list has changed since card {} was made from it",
                child.status.id
            );
            return Err(Error::invalid(message).with_hint("start a new run of the flow"));
        }
    }
    Ok(())
}

/// `items` are each with the key of its card.
fn add_items(
    board: &OpenBoard,
    plan: &Plan,
    template: &CardSpec,
    items: Vec<(String, &String)>,
) -> Result<Verdict> {
    if items.is_empty() {
        let message = match plan.fields.each.as_deref().unwrap_or_default() {
            "[]" => "the list of `each` is empty".to_owned(),
            each if each.starts_with('[') => {
                format!("`each` found nothing at {each}; a list is JSON, like [\"a\",\"b\"]")
            }
            each => format!("`each` found nothing at {each}"),
        };
        if plan.fields.allow_empty {
            return Ok(Verdict::Skipped(message));
        }
        let reason = Reason::new(Code::InputMissing, message);
        return Ok(Verdict::Failed(
            reason.with_hint("`allow_empty: true` makes that a skip"),
        ));
    }

    within_run_limit(items.len() * size_of_card(template))?;
    let as_card = |(key, item): (String, &String)| CardSpec {
        key: Some(key),
        ..for_item(template, item)
    };
    let cards: Vec<_> = items.into_iter().map(as_card).collect();
    refuse_shared_outputs(&cards)?;
    add_children(board, plan, cards)
}

/// The other items are processed, so the run can end well and only this shows that it lacked some.
fn tell_of(board: &OpenBoard, plan: &Plan, mut reason: Reason) -> Result<()> {
    let milestone = Change::Milestone {
        text: reason.message.clone(),
        tool: None,
    };
    board.command(Command::Record(plan.attempt, milestone))?;
    let flow = board
        .dossier(plan.attempt.card)?
        .status
        .flow
        .unwrap_or_default();
    reason.message = format!("in the flow `{flow}`, {}", reason.message);
    let reason = reason.with_hint("see to those files, and run the flow again");
    let key = format!("{PASSED_OVER}:{flow}/{}", plan.fields.title);
    // A flow that runs every minute must not tell the same thing each time.
    let open = open_conditions(&board.engine)?;
    if open
        .iter()
        .any(|alert| alert.key == key && alert.reason == reason)
    {
        return Ok(());
    }
    board.announce(happened(&board.settings(), key, reason))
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
            if is_own_glob(&output, card.item()) || is_edited_in_place {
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
