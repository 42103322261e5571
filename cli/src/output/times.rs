//! Times and spans, as people read them.

use chrono::{DateTime, Local, Utc};
use relevo_core::Time;

/// The length of each unit in milliseconds, with its letter. The longest comes first.
const UNITS: [(u64, &str); 4] = [
    (86_400_000, "d"),
    (3_600_000, "h"),
    (60_000, "m"),
    (1000, "s"),
];

/// In this machine's zone, to the second.
pub fn local_time(time: Time) -> String {
    let local = DateTime::<Utc>::from(time).with_timezone(&Local);
    local.format("%Y-%m-%d %H:%M:%S").to_string()
}

/// In the largest unit that fits, like `1.5h` or `20ms`.
pub fn brief_span(millis: u64) -> String {
    for (length, letter) in UNITS {
        if millis >= length {
            return format!("{:.1}{letter}", millis as f64 / length as f64);
        }
    }
    format!("{millis}ms")
}
