//! What happens when the wall clock turns out to have been wrong.
//!
//! A clock that jumps ahead looks like a machine that slept, so it is believed. The mistake shows
//! when the clock comes back and reads earlier than the last event. The writer then records
//! `clock_corrected`. Applying that event moves back whatever was timed by a reading that is now in
//! the future.
//!
//! The earlier reading may itself be the false one, as after a flat battery. So the time that the
//! clock left is remembered. If the clock leaps back up to it, a second `clock_corrected` restores
//! the delays and schedules.

use super::parts::clock::Correction;
use super::root::State;
use crate::model::{Span, Time};

impl State {
    /// The time of the last event, if the clock has been corrected since that event. `previous` is
    /// the reading before `now`.
    pub(crate) fn clock_corrected_from(&self, previous: Time, now: Time) -> Option<Time> {
        self.root.clock.corrected_from(previous, now)
    }

    /// The time that the clock was last set back to. It stands in for the time of an event that
    /// lies in the future.
    pub fn clock_set_back_to(&self) -> Option<Time> {
        self.root.clock.set_back_to
    }

    /// Applies `clock_corrected`: the clock went from `from` to `now`.
    pub(crate) fn correct_clock(&mut self, from: Time, now: Time) {
        if from > now {
            self.root.clock.note_set_back(from, now);
            self.pull_back(from.since(now), now);
            self.retime_delays(now, Correction::SetBack);
        } else {
            for mark in self.root.flows.values_mut() {
                mark.clock_returned(now);
            }
            self.retime_delays(now, Correction::Returned);
        }
    }

    /// Brings the times that a clock wrote while it was `jump` ahead out of the future.
    fn pull_back(&mut self, jump: Span, now: Time) {
        let root = &mut self.root;
        let cap = |time: &mut Time| *time = now.min(*time);
        for mark in root.flows.values_mut() {
            mark.clock_set_back(now);
        }
        root.harness_uses.times().for_each(cap);
        for outage in root.outages.values_mut() {
            cap(&mut outage.since);
            // If the service gave its reset as a date, this makes it too early. That only costs a
            // probe.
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
            cap(&mut lane.last_retried_at);
        }
        for since in root.paused.values_mut() {
            cap(since);
        }
        root.ledger.pull_back(jump, now);
    }
}
