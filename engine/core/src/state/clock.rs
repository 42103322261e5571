//! What happens when the wall clock turns out to have been wrong.
//!
//! A clock that jumps ahead looks like a machine that slept, so it is believed. The mistake shows when the clock comes
//! back and reads earlier than the last event. The writer then records `clock_corrected`, and applying that times again
//! whatever was timed by a reading that is now in the future.
//!
//! The earlier reading may itself be the false one, as after a flat battery. So the time that the clock left is
//! remembered, and if the clock leaps back up to it, a second `clock_corrected` restores the delays and schedules.

use std::collections::BTreeSet;

use bincode::{Decode, Encode};

use super::State;
use crate::model::{Span, Time};

/// Clocks differ, and are adjusted, by this much all the time. Waiting it out does no harm.
pub const CLOCK_TOLERANCE: Span = Span::from_secs(5);
/// A clock that gains this much between two readings has leapt.
const LEAP: Span = Span::from_secs(60);

/// What the log knows of the wall clock.
#[derive(Default, Encode, Decode)]
pub struct Clock {
    /// The time of the last event.
    latest: Time,
    /// The times that it was set back from, and has not reached again.
    left: BTreeSet<Time>,
    /// The time that it was last set back to.
    set_back_to: Option<Time>,
}

impl Clock {
    /// Call for every event.
    #[inline]
    pub fn note(&mut self, time: Time) {
        self.latest = time;
        while self.left.first().is_some_and(|&left| left <= time) {
            self.left.pop_first();
        }
    }
}

impl State {
    /// The time of the last event, if the clock has been corrected since. `previous` is the reading before `now`.
    pub(crate) fn clock_corrected_from(&self, previous: Time, now: Time) -> Option<Time> {
        let clock = &self.root.clock;
        let is_set_back = clock.latest.since(now) > CLOCK_TOLERANCE;
        let previous = previous.max(clock.latest);
        let mut reached = clock.left.iter().take_while(|&&left| left <= now);
        let has_returned = reached.any(|left| left.since(previous) > LEAP);
        (is_set_back || has_returned).then_some(clock.latest)
    }

    /// The time that the clock was last set back to. It stands in for the time of an event that lies in the future.
    pub fn clock_set_back_to(&self) -> Option<Time> {
        self.root.clock.set_back_to
    }

    /// The same, if the clock may have shown `reading` before it was set back.
    pub(super) fn clock_set_back_from(&self, reading: Option<Time>) -> Option<Time> {
        let clock = &self.root.clock;
        if reading? <= *clock.left.last()? {
            clock.set_back_to
        } else {
            None
        }
    }

    pub(crate) fn correct_clock(&mut self, from: Time, now: Time) {
        if from > now {
            self.root.clock.left.insert(from);
            self.root.clock.set_back_to = Some(now);
            self.pull_back(from.since(now), now);
        } else {
            for mark in self.root.flows.values_mut() {
                mark.clock_returned(now);
            }
        }
        self.retime_delays(now, from > now);
    }

    fn pull_back(&mut self, jump: Span, now: Time) {
        let root = &mut self.root;
        let cap = |time: &mut Time| *time = now.min(*time);
        for mark in root.flows.values_mut() {
            mark.clock_set_back(now);
        }
        for outage in root.outages.values_mut() {
            cap(&mut outage.since);
            // This is too early for a reset that the service gave as a date, which costs only a probe.
            outage.until = outage.until.map(|reset| now.max(reset - jump));
        }
        for condition in root.conditions.values_mut() {
            cap(&mut condition.since);
            cap(&mut condition.told);
        }
        for delivery in root.outbox.values_mut() {
            cap(&mut delivery.time);
        }
        for lane in root.lanes.iter_mut() {
            cap(&mut lane.idle_since);
            cap(&mut lane.last_retried.1);
        }
        root.paused.values_mut().for_each(cap);
        root.ledger.pull_back(jump, now);
    }
}
