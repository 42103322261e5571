//! Narrows an audit down to the parts of the log that can match it.

use std::ops::RangeInclusive;

use super::parts::trail::STRETCH_EVENTS;
use super::root::State;
use crate::model::{Seq, Time};

impl State {
    /// The ranges of the log that may hold an event from `since` on and before `until`, oldest first.
    pub fn stretches_between(
        &self,
        since: Option<Time>,
        until: Option<Time>,
    ) -> Vec<RangeInclusive<Seq>> {
        self.stretches(None::<fn(&str) -> bool>, since, until)
    }

    /// The ranges of the log that may hold an event of an accepted actor, from `since` on and
    /// before `until`, oldest first. Stretches that touch are joined into one range.
    pub fn stretches(
        &self,
        is_actor: Option<impl Fn(&str) -> bool>,
        since: Option<Time>,
        until: Option<Time>,
    ) -> Vec<RangeInclusive<Seq>> {
        let trail = &self.root.trail;
        let with_actors = is_actor.map(|is_actor| trail.stretches_of(is_actor));
        let mut ranges: Vec<RangeInclusive<Seq>> = Vec::new();
        for (number, period) in (0..).zip(trail.periods()) {
            let has_actor = with_actors
                .as_ref()
                .is_none_or(|numbers| numbers.contains(number));
            if !has_actor || !period.overlaps(since, until) {
                continue;
            }
            let events_before = Seq::from(number) * STRETCH_EVENTS;
            let end = self.seq().min(events_before + STRETCH_EVENTS);
            match ranges.last_mut() {
                Some(last) if *last.end() == events_before => *last = *last.start()..=end,
                _ => ranges.push(events_before + 1..=end),
            }
        }
        ranges
    }
}
