//! The time by which things are removed. It believes a leap of the wall clock only once that has
//! lasted for a day.
//!
//! A clock that jumps ahead cannot be told from a machine that slept. But cleaning up a day late
//! costs nothing, and cleaning up by a false clock cannot be undone. [`SteadyClock`] sees a leap
//! while the process runs, and [`LogClock`] sees one from before it started.

use std::ops::Range;
use std::sync::Mutex;

use relevo_core::internal::Now;
use relevo_core::{Span, Time};

use crate::locking::lock;

/// How long a leap is doubted.
const PROBATION: Span = Span::from_secs(86_400);
/// Less than this is drift, or a nap.
const LEAP: Span = Span::from_secs(3600);
/// The log has no awake time, so there only a gap that few boards would have counts as a leap.
const LEAP_IN_THE_LOG: Span = Span::from_secs(365 * 86_400);

/// Compares the wall clock with awake time, across the readings that one process takes.
pub struct SteadyClock(Mutex<Readings>);

struct Readings {
    /// The last one that was believed.
    trusted: Option<Now>,
    /// The first one after a leap that is still in doubt.
    doubted: Option<Now>,
}

impl SteadyClock {
    /// A clock that believes its first reading.
    pub const fn new() -> Self {
        Self(Mutex::new(Readings {
            trusted: None,
            doubted: None,
        }))
    }

    /// The wall clock, less any leap that is still in doubt.
    pub fn read(&self, now: Now) -> Time {
        let mut readings = lock(&self.0);
        let steady = steady_since(readings.trusted.unwrap_or(now), now);
        if now.wall.since(steady) <= LEAP {
            readings.trust(now);
            return now.wall;
        }
        let leap = *readings.doubted.get_or_insert(now);
        if now.awake.saturating_sub(leap.awake) < PROBATION.millis() {
            return steady;
        }
        // That leap has lasted. One that came after it has yet to.
        readings.trust(leap);
        steady_since(leap, now).min(now.wall)
    }
}

impl Readings {
    fn trust(&mut self, reading: Now) {
        self.trusted = Some(reading);
        self.doubted = None;
    }
}

/// What the wall clock would show at `now` if it had run steadily since `earlier`.
fn steady_since(earlier: Now, now: Now) -> Time {
    earlier.wall + Span::from_millis(now.awake.saturating_sub(earlier.awake))
}

/// Finds a leap in the times of the log's events, which shows a process that it started under a
/// false clock.
#[derive(Default)]
pub struct LogClock {
    latest: Option<Time>,
    /// From before the last leap to after it.
    leap: Option<Range<Time>>,
}

impl LogClock {
    /// Call this for each event, in order.
    pub fn note(&mut self, time: Time) {
        if let Some(before) = self.latest
            && time.since(before) > LEAP_IN_THE_LOG
        {
            self.leap = Some(before..time);
        } else if let Some(leap) = &self.leap
            && leap.end.since(time) > PROBATION
        {
            // The clock has been set back, which undoes the leap.
            self.leap = None;
        }
        self.latest = Some(time);
    }

    /// `now`, less a leap that is still in doubt.
    pub fn read(mut self, now: Time) -> Time {
        self.note(now);
        match self.leap {
            Some(leap) if now.since(leap.end) < PROBATION => leap.start + now.since(leap.end),
            _ => now,
        }
    }
}

#[cfg(test)]
mod tests {
    use relevo_core::internal::Now;
    use relevo_core::{Span, Time};

    use super::{LogClock, PROBATION, SteadyClock};

    fn day(number: u64) -> Time {
        Time::default() + Span::from_secs(number * 86_400)
    }

    #[test]
    fn a_leap_is_believed_once_it_has_lasted_for_a_day() {
        let clock = SteadyClock::new();
        let read = |wall, awake: u64| {
            clock.read(Now {
                wall: day(wall),
                awake: awake * PROBATION.millis(),
            })
        };
        assert_eq!(
            [read(10, 0), read(90, 0), read(11, 1)],
            [day(10), day(10), day(11)]
        );
        assert_eq!(
            [read(90, 2), read(91, 3), read(92, 4)],
            [day(12), day(91), day(92)]
        );
    }

    #[test]
    fn a_gap_of_years_in_the_log_is_believed_after_a_day() {
        let read = |events: &[u64], now| {
            let mut clock = LogClock::default();
            for &event in events {
                clock.note(day(event));
            }
            clock.read(day(now))
        };
        assert_eq!(read(&[1], 100), day(100));
        assert_eq!(read(&[1], 1000), day(1));
        assert_eq!(read(&[1, 1000], 1000), day(1));
        assert_eq!(read(&[1, 1000], 1002), day(1002));
        assert_eq!(read(&[1, 1000, 2], 40), day(40));
    }
}
