//! Reads a whole typed time.
//!
//! A text that is no duration is taken apart from its end: first the zone, then the time of day.
//! What is left is the day. Each helper returns `None` for a text that is not of its kind.

use chrono::{DateTime, FixedOffset, Local, NaiveDate, NaiveDateTime, NaiveTime, Offset, Utc};
use relevo_core::{Error, Result, Span, Time};

use super::days::{Toward, named_day, written_dates};

const HINT: &str = "write it like 2027-01-03T08:00:00Z, 2027-01-03 08:00, 08:00, yesterday, or 90m";
const CLOCK_FORMATS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M%p", "%I:%M:%S%p"];

/// Reads a duration from now, or a day, a time of day or both. Those are in the local zone, unless
/// the text names another.
pub fn parse_time(text: &str, toward: Toward) -> Result<Time> {
    time_from(Time::now(), text, toward)
}

/// [`parse_time`], as if the clock showed `now`.
pub fn time_from(now: Time, text: &str, toward: Toward) -> Result<Time> {
    let text = text.trim();
    if let Ok(exact) = text.parse() {
        return Ok(exact);
    }
    let lowered = text.to_lowercase();
    if lowered == "now" {
        return Ok(now);
    }
    if let Some(span) = lowered.strip_suffix(" ago").and_then(duration) {
        return Ok(now - span);
    }
    // Letter case matters here: `5M` is refused, since it could be months.
    if let Some(span) = duration(text.trim_start_matches('+').trim_start_matches("in ")) {
        return Ok(match toward {
            Toward::Past => now - span,
            Toward::Future => now + span,
        });
    }
    let phrase = Phrase::split(&lowered);
    let Some(date) = phrase.date(phrase.clock_at(now), toward)? else {
        return Err(Error::invalid(format!("`{text}` is not a time")).with_hint(HINT));
    };
    phrase
        .instant_on(date)
        .ok_or_else(|| Error::invalid(format!("`{text}` does not exist here: the clocks skip it")))
}

fn duration(text: &str) -> Option<Span> {
    // `1:30:00` is a duration elsewhere, but here it is a time of day.
    if text.contains(':') {
        return None;
    }
    text.parse().ok()
}

/// The three parts of a text like `monday 08:00 utc`. Any of them may be missing.
struct Phrase<'a> {
    day: &'a str,
    time_of_day: Option<NaiveTime>,
    zone: Option<FixedOffset>,
}

impl<'a> Phrase<'a> {
    fn split(text: &'a str) -> Self {
        let mut phrase = Self {
            day: text,
            time_of_day: None,
            zone: None,
        };
        if let Some((before, zone)) = split_zone(text) {
            phrase.day = before.trim();
            phrase.zone = Some(zone);
        }
        if let Some((before, time)) = split_time_of_day(phrase.day) {
            phrase.day = before.trim_end_matches([' ', ',']).trim_end_matches(" at");
            phrase.time_of_day = Some(time);
        }
        phrase
    }

    /// What a clock in its zone shows at this time.
    fn clock_at(&self, time: Time) -> NaiveDateTime {
        let time = DateTime::<Utc>::from(time);
        match self.zone {
            Some(zone) => time.with_timezone(&zone).naive_local(),
            None => time.with_timezone(&Local).naive_local(),
        }
    }

    fn date(&self, clock: NaiveDateTime, toward: Toward) -> Result<Option<NaiveDate>> {
        let today = clock.date();
        if self.day.is_empty()
            && let Some(time) = self.time_of_day
        {
            return Ok(match toward {
                Toward::Past if time > clock.time() => today.pred_opt(),
                Toward::Future if time < clock.time() => today.succ_opt(),
                _ => Some(today),
            });
        }
        if let Some(date) = named_day(self.day, today, toward) {
            return Ok(Some(date));
        }
        let dates = written_dates(self.day);
        if dates.len() > 1 {
            let day = self.day;
            let message = format!("in `{day}`, the day and the month could be either way round");
            return Err(Error::invalid(message).with_hint(HINT));
        }
        Ok(dates.first().copied())
    }

