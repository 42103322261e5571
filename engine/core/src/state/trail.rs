//! Which stretches of the log hold which times and actors, so that an audit reads only those that can match.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use bincode::{Decode, Encode};

use super::{IdSet, State};
use crate::model::{Actor, Header, Seq, Span, Time};

const STRETCH: Seq = 2048;

#[derive(Default, Encode, Decode)]
pub struct Trail {
    /// The earliest time of each stretch, and how long after it the latest is: the clock can be set back.
    times: Vec<(Time, Span)>,
    actors: BTreeMap<String, IdSet>,
    /// The last event's time and actor.
    latest: Option<(Time, Actor)>,
}

impl Trail {
    #[inline]
    pub fn apply(&mut self, event: Header) {
        let number = ((event.seq - 1) / STRETCH) as usize;
        let is_same = |(time, actor): &(Time, Actor)| *time == event.time && actor == event.actor;
        if number == self.times.len() {
            self.times.push((event.time, Span::default()));
        } else if self.latest.as_ref().is_some_and(is_same) {
            return;
        }
        let (first, length) = self.times[number];
        let (first, last) = (first.min(event.time), (first + length).max(event.time));
        self.times[number] = (first, last.since(first));
        self.actors
            .entry(event.actor.to_string())
            .or_default()
            .insert(number as u32);
        self.latest = Some((event.time, event.actor.clone()));
    }
}

impl State {
    /// The stretches that may hold an event of an accepted actor, from `since` on and before `until`, oldest first.
    pub fn stretches(
        &self,
        is_actor: Option<impl Fn(&str) -> bool>,
        since: Option<Time>,
        until: Option<Time>,
    ) -> Vec<RangeInclusive<Seq>> {
        let trail = &self.root.trail;
        let of_actors = is_actor.map(|is_actor| {
            let sets = trail.actors.iter().filter(|(actor, _)| is_actor(actor));
            sets.fold(roaring::RoaringBitmap::new(), |all, (_, own)| all | &**own)
        });
        let mut found: Vec<RangeInclusive<Seq>> = Vec::new();
        for (number, &(first, length)) in (0..).zip(&trail.times) {
            if since.is_none_or(|since| first + length >= since)
                && until.is_none_or(|until| first < until)
                && of_actors
                    .as_ref()
                    .is_none_or(|numbers| numbers.contains(number as u32))
            {
                let joined = found.pop_if(|last| *last.end() == number * STRETCH);
                let start = joined.map_or(number * STRETCH + 1, |last| *last.start());
                found.push(start..=self.seq().min((number + 1) * STRETCH));
            }
        }
        found
    }
}
