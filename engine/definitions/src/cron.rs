//! Schedules, by the rules of Debian's cron.
//!
//! The rules matter on the days when the clocks change. A job with a fixed time still runs exactly
//! once: at the end of an hour that is skipped, or in the first pass of one that is repeated. A job
//! whose minute or hour starts with `*` simply follows the clock.

use chrono::{
    DateTime, Datelike, Days, LocalResult, NaiveDate, NaiveDateTime, TimeDelta, TimeZone, Utc,
};
use chrono_tz::Tz;
use relevo_core::{Error, Result, Time};

/// The 29th of February falls on each weekday within this many days.
const HORIZON_DAYS: usize = 41 * 366;
const MINUTES_A_DAY: i64 = 24 * 60;
/// The name of a month or a weekday may be cut to this many letters.
const SHORTEST_NAME: usize = 3;

const MINUTES: Unit = Unit::numbered(0, 59);
const HOURS: Unit = Unit::numbered(0, 23);
const DAYS: Unit = Unit::numbered(1, 31);
const MONTHS: Unit = Unit {
    least: 1,
    most: 12,
    names: "january february march april may june july august september october november december",
};
/// Both 0 and 7 are Sunday.
const WEEKDAYS: Unit = Unit {
    least: 0,
    most: 7,
    names: "sunday monday tuesday wednesday thursday friday saturday",
};

/// A schedule, as in a crontab.
#[derive(Clone, Debug)]
pub struct Cron {
    /// As it was written.
    pub text: String,
    minutes: Part,
    hours: Part,
    days: Part,
    months: Part,
    weekdays: Part,
}

impl Cron {
    /// Reads five parts, or a nickname like `@daily`. One that could never fire is an error.
    pub fn parse(text: &str) -> Result<Self> {
        let wrong = |cause: &str| {
            Error::invalid(format!("`{text}` is not a schedule: {cause}"))
                .with_hint("it is minute, hour, day, month and weekday, like \"0 8 * * SUN\"")
        };
        let read = |part: &str, unit: Unit| {
            unit.parse_part(part).ok_or_else(|| {
                wrong(&format!(
                    "`{part}` does not fit {} to {}",
                    unit.least, unit.most
                ))
            })
        };
        let lowered = text.trim().to_lowercase();
        let parts: Vec<_> = without_nickname(&lowered).split_whitespace().collect();
        let [minutes, hours, days, months, weekdays] = parts[..] else {
            return Err(wrong("it needs five parts"));
        };
        let cron = Self {
            text: text.to_owned(),
            minutes: read(minutes, MINUTES)?,
            hours: read(hours, HOURS)?,
            days: read(days, DAYS)?,
            months: read(months, MONTHS)?,
            weekdays: read(weekdays, WEEKDAYS)?,
        };
        if cron.after(Time::now(), Tz::UTC).next().is_none() {
            return Err(
                Error::invalid(format!("the schedule `{text}` can never fire"))
                    .with_hint("that month has no such day"),
            );
        }
        Ok(cron)
    }

    /// The firings after `start`, in order.
    pub fn after(&self, start: Time, zone: Tz) -> impl Iterator<Item = Time> {
        // A change of the clocks around midnight can move a firing of the day before past `start`.
        let today = DateTime::<Utc>::from(start)
            .with_timezone(&zone)
            .date_naive();
        let days = (today - Days::new(1)).iter_days().take(HORIZON_DAYS);
        let mut firings = days
            .filter(|&day| self.fires_on(day))
            .flat_map(move |day| self.firings_on(day, zone));
        let mut latest = start;
        std::iter::from_fn(move || {
            // All the times of a skipped hour fall on its end, and make one firing.
            latest = firings.find(|&time| time > latest)?;
            Some(latest)
        })
    }

    fn fires_on(&self, day: NaiveDate) -> bool {
        if !self.months.has(day.month()) {
            return false;
        }
        let is_its_date = self.days.has(day.day());
        let is_its_weekday = self.weekdays.has(day.weekday().num_days_from_sunday())
            || self.weekdays.has(day.weekday().number_from_monday());
        // If both the date and the weekday are restricted, either is enough.
        if self.days.is_starred || self.weekdays.is_starred {
            is_its_date && is_its_weekday
        } else {
            is_its_date || is_its_weekday
        }
    }

    fn firings_on(&self, day: NaiveDate, zone: Tz) -> Vec<Time> {
        let follows_clock = self.minutes.is_starred || self.hours.is_starred;
        let mut firings = Vec::new();
        for local in self.clock_times_on(day) {
            match zone.from_local_datetime(&local) {
                LocalResult::Single(time) => firings.push(time),
                LocalResult::Ambiguous(first, second) if follows_clock => {
                    firings.extend([first, second]);
                }
                LocalResult::Ambiguous(first, _second) => firings.push(first),
                LocalResult::None if follows_clock => {}
                LocalResult::None => firings.extend(end_of_gap(local, zone)),
            }
        }
        firings.sort_unstable();
        firings.into_iter().map(Time::from).collect()
    }

    fn clock_times_on(&self, day: NaiveDate) -> impl Iterator<Item = NaiveDateTime> {
        let minutes = self.minutes;
        self.hours.values().flat_map(move |hour| {
            minutes
                .values()
                .filter_map(move |minute| day.and_hms_opt(hour, minute, 0))
        })
    }
}

