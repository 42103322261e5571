//! Reads a day, given by name or as a date. The text is in lower case.

use std::ops::RangeInclusive;

use chrono::{Datelike, Days, Months, NaiveDate, Weekday};

/// chrono takes any number for a year, but one with fewer digits is a day or a month.
const YEARS: RangeInclusive<i32> = 1000..=9999;
const DATE_FORMATS: [&str; 5] = ["%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%B-%Y", "%B-%d-%Y"];

/// Which way `10m`, `08:00` and `monday` point.
#[derive(Clone, Copy, PartialEq)]
pub enum Toward {
    /// To the last such time. A weekday may be today.
    Past,
    /// To the next such time. A weekday is never today.
    Future,
}

/// The day that a word like `yesterday` or `monday` means. A week or a month stands for its first.
pub fn named_day(name: &str, today: NaiveDate, toward: Toward) -> Option<NaiveDate> {
    if let Ok(weekday) = name.parse() {
        return nearest_weekday(weekday, today, toward);
    }
    let monday = today.week(Weekday::Mon).first_day();
    let first_of_month = today.with_day(1)?;
    match name {
        "today" => Some(today),
        "yesterday" => today.pred_opt(),
        "tomorrow" => today.succ_opt(),
        "this week" => Some(monday),
        "last week" => Some(monday - Days::new(7)),
        "this month" => Some(first_of_month),
        "last month" => Some(first_of_month - Months::new(1)),
        _ => None,
    }
}

fn nearest_weekday(weekday: Weekday, today: NaiveDate, toward: Toward) -> Option<NaiveDate> {
    let is_wanted = |day: &NaiveDate| day.weekday() == weekday;
    match toward {
        Toward::Past => (0..7).map(|back| today - Days::new(back)).find(is_wanted),
        Toward::Future => (1..=7)
            .map(|ahead| today + Days::new(ahead))
            .find(is_wanted),
    }
}

/// Each different date that the text could be. `03/01/2027` has two, and `2027-01` is its first
/// day.
pub fn written_dates(text: &str) -> Vec<NaiveDate> {
    let parts = text.split([' ', ',', '/', '.', '-']);
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    let dashed = parts.join("-");

    let mut dates = Vec::new();
    let mut try_reading = |text: &str, format: &str| {
        if let Ok(date) = NaiveDate::parse_from_str(text, format)
            && YEARS.contains(&date.year())
            && !dates.contains(&date)
        {
            dates.push(date);
        }
    };
    for format in DATE_FORMATS {
        try_reading(&dashed, format);
    }
    if dashed.len() == "20270103".len() {
        try_reading(&dashed, "%Y%m%d");
    }
    try_reading(&format!("{dashed}-01"), "%Y-%m-%d");
    dates
}
