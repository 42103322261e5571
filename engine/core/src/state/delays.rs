//! Cards that wait for a time: their `at`, or the backoff after a failure.
//!
//! Whether a delay holds follows from the events and the clock's present reading alone. One that has run out is kept
//! until its card starts or ends, and holds again if the clock goes back, so a rebuilt state equals the live one.

use std::collections::BTreeSet;

use bincode::{Decode, Encode};

use super::{CLOCK_TOLERANCE, State};
use crate::model::{CardId, CardSpec, Span, Time};
use crate::system::Now;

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

/// Every card that has a delay, by when that is due.
#[derive(Default, Encode, Decode)]
pub struct Timers {
    holding: BTreeSet<(Time, CardId)>,
    lapsed: BTreeSet<(Time, CardId)>,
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

    /// Counted again from `start`, if the reading that it was counted from is later than `now`.
    fn retimed(self, start: Time, now: Time) -> Self {
        let is_false = |from: &Time| from.since(now) > CLOCK_TOLERANCE;
        let Some(from) = self.counted_from.filter(is_false) else {
            return Self {
                due: self.first_due,
                ..self
            };
        };
        let mut shift = from.since(start).millis();
        if self.keeps_hour {
            // To the nearest day, but never into the past.
            let days_left = self.first_due.since(start).millis() / DAY_MS;
            shift = ((shift + DAY_MS / 2) / DAY_MS).min(days_left) * DAY_MS;
        }
        Self {
            due: self.first_due - Span::from_millis(shift),
            ..self
        }
    }

    /// The one that ends later.
    pub fn later(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).max_by_key(|delay| delay.due)
    }
}

impl State {
    /// Moves the clocks. It frees the cards whose delay is over, and holds those whose delay is ahead again.
    pub(crate) fn advance(&mut self, now: Now) {
        self.now = now;
        while let Some(&(due, id)) = self.root.timers.holding.first()
            && due <= now.wall
        {
            self.rearm(id, self.cards[id].extra().delay);
        }
        while let Some(&(due, id)) = self.root.timers.lapsed.last()
            && due > now.wall
        {
            self.rearm(id, self.cards[id].extra().delay);
        }
    }

    /// Cards that wait for a time, soonest first.
    pub fn delayed(&self) -> impl Iterator<Item = (Time, CardId)> {
        self.root.timers.holding.iter().copied()
    }

    /// The card's delay, unless that is over.
    pub(crate) fn holding_delay(&self, id: CardId) -> Option<Delay> {
        self.cards[id]
            .extra()
            .delay
            .filter(|delay| delay.due > self.now.wall)
    }

    /// The delay that these fields ask for. They may have been written before the clock was set back.
    pub(crate) fn delay_of(&self, fields: &CardSpec) -> Option<Delay> {
        let due = fields.at?;
        let delay = Delay {
            due,
            first_due: due,
            counted_from: fields.at_counted_from,
            keeps_hour: fields.at_keeps_hour,
        };
        let now = self.now.wall;
        Some(
            delay.retimed(
                self.clock_set_back_from(fields.at_counted_from)
                    .unwrap_or(now),
                now,
            ),
        )
    }

    pub(crate) fn delay(&mut self, id: CardId, delay: Option<Delay>) {
        let old = self.cards[id].extra().delay;
        if old.is_none() && delay.is_none() {
            return;
        }
        let timers = &mut self.root.timers;
        if let Some(old) = old {
            timers.holding.remove(&(old.due, id));
            timers.lapsed.remove(&(old.due, id));
        }
        match delay {
            Some(Delay { due, .. }) if due > self.now.wall => timers.holding.insert((due, id)),
            Some(Delay { due, .. }) => timers.lapsed.insert((due, id)),
            None => false,
        };
        self.cards[id].extra_mut().delay = delay;
    }

    /// After a correction of the clock. No delay is made longer by a clock that was set back.
    pub(super) fn retime_delays(&mut self, now: Time, is_set_back: bool) {
        let timers = &self.root.timers;
        let cards: Vec<_> = timers
            .holding
            .iter()
            .chain(&timers.lapsed)
            .map(|&(_, id)| id)
            .collect();
        for id in cards {
            let Some(old) = self.cards[id].extra().delay else {
                continue;
            };
            let new = old.retimed(now, now);
            let applies = if is_set_back {
                new.due < old.due
            } else {
                new.due == old.first_due
            };
            if applies {
                self.rearm(id, Some(new));
            }
        }
    }

    fn rearm(&mut self, id: CardId, delay: Option<Delay>) {
        self.delay(id, delay);
        self.refresh(id);
    }
}
