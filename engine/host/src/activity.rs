//! Whether an engine has anything left to do, which tells `run` when to end.

use relevo_core::Counts;
use relevo_core::internal::{CardId, CardState, Code, Executor, Seq, Span, State, Taker, Time};
use serde::{Deserialize, Serialize};

/// Without a horizon, a card whose `at` is this near is waited for.
const SOON: Span = Span::from_secs(60);
/// A card with one of these reasons goes on without anyone's help.
const MOVING: [Code; 3] = [Code::Running, Code::NoSlot, Code::Backoff];
/// Bounds the look at outside workers' cards and at delayed ones.
const MOST_EXAMINED: usize = 10_000;

#[derive(Serialize, Deserialize)]
pub struct Activity {
    pub seq: Seq,
    pub counts: Counts,
    pub busy: bool,
}

impl Activity {
    pub fn of(state: &State, until: Option<Time>, within: Option<CardId>) -> Self {
        let is_ours = |executor: &Executor| !matches!(executor, Executor::Queue(_));
        let horizon = until.unwrap_or_else(|| Time::now() + SOON);
        let comes_due = |(due, id)| {
            let status = state.status(id);
            is_ours(&status.executor)
                && status.reason.is_some_and(|why| {
                    why.code == Code::Backoff || (why.code == Code::Delayed && due <= horizon)
                })
        };
        if let Some(run) = within.filter(|run| (1..=state.card_count()).contains(run)) {
            let moves = |card| {
                let status = state.status(card);
                let holder_runs = status.cause.is_some_and(|holder| {
                    state
                        .family(holder)
                        .into_iter()
                        .any(|other| state.kept().contains(other))
                });
                status.reason.is_some_and(|why| {
                    MOVING.contains(&why.code)
                        || (why.code == Code::Locked && holder_runs)
                        || (why.code == Code::Unclaimed && is_ours(&status.executor))
                })
            };
            let is_due = |(due, card)| due <= horizon && state.top(card) == run;
            let busy = state
                .family(run)
                .into_iter()
                .any(|card| state.kept().contains(card) || moves(card))
                || state.delayed().take(MOST_EXAMINED).any(is_due);
            return Self {
                seq: state.seq(),
                counts: Counts::of(state),
                busy,
            };
        }
        let busy = !state.kept().is_empty()
            || state.remote_attempts().next().is_some()
            || state
                .workers()
                .filter(|worker| worker.lost.is_none())
                .map(|worker| worker.taker())
                .chain([Taker::server()])
                .any(|taker| state.ready_executors(&taker).iter().any(is_ours))
            || (!state.wanted_agents().is_empty()
                && state.outages().values().any(|outage| {
                    outage
                        .until
                        .is_some_and(|reset| Time::now() < reset && reset <= horizon)
                }))
            || state.delayed().take(MOST_EXAMINED).any(comes_due)
            || state
                .in_state(CardState::Running)
                .iter()
                .take(MOST_EXAMINED)
                .any(|id| state.is_awaited(id));
        Self {
            seq: state.seq(),
            counts: Counts::of(state),
            busy,
        }
    }
}
