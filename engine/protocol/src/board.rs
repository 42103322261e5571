//! Requests and answers about the board as a whole.

use std::path::PathBuf;

use relevo_core::{Card, CardId, CardState, Counts, Seq, Span, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BoardQuery {
    /// As it was at this time, or just after this event
    pub at: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HeadQuery {
    /// With `wait`: answer once the log no longer ends at this event
    pub after: Option<Seq>,
    /// For at most this long, up to 5m
    pub wait: Option<Span>,
}

/// Where the log ends.
#[derive(Serialize, JsonSchema)]
pub struct LogEnd {
    pub seq: Seq,
    /// The server's clock.
    pub now: Time,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ColumnQuery {
    /// In the title, key, agent, summary or reason, in any letter case; or the id
    pub text: Option<String>,
    pub flow: Option<String>,
    pub agent: Option<String>,
    pub label: Option<String>,
    /// As it was at this time, or just after this event
    pub at: Option<String>,
    /// Cards of each state, up to 500 [default: 20]
    pub limit: Option<u16>,
}

/// The first matching cards of each state.
#[derive(Serialize, JsonSchema)]
pub struct Columns {
    /// The last event that it reflects, and its time.
    pub seq: Seq,
    pub time: Option<Time>,
    pub counts: Counts,
    pub paused: bool,
    pub columns: Vec<Column>,
}

/// The first matching cards of one state.
#[derive(Serialize, JsonSchema)]
pub struct Column {
    pub state: CardState,
    /// The oldest that are open, or the newest that have ended.
    pub cards: Vec<Card>,
    /// Whether there are more that were not looked at.
    pub more: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    /// Only this flow [default: the whole board]
    pub flow: Option<String>,
}

/// Whether the board, or one flow, is now paused.
#[derive(Serialize, JsonSchema)]
pub struct Pause {
    pub paused: bool,
    pub flow: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acknowledgement {
    /// Only this alert [default: all that are open]
    pub key: Option<String>,
    /// Refuse if a card has failed under one of these alerts after this event
    pub seen: Option<Seq>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttentionQuery {
    /// Blocked cards, and causes of failure, up to 1000 of each [default: 50]
    pub limit: Option<u16>,
}

/// The cards that need a person. The counts are whole, however short the lists are.
#[derive(Serialize, JsonSchema)]
pub struct Attention {
    /// The last event that it reflects.
    pub seq: Seq,
    pub blocked: Vec<Card>,
    pub blocked_count: u64,
    /// The failures that nobody has dismissed.
    pub failures: Vec<FailureAlert>,
    pub failed_count: u64,
}

/// The failed cards that one alert is about.
#[derive(Serialize, JsonSchema)]
pub struct FailureAlert {
    pub key: String,
    pub count: u64,
    /// If their counts add up to less, the limit has left some out.
    pub causes: Vec<LikeFailures>,
}

/// The cards that failed in one way.
#[derive(Serialize, JsonSchema)]
pub struct LikeFailures {
    /// The first of them.
    pub card: Card,
    pub count: u64,
}

/// Which work `relevo run` waits for.
#[derive(Deserialize)]
pub struct Horizon {
    /// Cards that are due before this time count.
    pub until: Option<Time>,
    /// Only the cards of this run count.
    pub within: Option<CardId>,
}

/// The end of a log whose whole chain has been checked.
#[derive(Serialize, Deserialize)]
pub struct Verified {
    pub events: Seq,
    pub head: String,
    /// The event at which the log had the head that was asked about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub noted_at: Option<Seq>,
}

/// What a check of the log is to prove besides its chain.
#[derive(clap::Args, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verification {
    /// Also prove that this head, which you noted earlier, is still part of the history
    #[arg(long, value_name = "HASH")]
    pub head: Option<String>,
}

/// Where to write a backup.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub file: PathBuf,
}

/// Asks for old logs and recorded files to be removed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Collection {
    /// Only counts them.
    #[serde(default)]
    pub dry_run: bool,
}

/// What a collection removed.
#[derive(Default, Serialize, Deserialize)]
pub struct Collected {
    /// Each went with its branch.
    pub worktrees: u64,
    pub logs: u64,
    pub files: u64,
    pub bytes: u64,
}
