//! What readers are shown of a card, and of a board's columns.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{
    Brief, CardId, CardRef, CardSpec, CardState, FileRecord, Json, Outcome, Reason, Time, Usage,
};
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
    /// Its fields. Those that also stand below, where JSON shows them even when they are empty, are
    /// left empty here.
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
    /// The schema of its `result`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result_schema: Option<Json>,
    /// The value that was handed in for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    /// What its latest agent attempt was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brief: Option<Brief>,
    /// What all its agent attempts used. `cost` is the least certain of theirs, and `usd` adds up
    /// what is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The same as `usage`, with what the cards under it used. It is set only for a parent that is
    /// asked for alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_usage: Option<Usage>,
    /// Its own git branch, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The latest commit on that branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The commit that brought its work to its `merge` branch, unless that has been reverted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged: Option<String>,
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
pub struct Counts {
    /// Cards that have not started, or were returned.
    pub pending: u64,
    /// Cards that an attempt holds.
    pub running: u64,
    /// Cards whose children or reviewer are at work.
    pub waiting: u64,
    /// Cards that need a person, or something that is missing.
    pub blocked: u64,
    /// Cards that ended well.
    pub done: u64,
    /// Cards that used up their attempts.
    pub failed: u64,
    /// Cards that someone ended.
    pub cancelled: u64,
    /// Cards behind a dependency that failed or was cancelled. They are counted as pending too.
    pub stuck: u64,
}

internal!(
    #[doc(hidden)]
    impl Counts {
        /// Counts the cards of a board.
        fn of(state: &State) -> Self {
            let count = |column| state.in_state(column).len();
            Self {
                pending: count(CardState::Pending),
                running: count(CardState::Running),
                waiting: count(CardState::Waiting),
                blocked: count(CardState::Blocked),
                done: count(CardState::Done),
                failed: count(CardState::Failed),
                cancelled: count(CardState::Cancelled),
                stuck: state.stuck().len(),
            }
        }
    }
);
