//! Which logs and recorded files are past their retention. Events never are.
//!
//! A card expires once it and its run have ended, and its last event is older than the retention
//! for such an ending. Its attempts' logs can then go, and so can each recorded file that no other
//! card names. Ages are measured by the steady clock, since a removal cannot be undone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::ControlFlow;

use relevo_core::internal::{Attempt, Now, Source, State};
use relevo_core::{CardId, CardState, Change, Engine, Result, Span, Time};
use relevo_definitions::settings::Retention;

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
}

/// An event's mention of a recorded file.
struct Mention {
    /// `None` for an event of the whole board, which never expires.
    card: Option<CardId>,
    hash: blake3::Hash,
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
        let mut mentions = Vec::new();
        engine.log().scan(0, |event| {
            log_clock.note(event.time);
            note_mentions(&mut mentions, event.card, &event.change);
            ControlFlow::Continue(())
        })?;
        let ages = Ages {
            retention,
            wall,
            now: log_clock.read(wall).min(CLOCK.read(Now::read())),
            set_back_to: engine.look(State::clock_set_back_to)?,
        };

        let mut expired = HashSet::new();
        for cards in cards_with_content(engine, &mentions, &attempts)?.chunks(BATCH) {
            expired.extend(expired_among(engine, cards, &ages)?);
        }
        attempts.retain(|attempt| expired.contains(&attempt.card));
        mentions.retain(|mention| mention.card.is_none_or(|card| !expired.contains(&card)));
        let shortest_retention = retention.done.min(retention.failed);
        Ok(Self {
            attempts,
            needed: mentions.into_iter().map(|mention| mention.hash).collect(),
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

fn note_mentions(mentions: &mut Vec<Mention>, card: Option<CardId>, change: &Change) {
    let mut note = |hash: &str| {
        // Text that is no hash names no recorded file.
        if let Ok(hash) = hash.parse() {
            mentions.push(Mention { card, hash });
        }
    };
    match change {
        // It only identifies the files that a flow has seen, and would keep them for ever.
        Change::FlowNoticed { .. } => return,
        Change::Briefed { brief } => {
            note(&brief.prompt);
            note(&brief.profile);
        }
        Change::SkillLoaded { hash, .. } => note(hash),
        _ => {}
    }
    for file in change.files() {
        note(&file.hash);
    }
}

/// The cards that have a log or name a recorded file, in order.
fn cards_with_content(
    engine: &Engine,
    mentions: &[Mention],
    attempts: &[Attempt],
) -> Result<Vec<CardId>> {
    let mut cards: BTreeSet<_> = mentions.iter().filter_map(|mention| mention.card).collect();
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