    /// In an hour that the clocks repeat, this is the first pass. In one that they skip, `None`.
    fn instant_on(&self, date: NaiveDate) -> Option<Time> {
        let local = date.and_time(self.time_of_day.unwrap_or(NaiveTime::MIN));
        match self.zone {
            Some(zone) => local.and_local_timezone(zone).earliest().map(Time::from),
            None => local.and_local_timezone(Local).earliest().map(Time::from),
        }
    }
}

fn split_zone(text: &str) -> Option<(&str, FixedOffset)> {
    for name in ["utc", "gmt", "z"] {
        if let Some(before) = text.strip_suffix(name) {
            return Some((before, Utc.fix()));
        }
    }
    let (before, offset) = text.split_at(text.rfind(['+', '-'])?);
    // An offset follows a time of day. Any other dash is part of a date.
    if !before.contains(':') {
        return None;
    }
    Some((before, offset.parse().ok()?))
}

/// The time of day is the shortest end of the text that is one. It follows a space or a `t`.
fn split_time_of_day(text: &str) -> Option<(&str, NaiveTime)> {
    for (separator, _) in text.rmatch_indices([' ', 't']) {
        if let Some(time) = time_of_day(&text[separator + 1..]) {
            return Some((&text[..separator], time));
        }
    }
    Some(("", time_of_day(text)?))
}

fn time_of_day(text: &str) -> Option<NaiveTime> {
    let mut text = text.replace(' ', "");
    // chrono needs minutes, so `8pm` becomes `8:00pm`.
    let is_whole_hour = !text.contains(':') && (text.ends_with("am") || text.ends_with("pm"));
    if is_whole_hour {
        text.insert_str(text.len() - "pm".len(), ":00");
    }
    CLOCK_FORMATS
        .iter()
        .find_map(|format| NaiveTime::parse_from_str(&text, format).ok())
}

#[cfg(test)]
mod tests {
    use relevo_core::Time;

    use super::{Toward, time_from};

    /// A Wednesday.
    const NOW: &str = "2027-03-17T15:00";

    fn utc(minute: &str) -> Time {
        format!("{minute}:00Z").parse().unwrap()
    }

    #[test]
    fn only_durations_weekdays_and_bare_times_of_day_have_a_direction() {
        for (text, past, future) in [
            ("2h", "2027-03-17T13:00", "2027-03-17T17:00"),
            ("08:00 utc", "2027-03-17T08:00", "2027-03-18T08:00"),
            ("8pm utc", "2027-03-16T20:00", "2027-03-17T20:00"),
            ("Monday at 12pm UTC", "2027-03-15T12:00", "2027-03-22T12:00"),
            ("wednesday utc", "2027-03-17T00:00", "2027-03-24T00:00"),
        ] {
            assert_eq!(
                time_from(utc(NOW), text, Toward::Past),
                Ok(utc(past)),
                "{text}"
            );
            assert_eq!(
                time_from(utc(NOW), text, Toward::Future),
                Ok(utc(future)),
                "{text}"
            );
        }
        for (text, expected) in [
            ("now", NOW),
            ("2h ago", "2027-03-17T13:00"),
            ("yesterday utc", "2027-03-16T00:00"),
            ("yesterday 22:00-02:00", "2027-03-17T00:00"),
            ("last week utc", "2027-03-08T00:00"),
            ("last month utc", "2027-02-01T00:00"),
            ("2027-01 utc", "2027-01-01T00:00"),
        ] {
            for toward in [Toward::Past, Toward::Future] {
                assert_eq!(
                    time_from(utc(NOW), text, toward),
                    Ok(utc(expected)),
                    "{text}"
                );
            }
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for text in [
            "",
            "5",
            "a",
            "5M",
            "25:00",
            "13pm",
            "03/01/2027",
            "1/2/27",
            "ñm",
        ] {
            assert!(time_from(utc(NOW), text, Toward::Past).is_err(), "{text}");
        }
    }
}
