//! Moments and lengths of time, as whole milliseconds, and how they are written.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use bincode::{Decode, Encode};
use chrono::{DateTime, SecondsFormat, Utc};

use crate::error::{Error, Result};

/// A moment, to the millisecond. Its text is RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Time(i64);

/// A length of time, to the millisecond. Its text is like `1h 30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct Span(u64);

/// Keeps every sum of a time and a span inside the years that RFC 3339 can write.
const LONGEST: Span = Span::from_secs(1000 * 365 * 86_400);

impl Time {
    /// The system's wall clock.
    pub fn now() -> Self {
        match crate::simulated_clock::get() {
            Some(reading) => Self(reading.wall_ms),
            None => Utc::now().into(),
        }
    }

    /// From milliseconds since 1970.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// Milliseconds since 1970.
    pub const fn millis(self) -> i64 {
        self.0
    }

    /// How long after `earlier` this is; zero if it is not later.
    pub fn since(self, earlier: Time) -> Span {
        Span(self.0.saturating_sub(earlier.0).max(0) as u64)
    }
}

impl Span {
    /// From milliseconds.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    /// From seconds.
    pub const fn from_secs(secs: u64) -> Self {
        Self(secs.saturating_mul(1000))
    }

    /// In milliseconds.
    pub const fn millis(self) -> u64 {
        self.0
    }
}

impl std::ops::Add<Span> for Time {
    type Output = Time;
    fn add(self, span: Span) -> Time {
        Time(self.0.saturating_add(span.min(LONGEST).0 as i64))
    }
}

impl std::ops::Sub<Span> for Time {
    type Output = Time;
    fn sub(self, span: Span) -> Time {
        Time(self.0.saturating_sub(span.min(LONGEST).0 as i64))
    }
}

impl<Zone: chrono::TimeZone> From<DateTime<Zone>> for Time {
    fn from(time: DateTime<Zone>) -> Self {
        Self(time.timestamp_millis())
    }
}

impl From<Time> for DateTime<Utc> {
    fn from(time: Time) -> Self {
        DateTime::from_timestamp_millis(time.0).unwrap_or_default()
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Duration::from_millis(span.0)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&DateTime::<Utc>::from(*self).to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration((*self).into()).fmt(f)
    }
}

impl FromStr for Time {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self, Error> {
        let Ok(time) = DateTime::parse_from_rfc3339(text) else {
            let error = Error::invalid(format!("`{text}` is not a time"));
            return Err(error.with_hint("write it like 2027-01-03T08:00:00Z"));
        };
        Ok(time.into())
    }
}

impl FromStr for Span {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self, Error> {
        let plain = with_decimal_points(in_plain_units(text)?);
        match humantime::parse_duration(&plain) {
            Ok(duration) if duration <= LONGEST.into() => Ok(Self(duration.as_millis() as u64)),
            _ => Err(Error::invalid(format!("`{text}` is not a duration"))
                .with_hint("write a number and a unit, like 500ms, 90s, 15m, 2h or 7d")),
        }
    }
}

/// Turns `PT1H30M`, `1:30:00` and `1 hour and 30 minutes` into the numbers and units that humantime
/// reads. A text that has two readings is refused.
fn in_plain_units(text: &str) -> Result<String> {
    let lowered = text.trim().to_lowercase();
    if let Some(iso_8601) = lowered.strip_prefix("pt") {
        return Ok(iso_8601.to_owned());
    }
    let mut units = text.split(|c: char| !c.is_alphabetic());
    if units.any(|unit| unit == "M") {
        return Err(ambiguous(text, "minutes or months"));
    }
    let clock_parts: Vec<_> = lowered.split(':').collect();
    match clock_parts[..] {
        [first, _] if first.parse::<u32>().is_ok() => {
            Err(ambiguous(text, "hours and minutes, or minutes and seconds"))
        }
        [hours, minutes, seconds] => Ok(format!("{hours}h {minutes}m {seconds}s")),
        _ => Ok(lowered.replace(" and ", " ").replace(", ", " ")),
    }
}

/// Reads `1,5h` as `1.5h`. A comma before three digits may as well be for thousands, so it stays,
/// and the text is then refused.
fn with_decimal_points(text: String) -> String {
    let starts_with_three_digits =
        |rest: &str| rest.bytes().take_while(u8::is_ascii_digit).count() >= 3;
    if text.split(',').skip(1).any(starts_with_three_digits) {
        return text;
    }
    text.replace(',', ".")
}

fn ambiguous(text: &str, readings: &str) -> Error {
    Error::invalid(format!("`{text}` could be {readings}"))
        .with_hint("write the units out, like 5 minutes")
}