fn without_nickname(schedule: &str) -> &str {
    match schedule {
        "@hourly" => "0 * * * *",
        "@daily" | "@midnight" => "0 0 * * *",
        "@weekly" => "0 0 * * 0",
        "@monthly" => "0 0 1 * *",
        "@yearly" | "@annually" => "0 0 1 1 *",
        other => other,
    }
}

/// The first minute that exists after a time that the clocks skip.
fn end_of_gap(skipped: NaiveDateTime, zone: Tz) -> Option<DateTime<Tz>> {
    (1..=MINUTES_A_DAY).find_map(|minutes| {
        let later = skipped + TimeDelta::minutes(minutes);
        zone.from_local_datetime(&later).earliest()
    })
}

/// One of the five parts of a schedule.
#[derive(Clone, Copy, Debug)]
struct Part {
    /// A bit for each value.
    bits: u64,
    /// Whether it starts with `*`, as `*/2` does too.
    is_starred: bool,
}

impl Part {
    fn has(self, value: u32) -> bool {
        self.bits & (1 << value) != 0
    }

    fn values(self) -> impl Iterator<Item = u32> {
        (0..u64::BITS).filter(move |&value| self.has(value))
    }
}

/// The values that one part may have. Its methods return `None` for any text that does not fit,
/// because the caller has one error for all of them.
struct Unit {
    least: u32,
    most: u32,
    /// The names of the values from `least` on, with spaces between.
    names: &'static str,
}

impl Unit {
    const fn numbered(least: u32, most: u32) -> Self {
        Self {
            least,
            most,
            names: "",
        }
    }

    fn parse_part(&self, part: &str) -> Option<Part> {
        let mut bits = 0;
        for item in part.split(',') {
            for value in self.parse_item(item)? {
                bits |= 1 << value;
            }
        }
        let is_starred = part.starts_with('*');
        Some(Part { bits, is_starred })
    }

    /// Reads `*`, `5` or `1-5`, each with or without a step like `/2`.
    fn parse_item(&self, item: &str) -> Option<impl Iterator<Item = u32>> {
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let step: usize = step.parse().ok()?;
        let values = match range.split_once('-') {
            Some((first, last_word)) => {
                let first = self.parse_value(first)?;
                let last = self.parse_value(last_word)?;
                // In `fri-sun`, Sunday is the end of the week.
                let ends_the_week = first > 0 && last_word.starts_with("sun");
                first..=if ends_the_week { self.most } else { last }
            }
            None if range == "*" => self.least..=self.most,
            None if item.contains('/') => self.parse_value(range)?..=self.most,
            None => {
                let only = self.parse_value(range)?;
                only..=only
            }
        };
        if step == 0 || values.is_empty() {
            return None;
        }
        Some(values.step_by(step))
    }

    fn parse_value(&self, word: &str) -> Option<u32> {
        for (value, name) in (self.least..).zip(self.names.split_whitespace()) {
            if word.len() >= SHORTEST_NAME && name.starts_with(word) {
                return Some(value);
            }
        }
        let value = word.parse().ok()?;
        (self.least..=self.most).contains(&value).then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use chrono_tz::Europe::Madrid;
    use relevo_core::Time;

    use super::Cron;

    /// Checks the first firings in Madrid after midnight UTC of this day.
    #[track_caller]
    fn assert_fires(schedule: &str, day: &str, expected: &[&str]) {
        let time = |text: &str| format!("{text}:00Z").parse::<Time>().unwrap();
        let cron = Cron::parse(schedule).unwrap();
        let firings = cron.after(time(&format!("{day}T00:00")), Madrid);
        let firings: Vec<_> = firings.take(expected.len()).collect();
        assert_eq!(firings, Vec::from_iter(expected.iter().copied().map(time)));
    }

    #[test]
    fn a_fixed_time_fires_once_when_the_clocks_change() {
        assert_fires(
            "15,45 2 * * *",
            "2027-03-28",
            &["2027-03-28T01:00", "2027-03-29T00:15"],
        );
        assert_fires(
            "30 2 * * *",
            "2027-10-31",
            &["2027-10-31T00:30", "2027-11-01T01:30"],
        );
    }

    #[test]
    fn a_starred_time_follows_the_clock() {
        assert_fires("*/30 2 * * *", "2027-03-28", &["2027-03-29T00:00"]);
        assert_fires(
            "30 * * * *",
            "2027-10-31",
            &["2027-10-31T00:30", "2027-10-31T01:30"],
        );
    }

    #[test]
    fn either_a_date_or_a_weekday_is_enough_and_seven_is_sunday() {
        assert_fires(
            "0 8 2 * 7",
            "2027-01-01",
            &["2027-01-02T07:00", "2027-01-03T07:00"],
        );
    }

    #[test]
    fn a_schedule_that_does_not_fit_or_never_fires_is_refused() {
        for wrong in [
            "* * * *",
            "60 * * * *",
            "*/0 * * * *",
            "5-1 * * * *",
            "0 0 30 2 *",
        ] {
            assert!(Cron::parse(wrong).is_err(), "{wrong}");
        }
    }
}
