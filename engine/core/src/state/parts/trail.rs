//! A coarse index of the log by time and by actor.
//!
//! The log is cut into stretches of a fixed number of events. For each, the trail knows the period
//! that its events cover and the actors that they name, so an audit can skip most of them.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};
use roaring::RoaringBitmap;

use super::ids::IdSet;
use crate::model::{Actor, Header, Seq, Span, Time};

/// How many events make one stretch.
pub const STRETCH_EVENTS: Seq = 2048;

/// From the earliest time in a stretch to the latest. Those need not be the times of its first and
/// last events, because the clock can be set back.
#[derive(Encode, Decode)]
pub struct Period {
    start: Time,
    length: Span,
}

impl Period {
    fn end(&self) -> Time {
        self.start + self.length
    }

    fn widen_to(&mut self, time: Time) {
        let end = self.end().max(time);
        self.start = self.start.min(time);
        self.length = end.since(self.start);
    }

    /// Whether any of it is at or after `since`, and any of it before `until`.
    pub fn overlaps(&self, since: Option<Time>, until: Option<Time>) -> bool {
        since.is_none_or(|since| self.end() >= since)
            && until.is_none_or(|until| self.start < until)
    }
}

/// When an event happened, and who caused it.
#[derive(Encode, Decode)]
struct Origin {
    time: Time,
    actor: Actor,
}

/// The period and the actors of each stretch.
#[derive(Default, Encode, Decode)]
pub struct Trail {
    periods: Vec<Period>,
    /// The numbers of the stretches in which each actor appears.
    actors: BTreeMap<String, IdSet>,
    /// The origin of the last event.
    latest: Option<Origin>,
}

impl Trail {
    /// Call for every event.
    #[inline]
    pub fn apply(&mut self, event: Header) {
        let number = ((event.seq - 1) / STRETCH_EVENTS) as usize;
        if number == self.periods.len() {
            self.periods.push(Period {
                start: event.time,
                length: Span::default(),
            });
        } else if let Some(latest) = &self.latest
            && latest.time == event.time
            && latest.actor == *event.actor
        {
            // The events of a batch have the same origin, so nearly all of them end here.
            return;
        }
        self.periods[number].widen_to(event.time);
        let stretches = self.actors.entry(event.actor.to_string()).or_default();
        stretches.insert(number as u32);
        self.latest = Some(Origin {
            time: event.time,
            actor: event.actor.clone(),
        });
    }

    /// The period of each stretch, in the order of the log.
    pub fn periods(&self) -> &[Period] {
        &self.periods
    }

    /// The numbers of the stretches in which any accepted actor appears.
    pub fn stretches_of(&self, is_actor: impl Fn(&str) -> bool) -> RoaringBitmap {
        let mut numbers = RoaringBitmap::new();
        for (actor, stretches) in &self.actors {
            if is_actor(actor) {
                numbers |= &**stretches;
            }
        }
        numbers
    }
}
