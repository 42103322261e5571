use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{Executor, Reason, Seq, Time};

/// What an open condition means for health.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Encode,
    Decode,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[cfg_attr(not(feature = "internal"), non_exhaustive)]
pub enum Severity {
    /// Some work needs a person; the machinery is sound.
    #[default]
    Attention,
    /// The machinery is broken, so the canary cools.
    Broken,
}

/// Something that is wrong until an event says otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Condition {
    pub key: String,
    pub reason: Reason,
    pub since: Time,
    pub severity: Severity,
    /// Executors whose cards do not start while it lasts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parks: Vec<Executor>,
    pub acknowledged: bool,
    /// The last event that people were told of, or the one that acknowledged it. What comes later may be news.
    #[serde(skip)]
    pub seen: Seq,
    /// How often it has been news since it was raised or acknowledged.
    #[serde(skip)]
    pub tellings: u32,
    /// When people were last told, which times the reminder.
    pub told: Time,
}
