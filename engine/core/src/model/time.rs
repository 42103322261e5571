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
        crate::system::SIMULATED
            .get()
            .map_or_else(|| Utc::now().into(), |now| now.wall)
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
        DateTime::parse_from_rfc3339(text)
            .map(Self::from)
            .map_err(|_| {
                Error::invalid(format!("`{text}` is not a time"))
                    .with_hint("write it like 2027-01-03T08:00:00Z")
            })
    }
}

impl FromStr for Span {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self, Error> {
        let ambiguous = |between: &str| {
            Error::invalid(format!("`{text}` could be {between}"))
                .with_hint("write the units out, like 5 minutes")
        };
        let (trimmed, lowered) = (text.trim(), text.trim().to_lowercase());
        let plain = match (
            lowered.strip_prefix("pt"),
            &lowered.split(':').collect::<Vec<_>>()[..],
        ) {
            (Some(iso), _) => iso.to_owned(),
            _ if trimmed
                .split(|c: char| !c.is_alphabetic())
                .any(|unit| unit == "M") =>
            {
                return Err(ambiguous("minutes or months"));
            }
            (_, [first, _]) if first.parse::<u32>().is_ok() => {
                return Err(ambiguous("hours and minutes, or minutes and seconds"));
            }
            (_, [hours, minutes, seconds]) => format!("{hours}h {minutes}m {seconds}s"),
            _ => lowered.replace(" and ", " ").replace(", ", " "),
        };
        // Before three digits, a comma may as well be for thousands.
        let is_decimal = plain
            .split(',')
            .skip(1)
            .all(|rest| rest.bytes().take_while(u8::is_ascii_digit).count() < 3);
        match humantime::parse_duration(&if is_decimal {
            plain.replace(',', ".")
        } else {
            plain
        }) {
            Ok(duration) if duration <= LONGEST.into() => Ok(Self(duration.as_millis() as u64)),
            _ => Err(Error::invalid(format!("`{text}` is not a duration"))
                .with_hint("write a number and a unit, like 500ms, 90s, 15m, 2h or 7d")),
        }
    }
}

/// JSON for a type that is written as its text.
macro_rules! json_as_text {
    ($($type:ty: $example:literal),*) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        #[cfg(feature = "schema")]
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "examples": [$example] })
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}
json_as_text!(Time: "2027-01-03T08:00:00.000Z", Span: "90s", super::Token: "7.1.77.0f");
