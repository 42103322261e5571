//! The records that were open while no engine watched.
//!
//! Their work may have ended hours ago, and what people have changed since must not count as its own.

use std::collections::BTreeMap;

use relevo_core::internal::{Attempt, Dossier, Source};
use relevo_core::{Event, Result, Time};

use super::findings::{look_at_roots, record_changes};
use super::ledgers::remove_record;
use super::mark::Mark;
use super::scope::Extent;
use crate::board::OpenBoard;
use crate::locking::lock;

/// The open records that need seeing to.
#[derive(Default)]
struct Leftovers {
    /// Their attempts are over, and nothing else will close them.
    to_close: Vec<(Dossier, Mark)>,
    /// Their work has ended, but their attempts have yet to be collected.
    to_look_at: Vec<Mark>,
    /// When the work of each of these ended. An attempt that is not here is still at work.
    endings: BTreeMap<Attempt, Time>,
}

/// Deals with such records. Call it before any other look.
pub fn catch_up(board: &OpenBoard) -> Result<()> {
    let mut has_caught_up = lock(&board.record_turns.catching_up);
    let leftovers = Leftovers::find(board, *has_caught_up)?;
    for (card, mark) in &leftovers.to_close {
        if mark.is_ready && mark.extent == Extent::Everything {
            record_changes(board, card, mark, &leftovers.endings)?;
        }
        remove_record(board, mark)?;
    }
    for mark in &leftovers.to_look_at {
        look_at_roots(board, mark, &leftovers.endings)?;
    }
    *has_caught_up = true;
    Ok(())
}

impl Leftovers {
    /// Once this engine has caught up, it has itself watched every attempt that is at work.
    fn find(board: &OpenBoard, has_caught_up: bool) -> Result<Self> {
        let mut leftovers = Self::default();
        for mark in Mark::all_in(&board.workspace.store) {
            let attempt = mark.attempt;
            let is_at_work = board.engine.look(move |state| {
                state.is_current(attempt) || state.kept().contains(attempt.card)
            })?;
            if is_at_work && has_caught_up {
                continue;
            }
            let Some(card) = card_of(board, &mark)? else {
                remove_record(board, &mark)?;
                continue;
            };
            if !is_at_work {
                let last = events_of(&card, attempt).last();
                let ended = last.map(|event| event.time).unwrap_or_default();
                leftovers.endings.insert(attempt, ended);
                leftovers.to_close.push((card, mark));
            } else if let Some(ended) = board.folder(attempt).end_of_work() {
                leftovers.endings.insert(attempt, ended);
                leftovers.to_look_at.push(mark);
            }
        }
        Ok(leftovers)
    }
}

/// `None` if the mark is of an attempt that the log no longer has, as after a restore.
fn card_of(board: &OpenBoard, mark: &Mark) -> Result<Option<Dossier>> {
    let id = mark.attempt.card;
    if board.engine.look(move |state| id > state.card_count())? {
        return Ok(None);
    }
    let card = board.dossier(id)?;
    let claim = events_of(&card, mark.attempt).next();
    let is_the_same_attempt = claim.is_some_and(|claim| claim.time == mark.claimed);
    Ok(is_the_same_attempt.then_some(card))
}

fn events_of(card: &Dossier, attempt: Attempt) -> impl Iterator<Item = &Event> {
    let is_own = move |event: &&Event| event.attempt == Some(attempt.number);
    card.history.iter().filter(is_own)
}
