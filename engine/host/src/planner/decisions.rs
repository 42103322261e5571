//! What people and reviewers have decided about the work that an agent builds on or judges.

use std::collections::BTreeSet;

use relevo_core::internal::{Dossier, Source, State};
use relevo_core::{CardId, Change, Code, Executor, Result};
use serde_json::{Value, json};

/// Of more than these, an agent is told the latest.
const MOST_DECISIONS: usize = 40;

/// A chain of cards may be as long as the board.
const MOST_CARDS_SEARCHED: usize = 10_000;

/// The answers, rejections and notes of the cards around this one, oldest first.
pub(super) fn decisions_around(engine: &impl Source, card: &Dossier) -> Result<Vec<Value>> {
    let id = card.status.id;
    let related = engine.look(move |state| {
        let mut related = related_cards(state, id);
        related.retain(|&other| other != id && state.has_decisions(other));
        Vec::from_iter(related)
    })?;

    let mut decisions = Vec::new();
    for other in engine.dossiers_of(related)? {
        let mut question = None;
        for event in &other.history {
            let (kind, text) = match &event.change {
                Change::Blocked { reason } => {
                    question = Some(&reason.message);
                    continue;
                }
                Change::Answered { text } => ("answer", text),
                Change::Failed { reason, .. } if reason.code == Code::Rejected => {
                    ("rejection", &reason.message)
                }
                // The card's own `notes` have its parent's.
                Change::Noted { text } if card.parent != event.card => ("note", text),
                _ => continue,
            };
            let decision = json!({
                "kind": kind,
                "card": event.card,
                "title": other.fields.title,
                "question": question.filter(|_| kind == "answer"),
                "text": text,
                "actor": event.actor,
            });
            decisions.push((event.seq, decision));
        }
    }

    decisions.sort_by_key(|(seq, _)| *seq);
    let latest = decisions.split_off(decisions.len().saturating_sub(MOST_DECISIONS));
    Ok(latest.into_iter().map(|(_, decision)| decision).collect())
}

/// The cards whose decisions bear on this one: those above it, those under it, and the work that it
/// comes after. The children of a director build on each other, so they count too. The steps and
/// items of a flow do so only through `after`.
fn related_cards(state: &State, id: CardId) -> BTreeSet<CardId> {
    let is_director = |card: &CardId| matches!(state.status(*card).executor, Executor::Agent(_));
    let is_judged = |card: &CardId| state.reviewer_of(*card) == Some(id);
    let mut to_visit: Vec<_> = state
        .ancestors(id)
        .filter(|card| is_director(card) || is_judged(card))
        .chain([id])
        .collect();
    to_visit.extend(
        state
            .ancestors(id)
            .flat_map(|above| state.dependencies(above)),
    );

    let mut related = BTreeSet::new();
    while related.len() < MOST_CARDS_SEARCHED
        && let Some(card) = to_visit.pop()
    {
        if related.insert(card) {
            to_visit.extend(state.children(card));
            to_visit.extend(state.dependencies(card));
        }
    }
    related.extend(state.ancestors(id));
    related
}
