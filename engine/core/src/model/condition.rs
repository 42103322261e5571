//! Trouble that lasts, from which health and alerts are made.

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::card::Executor;
use super::reason::Reason;
use super::seq::Seq;
use super::time::Time;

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
    /// Its name, which is the same for as long as it lasts.
    pub key: String,
    /// What is wrong.
    pub reason: Reason,
    /// When it began.
    pub since: Time,
    /// What it means for health.
    pub severity: Severity,
    /// Executors whose cards do not start while it lasts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parks: Vec<Executor>,
    /// Whether someone has seen it, which stops its reminders.
    pub acknowledged: bool,
    /// The last event that people were told of, or the one that acknowledged it. What comes later
    /// may be news.
    #[serde(skip)]
    pub seen: Seq,
    /// How often it has been news since it was raised or acknowledged.
    #[serde(skip)]
    pub tellings: u32,
    /// When people were last told, which times the reminder.
    pub told: Time,
}
