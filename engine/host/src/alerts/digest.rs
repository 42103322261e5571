//! Puts an alert about cards into words: a line for each cause, which names its first card and
//! counts the rest.

use std::cmp::Reverse;
use std::collections::HashSet;

use relevo_core::internal::{Cause, Dossier, Source};
use relevo_core::{CardId, Engine, Reason, Result};

use super::finding::{Arrivals, Finding};

/// A message must fit a chat service, so causes past this many are only counted.
const MOST_NAMED: usize = 15;
/// How many characters the reasons of one alert share.
const ROOM_FOR_REASONS: usize = 3000;
const LONGEST_REASON: usize = 1500;
const LONGEST_TITLE: usize = 100;
/// How the line of a cause ends if it has several cases.
const COUNT_ENDING: &str = " more like it)";

/// One cause.
pub(super) struct Line {
    /// The card that is named.
    pub card: CardId,
    /// How many cards have this cause.
    pub count: u64,
    /// Its message goes on from "card N (title)".
    pub reason: Reason,
}

/// An alert that lacks only its cards' titles, which are in the log rather than in the state.
pub(super) struct Digest {
    key: String,
    /// Never empty. The first gives the alert its code and its hint.
    lines: Vec<Line>,
    /// How many causes have no line.
    unnamed: usize,
    arrivals: Option<Arrivals>,
}

impl Digest {
    /// An alert that names the most telling of these causes, or `None` if there are none.
    pub fn of(
        key: String,
        causes: Vec<Cause>,
        reason_of: impl Fn(CardId) -> Reason,
    ) -> Option<Self> {
        let arrivals = Arrivals {
            last_cause: causes.iter().map(|cause| cause.first).max()?,
            last_card: causes.iter().map(|cause| cause.latest).max()?,
        };
        let unnamed = causes.len().saturating_sub(MOST_NAMED);
        let line_of = |cause: Cause| Line {
            card: cause.card,
            count: cause.count,
            reason: reason_of(cause.card),
        };
        Some(Self {
            key,
            lines: most_telling(causes).into_iter().map(line_of).collect(),
            unnamed,
            arrivals: Some(arrivals),
        })
    }

    /// An alert with these lines, of which there must be at least one. A new line makes it news.
    pub fn of_lines(key: String, lines: Vec<Line>) -> Self {
        Self {
            key,
            lines,
            unnamed: 0,
            arrivals: None,
        }
    }

    /// An alert with one cause that stays the same, whichever card it names.
    pub fn single(key: String, card: CardId, reason: Reason) -> Self {
        let line = Line {
            card,
            count: 1,
            reason,
        };
        Self {
            arrivals: Some(Arrivals::default()),
            ..Self::of_lines(key, vec![line])
        }
    }

    /// Reads the titles, and writes the message.
    pub fn into_finding(self, engine: &Engine) -> Result<Finding> {
        let cards = engine.dossiers_of(self.lines.iter().map(|line| line.card).collect())?;
        let room = LONGEST_REASON.min(ROOM_FOR_REASONS / self.lines.len());
        let mut text = Vec::new();
        for (line, card) in self.lines.iter().zip(&cards) {
            text.push(line.in_words(card, room));
        }
        if self.unnamed > 0 {
            text.push(format!(
                "and {} more causes, which `relevo list --state {}` shows",
                self.unnamed, cards[0].status.state
            ));
        }
        let mut reason = self.lines[0].reason.clone();
        reason.message = text.join("\n");
        Ok(Finding {
            arrivals: self.arrivals,
            ..Finding::attention(self.key, reason)
        })
    }
}

/// The causes to name, newest first.
///
/// If there are too many, those that share neither a job nor a reason with a newer one are
/// preferred, so that one job's many different errors leave room for another job's.
fn most_telling(mut causes: Vec<Cause>) -> Vec<Cause> {
    causes.sort_unstable_by_key(|cause| Reverse(cause.first));
    let mut jobs = HashSet::new();
    let mut troubles = HashSet::new();
    let mut ranked = Vec::new();
    for cause in causes {
        let is_new_job = jobs.insert(cause.likeness.job);
        let is_new_trouble = troubles.insert(cause.likeness.trouble);
        let novelty = u8::from(is_new_job) + u8::from(is_new_trouble);
        ranked.push((novelty, cause));
    }
    // The sort is stable, so the newer of two equally novel causes stays ahead.
    ranked.sort_by_key(|&(novelty, _)| Reverse(novelty));
    ranked.truncate(MOST_NAMED);
    let mut named: Vec<_> = ranked.into_iter().map(|(_, cause)| cause).collect();
    named.sort_unstable_by_key(|cause| Reverse(cause.first));
    named
}

impl Line {
    /// `room` is how many characters its reason may take.
    fn in_words(&self, card: &Dossier, room: usize) -> String {
        let title: String = card.fields.title.chars().take(LONGEST_TITLE).collect();
        let run = match (&card.status.flow, card.fields.env.get("RELEVO_DATE")) {
            (Some(flow), Some(date)) => format!(" of {flow} for {date}"),
            (Some(flow), None) => format!(" of {flow}"),
            (None, _) => String::new(),
        };
        let trouble: String = self.reason.message.chars().take(room).collect();
        let others = count_of_others(self.count);
        format!("card {} ({title}){run} {trouble}{others}", self.card)
    }
}

/// What ends the line of a cause that has this many cases.
pub(super) fn count_of_others(cases: u64) -> String {
    if cases > 1 {
        format!(" ({}{COUNT_ENDING}", cases - 1)
    } else {
        String::new()
    }
}

/// A line without what [`count_of_others`] added to it.
pub(super) fn without_count(line: &str) -> &str {
    let Some(rest) = line.strip_suffix(COUNT_ENDING) else {
        return line;
    };
    rest.rsplit_once('(').map_or(line, |(words, _)| words)
}
