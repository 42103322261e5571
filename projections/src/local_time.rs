//! Times as people read them, in this machine's zone.

use chrono::{DateTime, Local, Utc};
use relevo_core::Time;

/// Writes `time` in a format of `strftime`.
pub fn format_local(time: Time, format: &str) -> String {
    let local = DateTime::<Utc>::from(time).with_timezone(&Local);
    local.format(format).to_string()
}
