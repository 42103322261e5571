//! A board at a glance.
//!
//! One look at the state gives the counts and chooses a few cards of each column. Only the
//! histories of those cards are then read from the log.

use relevo_core::internal::{Dossier, Past, Source, State};
use relevo_core::{Card, CardId, CardState, Counts, Log, Reason, Result, Seq, Time, Worker};
use serde::{Deserialize, Serialize};

use crate::Moment;

const CARDS_OF_EACH_STATE: usize = 10;

/// A board at a glance. It costs the same however many cards there are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "internal", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Board {
    /// The last event that it reflects.
    pub seq: Seq,
    /// How many cards are in each state.
    pub counts: Counts,
    /// Whether the whole board is paused.
    pub paused: bool,
    /// The open conditions.
    pub conditions: Vec<Reason>,
    /// The remote workers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workers: Vec<WorkerView>,
    /// Up to ten cards of each state, and ten stuck ones: the oldest that are open, and the newest
    /// that have ended.
    pub cards: Vec<Card>,
}

/// A remote worker, and what it is doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "internal", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct WorkerView {
    /// What it offers.
    #[serde(flatten)]
    pub worker: Worker,
    /// The cards that it runs.
    pub cards: Vec<CardId>,
    /// Those of its harnesses that do not work.
    pub harnesses_down: Vec<String>,
}

impl Board {
    /// Builds the board from the log alone, as it is now or as it was at some moment.
    pub fn replay(log: &Log, at: Option<Moment>) -> Result<Self> {
        let present = Past::replay(log, Some(Time::now()), |_| true)?;
        let Some(moment) = at else {
            return Self::of(&present);
        };
        let last = moment.last_event(&present)?;
        Self::of(&Past::replay(log, moment.time(), |event| {
            event.seq <= last
        })?)
    }

    /// Reads a live board, or one that was replayed.
    #[doc(hidden)]
    pub fn of(source: &impl Source) -> Result<Self> {
        // Both come from one look, so that the cards agree with the counts.
        let (mut board, statuses) = source.look(|state| {
            let statuses = CardState::ALL
                .into_iter()
                .flat_map(|column| shown_in(state, column))
                .map(|id| state.status(id))
                .collect();
            (Self::without_cards(state), statuses)
        })?;
        let dossiers = source.dossiers(statuses)?;
        board.cards = dossiers.into_iter().map(Dossier::card).collect();
        Ok(board)
    }

    fn without_cards(state: &State) -> Self {
        let conditions = state.conditions().map(|open| open.reason.clone());
        let workers = state.workers().map(|worker| WorkerView::of(state, worker));
        Self {
            seq: state.seq(),
            counts: Counts::of(state),
            paused: state.pauses().any(|(flow, _)| flow.is_none()),
            conditions: conditions.collect(),
            workers: workers.collect(),
            cards: Vec::new(),
        }
    }
}

impl WorkerView {
    fn of(state: &State, worker: &Worker) -> Self {
        let cards = state
            .remote_attempts()
            .filter(|(_, name, _)| *name == worker.name)
            .map(|(attempt, ..)| attempt.card)
            .collect();
        let is_down = |harness: &&String| {
            let key = format!("{harness}@{}", worker.name);
            state.outages().contains_key(&key)
        };
        Self {
            worker: worker.clone(),
            cards,
            harnesses_down: worker.harnesses.iter().filter(is_down).cloned().collect(),
        }
    }
}

/// The cards that stand for one column, in the order of their ids.
fn shown_in(state: &State, column: CardState) -> Vec<CardId> {
    let all = state.in_state(column).iter();
    let mut ids: Vec<_> = if column.has_ended() {
        all.rev().take(CARDS_OF_EACH_STATE).collect()
    } else {
        all.take(CARDS_OF_EACH_STATE).collect()
    };
    if column == CardState::Pending {
        ids.extend(state.stuck().iter().take(CARDS_OF_EACH_STATE));
    }
    ids.sort_unstable();
    ids.dedup();
    ids
}
