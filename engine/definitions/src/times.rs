//! Times as people type them.

use chrono::{DateTime, Days, Local, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use relevo_core::{Error, Result, Span, Time};

/// Which way `10m` and `08:00` point.
#[derive(Clone, Copy, PartialEq)]
pub enum Toward {
    Past,
    Future,
}

/// A time with a zone; a date, a time of day or both, in the local zone; or a duration from now.
pub fn parse_time(text: &str, toward: Toward) -> Result<Time> {
    let (text, now) = (text.trim(), Time::now());
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    if let Ok(span) = text.trim_start_matches('+').parse::<Span>() {
        return Ok(if toward == Toward::Future { now + span } else { now - span });
    }
    let spaced = text.replacen('T', " ", 1);
    let dated = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"]
        .iter()
        .find_map(|format| NaiveDateTime::parse_from_str(&spaced, format).ok());
    let naive = dated
        .or_else(|| Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN)))
        .or_else(|| nearest_time_of_day(text.parse().ok()?, now, toward));
    let hint = "write it like 2027-01-03T08:00:00Z, 2027-01-03 08:00, 08:00, or 90m";
    let local = naive
        .ok_or_else(|| Error::invalid(format!("`{text}` is not a time")).with_hint(hint))?
        .and_local_timezone(Local);
    local
        .earliest()
        .map(Time::from)
        .ok_or_else(|| Error::invalid(format!("`{text}` does not exist here: the clocks skip it")))
}

fn nearest_time_of_day(time: NaiveTime, now: Time, toward: Toward) -> Option<NaiveDateTime> {
    let now = DateTime::<Utc>::from(now).with_timezone(&Local).naive_local();
    let today = now.date().and_time(time);
    match toward {
        Toward::Future if today < now => today.checked_add_days(Days::new(1)),
        Toward::Past if today > now => today.checked_sub_days(Days::new(1)),
        _ => Some(today),
    }
}
