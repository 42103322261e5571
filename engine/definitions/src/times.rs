//! Times as people type them.

use chrono::{DateTime, Datelike, Days, Local, Months, NaiveDateTime, NaiveTime, Utc, Weekday};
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
    if let Some(span) = text.strip_suffix(" ago").and_then(|span| span.parse::<Span>().ok()) {
        return Ok(now - span);
    }
    if text.eq_ignore_ascii_case("now") {
        return Ok(now);
    }
    if let Ok(span) = text.trim_start_matches('+').parse::<Span>() {
        return Ok(if toward == Toward::Future { now + span } else { now - span });
    }
    let spaced = text.replacen('T', " ", 1);
    let dated = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"]
        .iter()
        .find_map(|format| NaiveDateTime::parse_from_str(&spaced, format).ok());
    let naive = dated
        .or_else(|| named_day(&text.to_lowercase(), toward))
        .or_else(|| nearest_time_of_day(text.parse().ok()?, now, toward));
    let hint = "write it like 2027-01-03T08:00:00Z, 2027-01-03 08:00, 08:00, yesterday, or 90m";
    let local = naive
        .ok_or_else(|| Error::invalid(format!("`{text}` is not a time")).with_hint(hint))?
        .and_local_timezone(Local);
    local
        .earliest()
        .map(Time::from)
        .ok_or_else(|| Error::invalid(format!("`{text}` does not exist here: the clocks skip it")))
}

/// A day, with or without a time of day after it. A week or a month stands for its first day.
fn named_day(text: &str, toward: Toward) -> Option<NaiveDateTime> {
    let timed = text.rsplit_once(' ').and_then(|(day, time)| Some((day.trim(), time.parse().ok()?)));
    let ((day, time), today) = (timed.unwrap_or((text, NaiveTime::MIN)), Local::now().date_naive());
    let (monday, first) = (today.week(Weekday::Mon).first_day(), today.with_day(1)?);
    let date = match (day, day.parse::<Weekday>()) {
        ("today", _) => today,
        ("yesterday", _) => today.pred_opt()?,
        ("tomorrow", _) => today.succ_opt()?,
        ("this week", _) => monday,
        ("last week", _) => monday - Days::new(7),
        ("this month", _) => first,
        ("last month", _) => first - Months::new(1),
        (_, Ok(weekday)) if toward == Toward::Past => today - Days::new(today.weekday().days_since(weekday).into()),
        (_, Ok(weekday)) => today + Days::new(weekday.days_since(today.succ_opt()?.weekday()) as u64 + 1),
        // The year comes first, or day and month could be either way round.
        _ if !day.get(..4)?.bytes().all(|byte| byte.is_ascii_digit()) => return None,
        _ => day.replace('/', "-").parse().or_else(|_| format!("{day}-01").parse()).ok()?,
    };
    Some(date.and_time(time))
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
