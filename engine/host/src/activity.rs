//! Whether an engine has anything left to do, which tells `run` when to end.
//!
//! It is busy while some card is running, or will start soon without anyone's help. A card that
//! waits for a person, or for an outside worker to claim it, does not keep it busy.

use relevo_core::internal::{State, Taker};
use relevo_core::{CardId, CardState, Code, Counts, Executor, Seq, Span, Time};
use serde::{Deserialize, Serialize};

/// Unless a horizon is given, a card whose `at` is this near is waited for.
const SOON: Span = Span::from_secs(60);
/// A look holds up the writer, so only this many running or delayed cards are examined.
const MOST_EXAMINED: usize = 10_000;

/// How the board stands at one moment.
#[derive(Serialize, Deserialize)]
pub struct Activity {
    /// The last event.
    pub seq: Seq,
    /// How many cards are in each state.
    pub counts: Counts,
    /// Whether more will happen without anyone's help.
    pub busy: bool,
}

impl Activity {
    /// Cards that fall due by `until` count as work. With `within`, only that run's cards count.
    pub fn of(state: &State, until: Option<Time>, within: Option<CardId>) -> Self {
        let horizon = until.unwrap_or_else(|| Time::now() + SOON);
        let busy = match within {
            Some(run) if (1..=state.card_count()).contains(&run) => {
                is_run_busy(state, run, horizon)
            }
            _ => is_board_busy(state, horizon),
        };
        Self {
            seq: state.seq(),
            counts: Counts::of(state),
            busy,
        }
    }
}

fn is_run_busy(state: &State, run: CardId, horizon: Time) -> bool {
    if state
        .family(run)
        .into_iter()
        .any(|card| goes_on(state, card))
    {
        return true;
    }
    let mut delayed = state.delayed().take(MOST_EXAMINED);
    delayed.any(|(due, card)| due <= horizon && state.top(card) == run)
}

/// Whether the card is running, or waits only for something that the engine will see to.
fn goes_on(state: &State, card: CardId) -> bool {
    if state.kept().contains(card) {
        return true;
    }
    let status = state.status(card);
    match status.reason.map(|reason| reason.code) {
        Some(Code::Running | Code::NoSlot | Code::Backoff) => true,
        Some(Code::Locked) => status.cause.is_some_and(|holder| has_keeper(state, holder)),
        Some(Code::Unclaimed) => is_run_by_engine(&status.executor),
        _ => false,
    }
}

/// Whether this card, or one under it, has a process on this machine.
fn has_keeper(state: &State, card: CardId) -> bool {
    let mut family = state.family(card).into_iter();
    family.any(|card| state.kept().contains(card))
}

fn is_board_busy(state: &State, horizon: Time) -> bool {
    !state.kept().is_empty()
        || state.remote_attempts().next().is_some()
        || has_ready_card(state)
        || state.awaits_rate()
        || awaits_reset(state, horizon)
        || has_card_coming_due(state, horizon)
        || awaits_outside_worker(state)
}

/// Whether the server, or a remote worker that is not lost, could start a card now.
fn has_ready_card(state: &State) -> bool {
    let workers = state.workers().filter(|worker| worker.lost.is_none());
    let mut takers = workers
        .map(|worker| worker.taker())
        .chain([Taker::server()]);
    takers.any(|taker| state.ready_executors(&taker).iter().any(is_run_by_engine))
}

/// Whether agents have cards to start, and a usage limit resets in time for them.
fn awaits_reset(state: &State, horizon: Time) -> bool {
    if state.wanted_agents().is_empty() {
        return false;
    }
    let mut resets = state.outages().values().filter_map(|outage| outage.until);
    resets.any(|reset| Time::now() < reset && reset <= horizon)
}

/// A retry is waited for however far off it is, and a card's own `at` only up to the horizon.
fn has_card_coming_due(state: &State, horizon: Time) -> bool {
    state.delayed().take(MOST_EXAMINED).any(|(due, card)| {
        let status = state.status(card);
        let is_waited_for = match status.reason.map(|reason| reason.code) {
            Some(Code::Backoff) => true,
            Some(Code::Delayed) => due <= horizon,
            _ => false,
        };
        is_waited_for && is_run_by_engine(&status.executor)
    })
}

/// Whether an outside worker is running a card that others wait for.
fn awaits_outside_worker(state: &State) -> bool {
    let running = state.in_state(CardState::Running).iter();
    running
        .take(MOST_EXAMINED)
        .any(|card| state.is_awaited(card))
}

fn is_run_by_engine(executor: &Executor) -> bool {
    !matches!(executor, Executor::Queue(_))
}
