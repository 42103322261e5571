//! Alerts about something that happened once, and that no later look could find again.
//!
//! Whoever sees it raises the alert. That is then its own finding, until someone acknowledges it.

use relevo_core::internal::Condition;
use relevo_core::{Change, Reason, Severity};
use relevo_definitions::settings::Settings;

use super::finding::{Finding, kind_of};
use crate::notify::alert_channels;

/// The kind for files that were lost during an attempt.
pub const LOST: &str = "lost";
/// The kind for files that an `each` could not take.
pub const PASSED_OVER: &str = "passed-over";

/// The kind for a deadline that has passed.
pub const OVERDUE: &str = "overdue";

pub(super) const KINDS: &[&str] = &[LOST, OVERDUE, PASSED_OVER];

/// The change that raises such an alert.
pub fn happened(settings: &Settings, key: String, reason: Reason) -> Change {
    Change::AlertRaised {
        key,
        reason,
        severity: Severity::Attention,
        parks: Vec::new(),
        channels: alert_channels(settings),
        covers: Some(0),
    }
}

/// Those among the open alerts that are to stay open.
pub(super) fn findings(open: &[Condition]) -> impl Iterator<Item = Finding> {
    let standing = open
        .iter()
        .filter(|alert| KINDS.contains(&kind_of(&alert.key)) && !alert.acknowledged);
    standing.map(|alert| Finding::attention(&alert.key, alert.reason.clone()))
}
