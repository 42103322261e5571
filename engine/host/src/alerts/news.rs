//! Decides when a change to an open alert is told, and when it is only noted.
//!
//! A new cause is always told. The first few go out at once. After that each message waits twice as
//! long as the one before, and takes along whatever has come meanwhile, so that a flood of
//! different failures is a handful of messages.

use std::collections::BTreeSet;

use relevo_core::internal::{Condition, gist};
use relevo_core::{Span, Time};

use super::digest::without_count;
use super::finding::{Finding, is_past};

const TOLD_AT_ONCE: u32 = 3;
const FIRST_WAIT: Span = Span::from_secs(5);
const LONGEST_WAIT: Span = Span::from_secs(900);

/// Whether news may be left to a later pass.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pacing {
    /// News may wait for its turn.
    Spaced,
    /// Nothing is held back.
    AtOnce,
}

/// What a finding calls for.
#[derive(Debug, PartialEq)]
pub(super) enum Step {
    /// The alert is raised or changed, and the channels are told.
    Tell,
    /// The alert gets its new text, and nobody is told.
    Update,
    /// The alert stays as it is.
    Nothing,
}

/// Compares a finding with its alert, if that is `open` already.
pub(super) fn step(open: Option<&Condition>, finding: &Finding, pacing: Pacing) -> Step {
    let Some(open) = open else {
        return Step::Tell;
    };
    // Acknowledging it dealt with all that had happened, so whatever is found now is new.
    if open.acknowledged && is_past(&open.key) {
        return Step::Tell;
    }
    let is_news = finding.severity > open.severity || has_new_cause(open, finding);
    if is_news && (pacing == Pacing::AtOnce || is_its_turn(open)) {
        return Step::Tell;
    }
    let has_new_effect = open.severity != finding.severity || open.parks != finding.parks;
    // Without events to go by, only the old text shows a later pass that there is news. So that
    // text must stay, unless dispatch or health depends on the change.
    if is_news && finding.arrivals.is_none() {
        return if has_new_effect {
            Step::Tell
        } else {
            Step::Nothing
        };
    }
    if has_new_effect || open.reason != finding.reason {
        Step::Update
    } else {
        Step::Nothing
    }
}

fn has_new_cause(open: &Condition, finding: &Finding) -> bool {
    match finding.arrivals {
        // Once it is acknowledged, even one more card of a known cause is news.
        Some(arrivals) if open.acknowledged => arrivals.last_card > open.seen,
        Some(arrivals) => arrivals.last_cause > open.seen,
        None => !causes_in(&finding.reason.message).is_subset(&causes_in(&open.reason.message)),
    }
}

/// The gist of each line. The log keeps only the message of a condition, with a line for each
/// cause.
fn causes_in(message: &str) -> BTreeSet<u32> {
    message.lines().map(without_count).map(gist).collect()
}

fn is_its_turn(open: &Condition) -> bool {
    let Some(doublings) = open.tellings.checked_sub(TOLD_AT_ONCE) else {
        return true;
    };
    let wait = Span::from_millis(FIRST_WAIT.millis() << doublings.min(20));
    Time::now().since(open.told) >= wait.min(LONGEST_WAIT)
}
