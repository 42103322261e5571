//! What a look for trouble returns.
//!
//! A finding's key becomes its alert's. What stands before the key's first colon is its kind.

use relevo_core::{Executor, Reason, Seq, Severity};

/// The kinds of alert that are about something that has happened, rather than something that lasts.
const PAST_KINDS: [&str; 7] = [
    "failed",
    "flaky",
    "lost",
    "missed",
    "overdue",
    "passed-over",
    "worker",
];

/// Something that is wrong now.
#[derive(Clone)]
pub struct Finding {
    /// The same for as long as the trouble lasts.
    pub key: String,
    /// It must read the same for as long as nothing changes, because each change is an event.
    pub reason: Reason,
    /// What it means for health and the canary.
    pub severity: Severity,
    /// The executors whose cards do not start while it lasts.
    pub parks: Vec<Executor>,
    /// When its cards came. Without this, a new line in its message is what makes it news.
    pub(super) arrivals: Option<Arrivals>,
}

/// The latest events that added to a finding.
#[derive(Clone, Copy, Default)]
pub(super) struct Arrivals {
    /// The last that brought a cause which the finding did not have.
    pub last_cause: Seq,
    /// The last that brought a card.
    pub last_card: Seq,
}

impl Finding {
    /// A finding that needs a person, although the engine itself works.
    pub fn attention(key: impl Into<String>, reason: Reason) -> Self {
        Self {
            key: key.into(),
            reason,
            severity: Severity::Attention,
            parks: Vec::new(),
            arrivals: None,
        }
    }

    /// A finding that cools the canary.
    pub fn broken(key: impl Into<String>, reason: Reason) -> Self {
        Self {
            severity: Severity::Broken,
            ..Self::attention(key, reason)
        }
    }

    /// One finding with a line for each of these reasons, if there are any. The first gives it its
    /// code and its hint.
    pub fn covering(
        key: impl Into<String>,
        reasons: impl IntoIterator<Item = Reason>,
    ) -> Option<Self> {
        let mut reasons = reasons.into_iter();
        let mut joined = reasons.next()?;
        for reason in reasons {
            joined.message.push('\n');
            joined.message.push_str(&reason.message);
        }
        Some(Self::attention(key, joined))
    }
}

/// What stands before the key's first colon, or else all of it.
pub(super) fn kind_of(key: &str) -> &str {
    key.split_once(':').map_or(key, |(kind, _)| kind)
}

/// Whether this alert is about something that has happened. Acknowledging such an alert ends it.
pub(super) fn is_past(key: &str) -> bool {
    PAST_KINDS.contains(&kind_of(key))
}
