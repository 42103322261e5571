//! What a worker says about its own attempt. The rules decide what comes of it.

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

/// How a worker says that its attempt ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "verb", rename_all = "snake_case")]
#[cfg_attr(not(feature = "internal"), non_exhaustive)]
pub enum Intent {
    /// The work is done, and can be verified.
    Complete {
        /// What came of it.
        summary: Option<String>,
        /// Files that it wrote beyond the card's declared outputs.
        outputs: Vec<String>,
    },
    /// There was nothing to do.
    Skip {
        /// Why not.
        text: String,
    },
    /// The work could not be done.
    Fail {
        /// Why not.
        text: String,
    },
    /// It cannot go on without an answer.
    Ask {
        /// The question.
        text: String,
    },
    /// Another agent should take the card.
    Handoff {
        /// That agent's name.
        agent: String,
        /// What it is told.
        text: String,
    },
    /// A reviewer has reached its verdict.
    Review {
        /// Whether the result passes.
        approved: bool,
        /// The reasons.
        text: String,
    },
}
