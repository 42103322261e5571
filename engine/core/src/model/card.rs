//! How a card is named, where it stands and who does it. Its fields are in `spec`.

use std::fmt;

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

/// A card's number on its board, counting up from 1.
pub type CardId = u32;

/// A card, named by its id or by its key (`KEY`, or `PARENT/KEY` for a child).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum CardRef {
    /// By id.
    Id(CardId),
    /// By key.
    Key(String),
}

/// Where a card is in its life.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Encode,
    Decode,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CardState {
    /// Not started, or returned.
    #[default]
    Pending,
    /// One attempt holds it.
    Running,
    /// Its children or its reviewer are at work.
    Waiting,
    /// It needs a person, or something that is missing.
    Blocked,
    /// It ended well.
    Done,
    /// It used up its attempts.
    Failed,
    /// Someone ended it.
    Cancelled,
}

/// When a card runs again after adding children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Wake {
    /// It closes when they have ended.
    #[default]
    Never,
    /// Whenever one ends or blocks.
    Each,
    /// When all have ended.
    All,
}

/// How a done card ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The work was done.
    #[default]
    Completed,
    /// There was nothing to do.
    Skipped,
}

/// Who does a card.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[cfg_attr(not(feature = "internal"), non_exhaustive)]
pub enum Executor {
    /// An outside worker, which claims it from this queue.
    Queue(String),
    /// The engine: it runs a command, or verifies a parent whose children are done.
    Command,
    /// The agent of this name.
    Agent(String),
    /// The engine, which sends its body to this channel.
    Notify(String),
    /// The engine, which adds its steps as children.
    Flow,
}

impl CardState {
    /// Every state, in the order of a board's columns.
    pub const ALL: [Self; 7] = [
        Self::Pending,
        Self::Running,
        Self::Waiting,
        Self::Blocked,
        Self::Done,
        Self::Failed,
        Self::Cancelled,
    ];

    /// Whether it is done, failed or cancelled.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

impl From<CardId> for CardRef {
    fn from(id: CardId) -> Self {
        Self::Id(id)
    }
}

impl From<&str> for CardRef {
    fn from(text: &str) -> Self {
        // `parse` alone would also take `+7`, which is a key.
        match text.parse() {
            Ok(id) if text.bytes().all(|byte| byte.is_ascii_digit()) => Self::Id(id),
            _ => Self::Key(text.to_owned()),
        }
    }
}

impl fmt::Display for CardRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Key(key) => key.fmt(f),
        }
    }
}

impl fmt::Display for CardState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(name) => write!(f, "queue:{name}"),
            Self::Command => f.write_str("command"),
            Self::Agent(name) => write!(f, "agent:{name}"),
            Self::Notify(name) => write!(f, "notify:{name}"),
            Self::Flow => f.write_str("flow"),
        }
    }
}
