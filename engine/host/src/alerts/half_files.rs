//! Failures that are most likely those of half a file.
//!
//! If a watched file has changed since its run was made, the watcher is about to cancel that run and
//! make another. Nobody need be woken for it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use relevo_core::internal::{Dossier, Source, State};
use relevo_core::{CardId, Result, Span, Time};
use relevo_definitions::stamp::Stamp;

use crate::board::OpenBoard;

/// If no other run has been made by then, the failure is told after all.
const LONGEST_WAIT: Span = Span::from_secs(60);
/// Bounds the cost of a look, which is taken every second.
const MOST_EXAMINED: usize = 20;

/// The failed cards whose alert can wait.
pub(super) fn failures_on_changed_items(board: &OpenBoard) -> Result<BTreeSet<CardId>> {
    let mut cards = BTreeSet::new();
    for (card, run) in board.engine.look(latest_failures_of_watches)? {
        let last_event = board.dossier(card)?.history.pop();
        let is_recent = last_event.is_some_and(|last| Time::now().since(last.time) < LONGEST_WAIT);
        if is_recent && has_changed_item(board, &board.dossier(run)?) {
            cards.insert(card);
        }
    }
    Ok(cards)
}

/// Each card with its run. A cause that several cards share is not about one file.
fn latest_failures_of_watches(state: &State) -> Vec<(CardId, CardId)> {
    let is_of_a_watch = |card| {
        let mark = state
            .flow_of(card)
            .and_then(|flow| state.flow_marks().get(flow));
        mark.is_some_and(|mark| mark.watch.is_some())
    };
    let causes = state
        .unseen_failures()
        .flat_map(|(_, causes)| causes.iter());
    let mut causes: Vec<_> = causes
        .filter(|cause| cause.count == 1 && is_of_a_watch(cause.card))
        .collect();
    causes.sort_unstable_by_key(|cause| Reverse(cause.latest));
    let latest = causes.into_iter().take(MOST_EXAMINED);
    latest
        .map(|cause| (cause.card, state.top(cause.card)))
        .collect()
}

fn has_changed_item(board: &OpenBoard, run: &Dossier) -> bool {
    let item = run
        .fields
        .item()
        .map(|item| board.workspace.root.join(item));
    let stamp = item.and_then(|item| Stamp::of(&item));
    stamp.is_some_and(|stamp| stamp.changed() > run.history[0].time)
}
