//! Delays, and the list of the cards that have one.
//!
//! A [`Delay`] remembers the reading of the clock that it was counted from. If that reading proves
//! false, the delay can be counted again, and if it then proves true after all, restored.

use std::collections::BTreeSet;

use bincode::{Decode, Encode};

use super::clock::CLOCK_TOLERANCE;
use crate::model::{CardId, CardSpec, Span, Time};

const DAY_MS: u64 = 86_400_000;

/// A time before which a card does not start.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Delay {
    /// When it ends, after any correction of the clock.
    pub due: Time,
    /// When it ends by the clock that set it.
    first_due: Time,
    /// What that clock showed. A date that someone wrote out has none, and is never moved.
    counted_from: Option<Time>,
    /// It names a time of day, so it moves by whole days.
    keeps_hour: bool,
}

impl Delay {
    /// The wait of a card that failed at `now`.
    pub fn backoff(now: Time, due: Time) -> Self {
        Self {
            due,
            first_due: due,
            counted_from: Some(now),
            keeps_hour: false,
        }
    }

    /// The wait for a card's `at`, if it has one.
    pub fn asked_by(fields: &CardSpec) -> Option<Self> {
        let due = fields.at?;
        Some(Self {
            due,
            first_due: due,
            counted_from: fields.at_counted_from,
            keeps_hour: fields.at_keeps_hour,
        })
    }

    /// The one that ends later.
    pub fn later(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).max_by_key(|delay| delay.due)
    }

    /// Whether it ends when the clock that set it said.
    pub fn is_as_first_set(&self) -> bool {
        self.due == self.first_due
    }

    /// The delay counted again from `start`, if the reading that it was counted from is later than
    /// `now`. Otherwise it is the delay as it was first set.
    pub fn retimed(self, start: Time, now: Time) -> Self {
        let due = match self.counted_from {
            Some(reading) if reading.since(now) > CLOCK_TOLERANCE => {
                self.first_due - self.shift(reading, start)
            }
            _ => self.first_due,
        };
        Self { due, ..self }
    }

    /// How much earlier it ends when it is counted from `start` in place of a false reading.
    fn shift(&self, false_reading: Time, start: Time) -> Span {
        let error = false_reading.since(start);
        if !self.keeps_hour {
            return error;
        }
        let nearest_days = (error.millis() + DAY_MS / 2) / DAY_MS;
        // More days than are left would move it into the past.
        let days_left = self.first_due.since(start).millis() / DAY_MS;
        Span::from_millis(nearest_days.min(days_left) * DAY_MS)
    }
}

/// The time comes first, so that timers sort by it.
#[derive(PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
struct Timer {
    due: Time,
    card: CardId,
}

/// Every card that has a delay, by when that is due.
#[derive(Default, Encode, Decode)]
pub struct Timers {
    /// The delays that were still ahead at the last reading of the clock.
    holding: BTreeSet<Timer>,
    /// The delays that were over.
    lapsed: BTreeSet<Timer>,
}

impl Timers {
    pub fn insert(&mut self, card: CardId, due: Time, now: Time) {
        let timer = Timer { due, card };
        if due > now {
            self.holding.insert(timer);
        } else {
            self.lapsed.insert(timer);
        }
    }

    pub fn remove(&mut self, card: CardId, due: Time) {
        let timer = Timer { due, card };
        self.holding.remove(&timer);
        self.lapsed.remove(&timer);
    }

    /// A card whose delay is listed as holding, but is over at `now`.
    #[inline]
    pub fn next_to_lapse(&self, now: Time) -> Option<CardId> {
        let soonest = self.holding.first()?;
        (soonest.due <= now).then_some(soonest.card)
    }

    /// A card whose delay is listed as over, but is ahead at `now` because the clock went back.
    #[inline]
    pub fn next_to_hold_again(&self, now: Time) -> Option<CardId> {
        let latest = self.lapsed.last()?;
        (latest.due > now).then_some(latest.card)
    }

    /// The delays that are still ahead, soonest first.
    pub fn holding(&self) -> impl Iterator<Item = (Time, CardId)> {
        self.holding.iter().map(|timer| (timer.due, timer.card))
    }

    /// Every card that has a delay, over or not.
    pub fn cards(&self) -> impl Iterator<Item = CardId> {
        let timers = self.holding.iter().chain(&self.lapsed);
        timers.map(|timer| timer.card)
    }
}
