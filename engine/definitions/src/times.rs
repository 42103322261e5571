//! Times as people type them.

use chrono::{
    DateTime, Datelike, Days, FixedOffset, Local, Months, NaiveDate, NaiveTime, Utc, Weekday,
};
use relevo_core::{Error, Result, Span, Time};

const HINT: &str = "write it like 2027-01-03T08:00:00Z, 2027-01-03 08:00, 08:00, yesterday, or 90m";

/// Which way `10m`, `08:00` and `monday` point.
#[derive(Clone, Copy, PartialEq)]
pub enum Toward {
    Past,
    Future,
}

/// A card's `at`, with what is needed to work it out again if the clock proves to have been wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Start {
    /// The moment that was meant.
    pub time: Time,
    /// What the clock showed, unless a date was written out.
    pub counted_from: Option<Time>,
    /// Whether it was given as a day or a time of day, rather than as a duration.
    pub keeps_hour: bool,
}

const COUNTED_FROM: &str = " counted from ";
const BY_DAYS: &str = " by days";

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
        // How the answer moves with the clock shows which kind of text it is.
        let step = Span::from_millis(5 * 7 * 86_400_000 + 1);
        let later = time_from(now + step, text, Toward::Future).ok();
        let is_date = later == Some(time);
        Ok(Self {
            time,
            counted_from: (!is_date).then_some(now),
            keeps_hour: !is_date && later != Some(time + step),
        })
    }
}

/// A text that means the same at any later time and in any zone, so that a command can hand it to a server.
impl std::fmt::Display for Start {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.counted_from {
            Some(from) if self.keeps_hour => {
                write!(f, "{}{COUNTED_FROM}{from}{BY_DAYS}", self.time)
            }
            Some(from) => write!(f, "{}{COUNTED_FROM}{from}", self.time),
            None => write!(f, "{}", self.time),
        }
    }
}

/// A day, a time of day or both, in the local zone unless it names one; or a duration from now.
pub fn parse_time(text: &str, toward: Toward) -> Result<Time> {
    time_from(Time::now(), text, toward)
}

fn time_from(now: Time, text: &str, toward: Toward) -> Result<Time> {
    let text = text.trim();
    let lowered = text.to_lowercase();
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    let span = |text: &str| {
        Some(text)
            .filter(|text| !text.contains(':'))
            .and_then(|text| text.parse::<Span>().ok())
    };
    let relative = match (
        lowered.strip_suffix(" ago").and_then(span),
        span(text.trim_start_matches('+').trim_start_matches("in ")),
    ) {
        (Some(span), _) => Some(now - span),
        (_, Some(span)) => Some(if toward == Toward::Future {
            now + span
        } else {
            now - span
        }),
        _ => (lowered == "now").then_some(now),
    };
    if let Some(time) = relative {
        return Ok(time);
    }
    let (rest, zone) = split_zone(&lowered);
    let (day, time) = split_time_of_day(rest);
    let here = DateTime::<Utc>::from(now)
        .with_timezone(&zone.unwrap_or(*Local::now().offset()))
        .naive_local();
    let date = match (day, time) {
        ("", Some(time)) if toward == Toward::Future && time < here.time() => {
            here.date().succ_opt()
        }
        ("", Some(time)) if toward == Toward::Past && time > here.time() => here.date().pred_opt(),
        ("", Some(_)) => Some(here.date()),
        _ => named_day(day, here.date(), toward)
            .map_or_else(|| written_date(day), |date| Ok(Some(date)))?,
    };
    let naive = date
        .ok_or_else(|| Error::invalid(format!("`{text}` is not a time")).with_hint(HINT))?
        .and_time(time.unwrap_or(NaiveTime::MIN));
    let time = match zone {
        Some(zone) => naive.and_local_timezone(zone).earliest().map(Time::from),
        None => naive.and_local_timezone(Local).earliest().map(Time::from),
    };
    time.ok_or_else(|| Error::invalid(format!("`{text}` does not exist here: the clocks skip it")))
}

fn split_zone(text: &str) -> (&str, Option<FixedOffset>) {
    let named = ["utc", "gmt", "z"]
        .iter()
        .find_map(|name| Some((text.strip_suffix(name)?, FixedOffset::east_opt(0)?)));
    let numbered = || {
        text.rfind(['+', '-'])
            .filter(|&at| text[..at].contains(':'))
            .and_then(|at| Some((&text[..at], text[at..].parse().ok()?)))
    };
    named
        .or_else(numbered)
        .map_or((text, None), |(rest, zone)| (rest.trim(), Some(zone)))
}

fn split_time_of_day(text: &str) -> (&str, Option<NaiveTime>) {
    let parse = |time: &str| {
        let time = time.replace(' ', "");
        let whole_hour = time
            .strip_suffix('m')
            .filter(|_| !time.contains(':'))
            .and_then(|rest| rest.split_at_checked(rest.len().checked_sub(1)?));
        let time = whole_hour.map_or(time.clone(), |(hour, half)| format!("{hour}:00{half}m"));
        ["%H:%M:%S%.f", "%H:%M", "%I:%M%p", "%I:%M:%S%p"]
            .iter()
            .find_map(|format| NaiveTime::parse_from_str(&time, format).ok())
    };
    let starts = text.match_indices([' ', 't']).map(|(at, _)| (at, at + 1));
    let found = starts.rev().chain([(0, 0)]).find_map(|(end, start)| {
        Some((
            text[..end].trim_end_matches([' ', ',']),
            parse(&text[start..])?,
        ))
    });
    found.map_or((text, None), |(day, time)| {
        (day.trim_end_matches(" at"), Some(time))
    })
}

/// A week or a month stands for its first day.
fn named_day(day: &str, today: NaiveDate, toward: Toward) -> Option<NaiveDate> {
    let (monday, first) = (today.week(Weekday::Mon).first_day(), today.with_day(1)?);
    Some(match (day, day.parse::<Weekday>()) {
        ("today", _) => today,
        ("yesterday", _) => today.pred_opt()?,
        ("tomorrow", _) => today.succ_opt()?,
        ("this week", _) => monday,
        ("last week", _) => monday - Days::new(7),
        ("this month", _) => first,
        ("last month", _) => first - Months::new(1),
        (_, Ok(weekday)) if toward == Toward::Past => {
            today - Days::new(today.weekday().days_since(weekday).into())
        }
        (_, Ok(weekday)) => {
            today + Days::new(u64::from(weekday.days_since(today.succ_opt()?.weekday())) + 1)
        }
        _ => return None,
    })
}

fn written_date(day: &str) -> Result<Option<NaiveDate>> {
    let dashed = day
        .split([' ', ',', '/', '.', '-'])
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    let read = |text: &str, format| {
        NaiveDate::parse_from_str(text, format)
            .ok()
            .filter(|date| (1000..=9999).contains(&date.year()))
    };
    let formats = ["%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%B-%Y", "%B-%d-%Y"]
        .into_iter()
        .chain((dashed.len() == 8).then_some("%Y%m%d"));
    let mut dates = formats
        .filter_map(|format| read(&dashed, format))
        .chain(read(&format!("{dashed}-01"), "%Y-%m-%d"));
    let date = dates.next();
    if dates.any(|other| Some(other) != date) {
        return Err(Error::invalid(format!(
            "in `{day}`, the day and the month could be either way round"
        ))
        .with_hint(HINT));
    }
    Ok(date)
}
