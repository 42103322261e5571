//! Cron by Debian's rules. A job with a fixed time runs once on a day when the clocks change, at the end of a gap or in
//! the first of two passes; one whose minute or hour starts with `*` simply follows the clock.

use chrono::{DateTime, Datelike, Days, LocalResult, NaiveDate, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use relevo_core::{Error, Result, Time};

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "sunday monday tuesday wednesday thursday friday saturday";
/// The 29th of February falls on each weekday within this many days.
const HORIZON_DAYS: usize = 41 * 366;

#[derive(Clone, Debug)]
pub struct Cron {
    pub text: String,
    /// A bit for each minute, hour, day of the month, month and weekday.
    sets: [u64; 5],
    starred: [bool; 5],
}

impl Cron {
    pub fn parse(text: &str) -> Result<Self> {
        let lowered = text.trim().to_lowercase();
        let spelled_out = match &*lowered {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            other => other,
        };
        let wrong = |cause: String| {
            Error::invalid(format!("`{text}` is not a schedule: {cause}"))
                .with_hint("it is minute, hour, day, month and weekday, like \"0 8 * * SUN\"")
        };
        let parts: [&str; 5] = spelled_out
            .split_whitespace()
            .collect::<Vec<_>>()
            .try_into()
            .map_err(|_| wrong("it needs five parts".into()))?;
        let mut sets = [0; 5];
        for (at, (least, most, names)) in [
            (0, 59, ""),
            (0, 23, ""),
            (1, 31, ""),
            (1, 12, MONTHS),
            (0, 7, WEEKDAYS),
        ]
        .into_iter()
        .enumerate()
        {
            let set = parts[at].split(',').try_fold(0, |set, item| {
                Some(set | parse_item(item, least, most, names)?)
            });
            sets[at] = set
                .ok_or_else(|| wrong(format!("`{}` does not fit {least} to {most}", parts[at])))?;
        }
        sets[4] |= sets[4] >> 7;
        let cron = Self {
            text: text.to_owned(),
            sets,
            starred: parts.map(|part| part.starts_with('*')),
        };
        let first = cron.after(Time::now(), Tz::UTC).next();
        match first {
            Some(_) => Ok(cron),
            None => Err(
                Error::invalid(format!("the schedule `{text}` can never fire"))
                    .with_hint("that month has no such day"),
            ),
        }
    }

    /// The firings after `start`, in order.
    pub fn after(&self, start: Time, zone: Tz) -> impl Iterator<Item = Time> {
        let first = DateTime::<Utc>::from(start)
            .with_timezone(&zone)
            .date_naive()
            - Days::new(1);
        let mut latest = start;
        let days = first
            .iter_days()
            .take(HORIZON_DAYS)
            .filter(|&day| self.is_its_day(day));
        days.flat_map(move |day| self.on(day, zone))
            .filter(move |&time| {
                let is_new = time > latest;
                latest = latest.max(time);
                is_new
            })
    }

    fn has(&self, part: usize, value: u32) -> bool {
        self.sets[part] & (1 << value) != 0
    }

    fn is_its_day(&self, day: NaiveDate) -> bool {
        let (date, weekday) = (
            self.has(2, day.day()),
            self.has(4, day.weekday().num_days_from_sunday()),
        );
        self.has(3, day.month())
            && if self.starred[2] || self.starred[4] {
                date && weekday
            } else {
                date || weekday
            }
    }

    fn on(&self, day: NaiveDate, zone: Tz) -> Vec<Time> {
        let is_fixed = !self.starred[0] && !self.starred[1];
        let minutes =
            (0..24 * 60).filter(|minute| self.has(1, minute / 60) && self.has(0, minute % 60));
        let instants = minutes
            .filter_map(|minute| day.and_hms_opt(minute / 60, minute % 60, 0))
            .flat_map(|local| match zone.from_local_datetime(&local) {
                LocalResult::Single(time) => [Some(time), None],
                LocalResult::Ambiguous(first, second) => {
                    [Some(first), Some(second).filter(|_| !is_fixed)]
                }
                LocalResult::None => [
                    (1..=24 * 60).filter(|_| is_fixed).find_map(|late| {
                        zone.from_local_datetime(&(local + TimeDelta::minutes(late)))
                            .earliest()
                    }),
                    None,
                ],
            });
        let mut times: Vec<_> = instants.flatten().map(Time::from).collect();
        times.sort_unstable();
        times
    }
}

fn parse_item(item: &str, least: u32, most: u32, names: &str) -> Option<u64> {
    let named = |word: &str| {
        names
            .split_whitespace()
            .position(|name| word.len() >= 3 && name.starts_with(word))
            .map(|at| at as u32 + least)
    };
    let value = |word: &str| {
        named(word)
            .or_else(|| word.parse().ok())
            .filter(|value| (least..=most).contains(value))
    };
    let (range, step) = item
        .split_once('/')
        .map_or(Some((item, 1)), |(range, step)| {
            Some((range, step.parse().ok().filter(|&step| step > 0)?))
        })?;
    let (first, last) = match range.split_once('-') {
        Some((first, last))
            if last.starts_with("sun") && named(last).is_some() && value(first)? > 0 =>
        {
            (value(first)?, most)
        }
        Some((first, last)) => (value(first)?, value(last)?),
        None if range == "*" => (least, most),
        None => (
            value(range)?,
            if range == item { value(range)? } else { most },
        ),
    };
    (first <= last).then(|| {
        (first..=last)
            .step_by(step)
            .fold(0, |set, value| set | 1 << value)
    })
}
