//! A card's `at`, together with how it was given.
//!
//! `2h` and `08:00` are worked out from the clock. If the clock later proves to have been wrong,
//! the engine works them out again, so it must know which kind of text it was.

use std::fmt;

use relevo_core::{Result, Span, Time};

use super::days::Toward;
use super::parse::time_from;

const COUNTED_FROM: &str = " counted from ";
const BY_DAYS: &str = " by days";
/// Long enough to change the month. The odd millisecond shows only in a duration.
const PROBE_STEP: Span = Span::from_millis(5 * 7 * 86_400_000 + 1);

/// When a card may start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Start {
    /// The moment that was meant.
    pub time: Time,
    /// What the clock showed, unless a date was written out.
    pub counted_from: Option<Time>,
    /// Whether it was given as a day or a time of day, rather than as a duration.
    pub keeps_hour: bool,
}

impl Start {
    /// Reads what a person typed, or what `Display` wrote.
    pub fn parse(text: &str) -> Result<Self> {
        if let Some((time, rest)) = text.split_once(COUNTED_FROM) {
            return Ok(Self {
                time: time.parse()?,
                counted_from: Some(rest.trim_end_matches(BY_DAYS).parse()?),
                keeps_hour: rest.ends_with(BY_DAYS),
            });
        }
        let now = Time::now();
        let time = time_from(now, text, Toward::Future)?;
        // How the answer moves with the clock shows which kind of text it is. This fails only for a
        // time of day that the clocks skip on the later day.
        let later = time_from(now + PROBE_STEP, text, Toward::Future).ok();
        let is_date = later == Some(time);
        let is_duration = later == Some(time + PROBE_STEP);
        Ok(Self {
            time,
            counted_from: if is_date { None } else { Some(now) },
            keeps_hour: !is_date && !is_duration,
        })
    }
}

/// The text means the same at any later time and in any zone, so a command can hand it to a server.
impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.time)?;
        if let Some(from) = self.counted_from {
            write!(f, "{COUNTED_FROM}{from}")?;
            if self.keeps_hour {
                f.write_str(BY_DAYS)?;
            }
        }
        Ok(())
    }
}
