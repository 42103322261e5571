//! The time by which things are destroyed. It believes a leap of the wall clock only once that has lasted for a day.
//!
//! A clock that jumps ahead cannot be told from a machine that slept. But cleaning up a day late costs nothing, and
//! cleaning up by a false clock cannot be undone.

use std::sync::{Mutex, PoisonError};

use relevo_core::internal::Now;
use relevo_core::{Span, Time};

/// How long a leap is doubted.
const PROBATION: Span = Span::from_secs(86_400);
/// Less than this is drift, or a nap.
const LEAP: Span = Span::from_secs(3600);
/// The log has no awake time, so there only a gap that few boards would have counts as a leap.
const LEAP_IN_THE_LOG: Span = Span::from_secs(365 * 86_400);

/// Compares the wall clock with awake time, across the readings that one process takes.
#[derive(Default)]
pub struct SteadyClock(Mutex<Option<Trust>>);

#[derive(Clone, Copy)]
struct Trust {
    /// The last reading that was believed.
    reading: Now,
    /// The first reading after a leap that is still in doubt.
    doubted: Option<Now>,
}

/// What the wall clock would show at `now` if it had run steadily since `earlier`.
fn expected(earlier: Now, now: Now) -> Time {
    earlier.wall + Span::from_millis(now.awake.saturating_sub(earlier.awake))
}

impl SteadyClock {
    /// The wall clock, less any leap that is still in doubt.
    pub fn read(&self, now: Now) -> Time {
        let mut trust = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(Trust { reading, doubted }) = *trust
            && now.wall.since(expected(reading, now)) > LEAP
        {
            let first = doubted.unwrap_or(now);
            if now.awake - first.awake < PROBATION.millis() {
                *trust = Some(Trust {
                    reading,
                    doubted: Some(first),
                });
                return expected(reading, now);
            }
            // That leap has lasted. One that came after it has yet to.
            *trust = Some(Trust {
                reading: first,
                doubted: None,
            });
            return expected(first, now).min(now.wall);
        }
        *trust = Some(Trust {
            reading: now,
            doubted: None,
        });
        now.wall
    }
}

/// Finds a leap in the times of the log's events, which shows a process that it started under a false clock.
#[derive(Default)]
pub struct LogClock {
    latest: Option<Time>,
    /// From before the last leap to after it.
    leap: Option<std::ops::Range<Time>>,
}

impl LogClock {
    /// Call for each event, in order.
    pub fn note(&mut self, time: Time) {
        match self.latest {
            Some(before) if time.since(before) > LEAP_IN_THE_LOG => self.leap = Some(before..time),
            _ => drop(self.leap.take_if(|leap| leap.end.since(time) > PROBATION)),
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
    use super::*;

    fn day(number: u64) -> Time {
        Time::default() + Span::from_secs(number * 86_400)
    }

    #[test]
    fn a_leap_is_believed_once_it_has_lasted_for_a_day() {
        let clock = SteadyClock::default();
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
            events.iter().for_each(|&event| clock.note(day(event)));
            clock.read(day(now))
        };
        assert_eq!(read(&[1], 100), day(100));
        assert_eq!(read(&[1], 1000), day(1));
        assert_eq!(read(&[1, 1000], 1000), day(1));
        assert_eq!(read(&[1, 1000], 1002), day(1002));
        assert_eq!(read(&[1, 1000, 2], 40), day(40));
    }
}
