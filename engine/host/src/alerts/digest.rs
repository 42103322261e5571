//! Puts an alert about cards into words: a line for each cause, which names its first card and counts the rest.

use std::cmp::Reverse;
use std::collections::HashSet;

use relevo_core::internal::{Cause, Dossier, Source};
use relevo_core::{CardId, Engine, Reason, Result};

use super::{Arrivals, Finding};

/// A message must fit a chat service. Causes past this many are counted.
const MOST_NAMED: usize = 15;
/// Shared by the reasons of one alert.
const ROOM_FOR_REASONS: usize = 3000;
const LONGEST_REASON: usize = 1500;
const LONGEST_TITLE: usize = 100;

/// One cause.
pub struct Line {
    pub card: CardId,
    pub count: u64,
    /// Its message goes on from "card N (title)".
    pub reason: Reason,
}

/// An alert that lacks only its cards' titles, which are in the log rather than in the state.
pub struct Digest {
    pub key: String,
    /// Never empty. The first gives the alert its code and its hint.
    pub lines: Vec<Line>,
    /// The causes that have no line.
    pub unnamed: usize,
    pub arrivals: Option<Arrivals>,
}

impl Digest {
    /// An alert with one cause that stays the same, whichever card it names.
    pub fn single(key: String, card: CardId, reason: Reason) -> Self {
        let lines = vec![Line {
            card,
            count: 1,
            reason,
        }];
        Self {
            key,
            lines,
            unnamed: 0,
            arrivals: Some(Arrivals::default()),
        }
    }

    /// `None` without causes.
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
        let line = |cause: Cause| Line {
            card: cause.card,
            count: cause.count,
            reason: reason_of(cause.card),
        };
        let lines = most_telling(causes).into_iter().map(line).collect();
        Some(Self {
            key,
            lines,
            unnamed,
            arrivals: Some(arrivals),
        })
    }

    pub fn into_finding(self, engine: &Engine) -> Result<Finding> {
        let cards = engine.dossiers_of(self.lines.iter().map(|line| line.card).collect())?;
        let room = LONGEST_REASON.min(ROOM_FOR_REASONS / self.lines.len());
        let mut text: Vec<_> = self
            .lines
            .iter()
            .zip(&cards)
            .map(|(line, card)| line.in_words(card, room))
            .collect();
        if self.unnamed > 0 {
            let state = cards[0].status.state;
            text.push(format!(
                "and {} more causes, which `relevo list --state {state}` shows",
                self.unnamed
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

/// The causes to name, newest first. If there are too many, those that share neither a job nor a reason with a newer
/// one go first, so that one job's many different errors leave room for another job's.
fn most_telling(mut causes: Vec<Cause>) -> Vec<Cause> {
    causes.sort_unstable_by_key(|cause| Reverse(cause.first));
    let mut jobs = HashSet::new();
    let mut troubles = HashSet::new();
    let mut ranked = Vec::new();
    for cause in causes {
        let is_new_job = jobs.insert(cause.likeness.job);
        let is_new_trouble = troubles.insert(cause.likeness.trouble);
        ranked.push((u8::from(is_new_job) + u8::from(is_new_trouble), cause));
    }
    ranked.sort_by_key(|&(novelty, _)| Reverse(novelty));
    let mut named: Vec<_> = ranked
        .into_iter()
        .take(MOST_NAMED)
        .map(|(_, cause)| cause)
        .collect();
    named.sort_unstable_by_key(|cause| Reverse(cause.first));
    named
}

impl Line {
    fn in_words(&self, card: &Dossier, room: usize) -> String {
        let title: String = card.fields.title.chars().take(LONGEST_TITLE).collect();
        let what: String = self.reason.message.chars().take(room).collect();
        let run = match (&card.status.flow, card.fields.env.get("RELEVO_DATE")) {
            (Some(flow), Some(date)) => format!(" of {flow} for {date}"),
            (Some(flow), None) => format!(" of {flow}"),
            (None, _) => String::new(),
        };
        format!(
            "card {} ({title}){run} {what}{}",
            self.card,
            others(self.count)
        )
    }
}

/// What ends the line of a cause that has this many cases.
pub fn others(count: u64) -> String {
    if count > 1 {
        format!(" ({} more like it)", count - 1)
    } else {
        String::new()
    }
}
