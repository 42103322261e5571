use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::*;
use crate::state::State;

/// A card as it stands. Its JSON is what `relevo show --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Card {
    /// Counts up from 1.
    pub id: CardId,
    /// Its identity outside this board (version 7).
    pub uuid: Uuid,
    /// Where it is in its life.
    pub state: CardState,
    /// Its fields, but for those that stand below even when they are empty.
    #[serde(flatten)]
    pub fields: CardSpec,
    /// Higher goes first.
    pub priority: i32,
    /// Failures and rescues before it fails for good.
    pub max_attempts: u16,
    /// Its dependencies.
    pub after: Vec<CardRef>,
    /// What it reads.
    pub inputs: Vec<String>,
    /// What it must write; once it is done, what it wrote.
    pub outputs: Vec<Output>,
    /// Its tags.
    pub labels: Vec<String>,
    /// The card that added it.
    pub parent: Option<CardId>,
    /// How many times it was claimed.
    pub attempts: u32,
    /// How many attempts count toward `max_attempts`.
    pub failures: u16,
    /// Why it is where it is; `None` once it is done.
    pub reason: Option<Reason>,
    /// Whether it is pending behind a dependency that failed or was cancelled.
    pub stuck: bool,
    /// Whether it is done, but something that it was built on has been run again.
    pub outdated: bool,
    /// How it ended, once done.
    pub outcome: Option<Outcome>,
    /// What its worker said about the result.
    pub summary: Option<String>,
    /// What its latest agent attempt was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brief: Option<Brief>,
    /// What all its agent attempts used. `cost` is the least certain of theirs, and `usd` adds up what is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Of a parent that is asked for alone: the same, with what the cards under it used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_usage: Option<Usage>,
    /// Its own git branch, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The latest commit on that branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// When its latest attempt began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Time>,
    /// What that attempt last said that it was doing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub milestone: Option<String>,
    /// When it was added.
    pub created: Time,
    /// The time of its latest event.
    pub updated: Time,
}

/// One of a card's outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Output {
    /// A file, folder or glob that it must write.
    Declared(String),
    /// A file that it wrote.
    Recorded(FileRecord),
}

/// The number of cards in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Counts {
    pub pending: u64,
    pub running: u64,
    pub waiting: u64,
    pub blocked: u64,
    pub done: u64,
    pub failed: u64,
    pub cancelled: u64,
    /// These are counted as pending too.
    pub stuck: u64,
}

internal! {
    impl Counts {
        fn of(state: &State) -> Self {
            let [pending, running, waiting, blocked, done, failed, cancelled] = CardState::ALL.map(|s| state.in_state(s).len());
            Self { pending, running, waiting, blocked, done, failed, cancelled, stuck: state.stuck().len() }
        }
    }
}
