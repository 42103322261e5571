//! Which logs and recorded files are past their retention. Events never are.
//!
//! A card expires once it and its run have ended, and its last event is older than the retention
//! for such an ending. Its attempts' logs can then go, and so can each recorded file that no other
//! card names. A card that is kept as a case for evals never expires. Ages are measured by the steady clock, since a removal cannot be undone.

use std::collections::{BTreeSet, HashMap, HashSet};

use relevo_core::internal::{Attempt, Now, Source, State};
use relevo_core::{CardId, CardState, Change, Engine, Result, Span, Time};
use relevo_definitions::settings::Retention;

use crate::mentions::{Part, scan_mentions};
use crate::steady_clock::{LogClock, SteadyClock};

/// It belongs to the process and not to a host. A server on a shared board opens a new host
/// whenever the lead changes, and must not forget a leap that it has seen.
static CLOCK: SteadyClock = SteadyClock::new();

/// File stamps lag the clock by up to a tick of the kernel.
const STAMP_LAG: Span = Span::from_millis(20);
/// This many cards are read at a time, which bounds the memory and how long the writer waits.
const BATCH: usize = 1000;

/// Call this regularly, so that a leap of the wall clock is known for one at the next cleaning up.
pub fn watch_clock() {
    CLOCK.read(Now::read());
}

/// What may be removed now.
pub struct Expiry {
    /// The attempts whose logs may go.
    pub attempts: Vec<Attempt>,
    /// The recorded files that must stay, because something within its retention names them.
    pub needed: HashSet<blake3::Hash>,
    /// A file that was stored after this stays too, because its event may be still to come.
    pub stored_before: Time,
    /// The record of a folder that no attempt has worked in since this may go.
    pub unused_since: Time,
}

/// What a recorded file is kept for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Card(CardId),
    /// An undo of that time, so that it can be undone in turn.
    Undo(Time),
    /// It never expires.
    Board,
}

/// Judges the age of a card's last event.
struct Ages {
    retention: Retention,
    wall: Time,
    /// The wall clock, less any leap that is in doubt.
    now: Time,
    /// The time that the clock was last set back to.
    set_back_to: Option<Time>,
}

impl Expiry {
    /// Reads the whole log. `attempts` are those that still have a log of their own.
    pub fn find(engine: &Engine, retention: Retention, mut attempts: Vec<Attempt>) -> Result<Self> {
        let wall = Time::now();
        // Before the log is read, so that an attempt which ends in between is seen by one of the
        // two.
        let first_running = start_of_oldest_attempt(engine, wall)?;
        let mut log_clock = LogClock::default();
        let mut holdings = HashSet::new();
        scan_mentions(engine.log(), 0, |event, found| {
            log_clock.note(event.time);
            let holder = match (event.card, &event.change) {
                (Some(card), _) => Holder::Card(card),
                (None, Change::Undone { .. }) => Holder::Undo(event.time),
                (None, _) => Holder::Board,
            };
            for mention in found {
                let holder = if mention.part == Part::List {
                    Holder::Board
                } else {
                    holder
                };
                holdings.insert((holder, mention.hash));
            }
        })?;
        let ages = Ages {
            retention,
            wall,
            now: log_clock.read(wall).min(CLOCK.read(Now::read())),
            set_back_to: engine.look(State::clock_set_back_to)?,
        };

        let mut expired = HashSet::new();
        for cards in cards_with_content(engine, &holdings, &attempts)?.chunks(BATCH) {
            expired.extend(expired_among(engine, cards, &ages)?);
        }
        attempts.retain(|attempt| expired.contains(&attempt.card));
        holdings.retain(|(holder, _)| match holder {
            Holder::Card(card) => !expired.contains(card),
            Holder::Undo(time) => !ages.is_older(*time, retention.failed),
            Holder::Board => true,
        });
        let shortest_retention = retention.done.min(retention.failed);
        Ok(Self {
            attempts,
            needed: holdings.into_iter().map(|(_, hash)| hash).collect(),
            unused_since: ages.now - retention.done.max(retention.failed),
            stored_before: first_running.min(ages.now - shortest_retention),
        })
    }
}

/// No running attempt can have stored a file before this. It is `now` if none is running.
fn start_of_oldest_attempt(engine: &Engine, now: Time) -> Result<Time> {
    let running: Vec<_> = engine.look(|state| {
        let running = &**state.kept() | &**state.in_state(CardState::Running);
        running.into_iter().collect()
    })?;
    let mut oldest = now;
    for cards in running.chunks(BATCH) {
        for card in engine.dossiers_of(cards.to_vec())? {
            let claimed = card.claim().map_or(now, |claim| claim.time);
            oldest = oldest.min(claimed - STAMP_LAG);
        }
    }
    Ok(oldest)
}

/// The cards that have a log or name a recorded file, in order.
fn cards_with_content(
    engine: &Engine,
    holdings: &HashSet<(Holder, blake3::Hash)>,
    attempts: &[Attempt],
) -> Result<Vec<CardId>> {
    let mut cards: BTreeSet<_> = BTreeSet::new();
    for (holder, _) in holdings {
        if let Holder::Card(card) = holder {
            cards.insert(*card);
        }
    }
    // A stray folder among the attempts may name a card that this board does not have.
    let on_board = 1..=engine.look(State::card_count)?;
    let with_log = attempts.iter().map(|attempt| attempt.card);
    cards.extend(with_log.filter(|card| on_board.contains(card)));
    Ok(cards.into_iter().collect())
}

fn expired_among(engine: &Engine, cards: &[CardId], ages: &Ages) -> Result<Vec<CardId>> {
    let cards = cards.to_vec();
    let run_endings = engine.look(move |state| endings_of_runs(state, &cards))?;
    let mut ended: Vec<_> = run_endings.keys().copied().collect();
    ended.sort_unstable();
    let mut expired = Vec::new();
    for card in engine.dossiers_of(ended)? {
        let id = card.status.id;
        let went_well = card.status.state == CardState::Done && run_endings[&id] == CardState::Done;
        let kept_for = if went_well {
            ages.retention.done
        } else {
            ages.retention.failed
        };
        if let Some(last) = card.history.last()
            && ages.is_older(last.time, kept_for)
            && card.kept_attempts().is_empty()
        {
            expired.push(id);
        }
    }
    Ok(expired)
}

/// For each card that is over, how its run ended. A step is of interest for as long as its run is,
/// so one whose run goes on is left out.
fn endings_of_runs(state: &State, cards: &[CardId]) -> HashMap<CardId, CardState> {
    let is_over = |card| state.state_of(card).has_ended() && !state.kept().contains(card);
    let mut endings = HashMap::new();
    for &card in cards {
        let run = state.top(card);
        if is_over(card) && is_over(run) {
            endings.insert(card, state.state_of(run));
        }
    }
    endings
}

impl Ages {
    fn is_older(&self, time: Time, age: Span) -> bool {
        // What is dated in the future happened, at the latest, when the clock was set back.
        let time = match self.set_back_to {
            Some(set_back_to) if time > self.wall => set_back_to,
            _ => time,
        };
        time + age <= self.now
    }
}
