//! The two occasions for an undo: a person asks for one, or an attempt that edits in place has failed.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use relevo_core::internal::{Attempt, Dossier, FileChange, Proof, Source, State};
use relevo_core::{Actor, CardId, CardState, Change, Error, Result, Seq};
use relevo_projections::changes::Listed;
use relevo_protocol::changes::{LeftAlone, Revert, UndoRequest, UndoStep, Undone};
use relevo_record::{Left, Reversal, UndoPlan, plan_undo};

use super::aftermath::affected_cards;
use super::choice::{Choice, Doubt};
use super::journal::{Purpose, carry_out, resume_in_turn};
use crate::board::OpenBoard;
use crate::locking::lock;
use crate::record::{Coverage, alert_about_put_back, in_place};
use crate::selection::Selection;

/// Takes back the changes that the request names, or only says how it would. `revert_merges` does
/// the same for what some cards have had merged.
pub fn undo(
    board: &OpenBoard,
    actor: &Actor,
    request: &UndoRequest,
    revert_merges: impl FnOnce(&[&Dossier]) -> Result<Vec<Revert>>,
) -> Result<Undone> {
    let turn = lock(&board.record_turns.undoing);
    resume_in_turn(board)?;
    let selection = Selection::of(board, &request.subject)?;
    let mut undone = take_back_files(board, actor, request, &selection)?;
    drop(turn);

    // A revert stands, like any undo, unless it is what was asked about.
    let cards = selection
        .cards
        .iter()
        .filter(|card| !card.fields.reverts || request.subject.card.is_some());
    let cards: Vec<_> = cards.filter(|_| !selection.is_one_event).collect();
    undone.reverts = revert_merges(&cards)?;
    let unmerged = cards
        .iter()
        .filter(|card| card.work().is_some() && card.merges().is_empty());
    if undone.reverts.is_empty() {
        undone.on_branches = unmerged.map(|card| card.status.id).collect();
    }
    Ok(undone)
}

fn take_back_files(
    board: &OpenBoard,
    actor: &Actor,
    request: &UndoRequest,
    selection: &Selection,
) -> Result<Undone> {
    if !request.dry_run {
        require_none_at_work(board, selection)?;
    }
    let doubt = if request.doubtful {
        Doubt::TakeBack
    } else {
        Doubt::Leave
    };
    let choice = Choice::among(selection, doubt);
    let mut plan = plan_for(board, &choice.reversals);

    let mut undone = Undone {
        unrecorded: selection.unrecorded(),
        ..Undone::default()
    };
    let mut steps = plan.steps.clone();
    if !request.dry_run && !steps.is_empty() {
        let affected = affected_cards(board, &selection.listed, &steps)?;
        let authors = affected
            .iter()
            .filter(|dependence| dependence.card == dependence.on);
        let cards: BTreeSet<CardId> = authors.map(|dependence| dependence.card).collect();
        let purpose = Purpose::Asked {
            actor: actor.clone(),
            cards: Vec::from_iter(cards),
            affected,
        };
        let before = board.engine.look(State::seq)?;
        steps = carry_out(board, &mut plan, purpose)?;
        note_events(board, before, &mut undone)?;
    }
    undone.steps = steps
        .iter()
        .map(|step| as_told(step, &plan, &choice))
        .collect();
    undone.left = choice.lost_lists;
    for Left { path, hindrance } in plan.left {
        let cause = hindrance.to_string();
        undone.left.push(LeftAlone { path, cause });
    }
    undone.doubtful = choice.doubtful;

    Ok(undone)
}

/// Takes back a failed attempt's changes to the files that it edits in place.
pub fn put_back(board: &OpenBoard, attempt: Attempt) -> Result<()> {
    let _turn = lock(&board.record_turns.undoing);
    resume_in_turn(board)?;
    let card = board.dossier(attempt.card)?;
    let fields = card.claimed_fields();
    let edited = Coverage::of(&board.workspace, fields.dir.as_deref(), &in_place(fields));
    let is_wanted = |change: &FileChange| {
        let earlier_path = change.from.as_ref().unwrap_or(&change.path);
        let was_there = change.before.is_some() && edited.covers(earlier_path);
        was_there && change.proof == Some(Proof::Output)
    };
    let mut own_events = card
        .history
        .into_iter()
        .filter(|event| event.attempt == Some(attempt.number));
    // If the last is an undo, an earlier engine has got this far.
    let last = own_events.rfind(|event| event.change.change_list().is_some());
    let changed = last.filter(|event| matches!(event.change, Change::FilesChanged { .. }));
    let Some(Some(listed)) = changed
        .map(|event| Listed::of(board.engine.log(), event))
        .transpose()?
    else {
        return Ok(());
    };
    let as_reversal = |(id, change): (_, &FileChange)| Reversal {
        change: change.clone(),
        ids: vec![id],
    };
    let reversals: Vec<_> = listed
        .iter()
        .filter(|(_, change)| is_wanted(change))
        .map(as_reversal)
        .collect();
    let mut plan = plan_for(board, &reversals);
    let mut taken = Vec::new();
    if !plan.steps.is_empty() {
        taken = carry_out(board, &mut plan, Purpose::PutBack(attempt))?;
    }
    let paths = taken.iter().map(|step| step.path.as_str());
    let unnamed: Vec<_> = paths.filter(|path| !edited.names(path)).collect();
    match alert_about_put_back(board, attempt.card, &unnamed, &plan.left) {
        Some(alert) => board.announce(alert),
        None => Ok(()),
    }
}

fn plan_for(board: &OpenBoard, reversals: &[Reversal]) -> UndoPlan {
    let mut plan = board.with_archive(|archive| plan_undo(archive, reversals));
    for step in &mut plan.steps {
        step.proof = Some(Proof::Engine);
    }
    plan
}

/// What such a card has changed so far is in no event yet, and it would go on from files that are gone.
fn require_none_at_work(board: &OpenBoard, selection: &Selection) -> Result<()> {
    let unrecorded = selection.unrecorded();
    let mut ids: Vec<_> = selection.cards.iter().map(|card| card.status.id).collect();
    ids.retain(|id| unrecorded.binary_search(id).is_err());
    let at_work = board.engine.look(move |state| {
        let is_at_work =
            |id: &CardId| state.state_of(*id) == CardState::Running || state.kept().contains(*id);
        ids.iter().copied().find(is_at_work)
    })?;
    match at_work {
        Some(card) => Err(Error::refused(format!("card {card} is still running"))
            .with_hint(format!("wait for it to end, or `relevo cancel {card}`"))),
        None => Ok(()),
    }
}

/// Finds the undo's event, and the cards that it made outdated.
fn note_events(board: &OpenBoard, after: Seq, undone: &mut Undone) -> Result<()> {
    board.engine.log().scan(after, |event| {
        match event.change {
            Change::Undone { .. } => undone.event = Some(event.seq),
            Change::Outdated { undo: Some(_), .. } => undone.outdated.extend(event.card),
            _ => {}
        }
        ControlFlow::Continue(())
    })
}

fn as_told(step: &FileChange, plan: &UndoPlan, choice: &Choice) -> UndoStep {
    UndoStep {
        change: step.fate(),
        path: step.path.clone(),
        from: step.from.clone(),
        is_folder: step.is_of_folder(),
        merged: step.paths().any(|path| plan.merged.contains(path)),
        proven: step
            .takes_back
            .iter()
            .all(|id| !choice.unproven.contains(id)),
    }
}
