//! Decides when a change to an open alert is told, and when it is only noted.
//!
//! A new cause is always told. The first few go out at once. After that each message waits twice as long as the one
//! before and takes along whatever has come meanwhile, so that a flood of different failures is a handful of messages.

use std::collections::BTreeSet;

use relevo_core::internal::{Condition, gist};
use relevo_core::{Span, Time};

use super::Finding;
use super::board::is_past;

const TOLD_AT_ONCE: u32 = 3;
const FIRST_WAIT: Span = Span::from_secs(5);
const LONGEST_WAIT: Span = Span::from_secs(900);

/// Whether a later pass will come.
#[derive(Clone, Copy, PartialEq)]
pub enum Pacing {
    /// News may wait for its turn.
    Spaced,
    /// Nothing is held back.
    AtOnce,
}

/// What a finding calls for.
#[derive(Debug, PartialEq)]
pub enum Step {
    Tell,
    /// The alert gets its new text, and nobody is told.
    Update,
    Nothing,
}

pub fn step(open: Option<&Condition>, finding: &Finding, pacing: Pacing) -> Step {
    let Some(open) = open else {
        return Step::Tell;
    };
    if open.acknowledged && is_past(&open.key) {
        return Step::Tell;
    }
    let is_news = finding.severity > open.severity || has_new_cause(open, finding);
    if is_news && (pacing == Pacing::AtOnce || is_its_turn(open)) {
        return Step::Tell;
    }
    let gate_has_moved = open.severity != finding.severity || open.parks != finding.parks;
    // Without events to go by, only the old text shows a later pass that there is news. So that text must stay, unless
    // dispatch or health depends on the change.
    if is_news && finding.arrivals.is_none() {
        return if gate_has_moved {
            Step::Tell
        } else {
            Step::Nothing
        };
    }
    if gate_has_moved || open.reason != finding.reason {
        Step::Update
    } else {
        Step::Nothing
    }
}

fn has_new_cause(open: &Condition, finding: &Finding) -> bool {
    match finding.arrivals {
        Some(arrivals) if open.acknowledged => arrivals.last_card > open.seen,
        Some(arrivals) => arrivals.last_cause > open.seen,
        None => !gists(&finding.reason.message).is_subset(&gists(&open.reason.message)),
    }
}

/// A message has a line for each cause.
fn gists(message: &str) -> BTreeSet<u32> {
    let without_count = |line: &'_ str| match line
        .strip_suffix(" more like it)")
        .and_then(|rest| rest.rsplit_once('('))
    {
        Some((words, _)) => gist(words),
        None => gist(line),
    };
    message.lines().map(without_count).collect()
}

fn is_its_turn(open: &Condition) -> bool {
    let Some(doublings) = open.tellings.checked_sub(TOLD_AT_ONCE) else {
        return true;
    };
    let wait = Span::from_millis(FIRST_WAIT.millis() << doublings.min(20));
    Time::now().since(open.told) >= wait.min(LONGEST_WAIT)
}
