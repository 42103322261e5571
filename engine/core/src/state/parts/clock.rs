//! What the log knows of the wall clock, which is enough to tell when it has been corrected.

use std::collections::BTreeSet;

use bincode::{Decode, Encode};

use crate::model::{Span, Time};

/// Clocks differ, and are adjusted, by this much all the time. Waiting it out does no harm.
pub const CLOCK_TOLERANCE: Span = Span::from_secs(5);
/// A clock that gains this much between two readings has leapt.
const LEAP: Span = Span::from_secs(60);

/// The way in which a clock was corrected.
#[derive(Clone, Copy)]
pub enum Correction {
    /// It now reads earlier than the last event.
    SetBack,
    /// It has leapt up to a time that it was once set back from.
    Returned,
}

/// The readings of the wall clock that still matter.
#[derive(Default, Encode, Decode)]
pub struct Clock {
    /// The time of the last event.
    latest: Time,
    /// The times that it was set back from, and has not reached again.
    left: BTreeSet<Time>,
    /// The time that it was last set back to.
    pub set_back_to: Option<Time>,
}

impl Clock {
    /// Call with the time of every event.
    #[inline]
    pub fn note(&mut self, time: Time) {
        self.latest = time;
        while self.left.first().is_some_and(|&left| left <= time) {
            self.left.pop_first();
        }
    }

    pub fn note_set_back(&mut self, from: Time, to: Time) {
        self.left.insert(from);
        self.set_back_to = Some(to);
    }

    /// The time of the last event, if `now` shows a [`Correction`] since that event. `previous` is
    /// the reading before `now`.
    pub fn corrected_from(&self, previous: Time, now: Time) -> Option<Time> {
        let is_set_back = self.latest.since(now) > CLOCK_TOLERANCE;
        let previous = previous.max(self.latest);
        let mut reached = self.left.iter().take_while(|&&left| left <= now);
        let has_returned = reached.any(|left| left.since(previous) > LEAP);
        (is_set_back || has_returned).then_some(self.latest)
    }

    /// The time that the clock was last set back to, if it may have shown `reading` before that.
    pub fn set_back_after(&self, reading: Time) -> Option<Time> {
        let furthest = *self.left.last()?;
        if reading > furthest {
            return None;
        }
        self.set_back_to
    }
}
