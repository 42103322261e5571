//! Holding lanes to the limits on queues and labels.
//!
//! Each lane counts its running cards and knows its latest starts, whatever the limits are. So the
//! limits are no part of the log, and an edit of them counts at once.

use super::parts::lanes::{Lane, LaneKey};
use super::root::State;
use crate::model::{Executor, Span, Throttle, Throttled};

/// At a high rate, the starts of this much time may come together, so that a claim can be a batch.
const BURST: Span = Span::from_millis(100);

impl State {
    /// The limit that lets no card of this lane start now, if there is one.
    pub(super) fn throttle_on(&self, lane: &LaneKey) -> Option<&Throttle> {
        self.throttles.iter().find(|throttle| {
            covers(throttle, lane) && (self.is_full(throttle) || self.is_too_soon(throttle))
        })
    }

    /// Whether a card that the engine runs is ready, and waits only for time to pass under a rate.
    pub fn awaits_rate(&self) -> bool {
        let mut holding = self
            .throttles
            .iter()
            .filter(|throttle| self.is_too_soon(throttle));
        holding.any(|throttle| {
            self.lanes_under(throttle)
                .any(|lane| lane.has_ready() && !matches!(lane.key.executor, Executor::Queue(_)))
        })
    }

    fn lanes_under(&self, throttle: &Throttle) -> impl Iterator<Item = &Lane> {
        self.root
            .lanes
            .iter()
            .filter(|lane| covers(throttle, &lane.key))
    }

    fn is_full(&self, throttle: &Throttle) -> bool {
        let running = || {
            self.lanes_under(throttle)
                .map(|lane| lane.running)
                .sum::<u32>()
        };
        throttle.most_running.is_some_and(|most| running() >= most)
    }

    fn is_too_soon(&self, throttle: &Throttle) -> bool {
        let Some(interval) = throttle.interval else {
            return false;
        };
        let latest = self
            .lanes_under(throttle)
            .map(|lane| lane.last_started)
            .max()
            .unwrap_or_default();
        let together = self
            .lanes_under(throttle)
            .filter(|lane| lane.last_started == latest);
        let started: u64 = together.map(|lane| u64::from(lane.started_then)).sum();
        if latest == self.now.wall {
            return started >= (BURST.millis() / interval.millis()).max(1);
        }
        // A start that lies ahead was dated by a clock that has been set back since.
        latest < self.now.wall && self.now.wall.since(latest).millis() < started * interval.millis()
    }
}

fn covers(throttle: &Throttle, lane: &LaneKey) -> bool {
    match &throttle.over {
        Throttled::Queue(name) => matches!(&lane.executor, Executor::Queue(queue) if queue == name),
        Throttled::Label(name) => lane.limited_labels.contains(name),
    }
}
