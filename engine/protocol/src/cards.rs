//! Requests and answers about cards.

use std::num::NonZeroUsize;

use relevo_core::internal::Answer;
use relevo_core::{Card, CardId, Code, Json};
use relevo_definitions::fields::{Parsed, Written};
use relevo_projections::attempts::AttemptRow;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::flags::named;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCards {
    /// `after` may name the key of any of them
    #[schemars(with = "Vec<Written>")]
    pub cards: Vec<Parsed>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ImportQuery {
    /// The file's name, for the place of an error
    pub name: Option<String>,
}

/// An import of a file that the store's holder reads itself.
#[derive(Serialize, Deserialize)]
pub struct LocalImport {
    pub file: std::path::PathBuf,
    /// What errors call it.
    pub name: String,
}

/// The cards that a request named.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    /// Of every card, in order.
    pub ids: Vec<CardId>,
    /// How many are new. The others had keys that were taken.
    pub added: usize,
}

impl From<Answer> for Imported {
    fn from(answer: Answer) -> Self {
        let added = match answer {
            Answer::Added(_, added) => added as usize,
            _ => 0,
        };
        Self {
            ids: answer.into_cards(),
            added,
        }
    }
}

/// What a person can do to a card. Each is the last word of its route.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Cancel,
    Retry,
    Hold,
    Release,
    Approve,
    Reject,
    Answer,
    Note,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Steering {
    pub text: Option<String>,
    /// The card's `attempts` when you saw it. If it has had another since, the request is refused
    pub attempt: Option<u32>,
    /// For an approval: the result's files hold your own corrections
    #[serde(default)]
    pub edited: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    /// What a step's `wait_for` names
    pub name: String,
    /// Any value, which becomes the result of a step that only waits
    pub data: Option<Json>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CardQuery {
    /// A state, or `stuck`
    pub state: Option<String>,
    /// Only the children of this card
    pub parent: Option<String>,
    pub flow: Option<String>,
    pub agent: Option<String>,
    pub label: Option<String>,
    /// In the title, key, agent, summary or reason, in any letter case; or the id
    pub text: Option<String>,
    /// As they were at this time, or just after this event
    pub at: Option<String>,
    #[serde(default)]
    pub newest_first: bool,
    /// The `next` of the page before
    #[serde(default)]
    pub after: CardId,
    /// At most this many, up to 1000. A page can have fewer, or none, and still have a `next`
    pub limit: Option<NonZeroUsize>,
}

/// One page of a list of cards.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CardPage {
    pub cards: Vec<Card>,
    /// The `after` of the next page, if there may be one.
    pub next: Option<CardId>,
}

/// A card and those under it.
#[derive(Serialize, JsonSchema)]
pub struct Run {
    /// Parents first.
    pub cards: Vec<Card>,
    pub attempts: Vec<AttemptRow>,
    /// How many cards it has, of which the first 500 are listed.
    pub size: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogQuery {
    /// Which attempt [default: the latest]
    pub attempt: Option<u32>,
    /// The `next` of the piece before; a negative one counts from the end
    #[serde(default)]
    pub offset: i64,
    /// An agent's transcript as its client wrote it
    #[serde(default)]
    pub raw: bool,
}

/// A piece of an attempt's log.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct LogPiece {
    pub attempt: u32,
    pub text: String,
    /// The exact bytes, in hexadecimal, if they are not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hex: Option<String>,
    pub offset: u64,
    pub next: u64,
    /// Whether the log goes on, or still may.
    pub more: bool,
    /// Whether this server has a log of that attempt.
    pub found: bool,
}

impl LogPiece {
    /// Exactly what the attempt wrote.
    pub fn bytes(&self) -> Vec<u8> {
        let exact = self
            .hex
            .as_ref()
            .and_then(|hex| const_hex::decode(hex).ok());
        exact.unwrap_or_else(|| self.text.clone().into_bytes())
    }
}

#[derive(clap::Args, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Instead of an ID, every failed card that matches")]
pub struct RetryFilter {
    /// With no other filter: all of them
    #[arg(long)]
    pub all: bool,
    /// Take cancelled cards instead of failed ones
    #[arg(long)]
    pub cancelled: bool,
    /// Ended from this time on
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Ended before this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// With this reason code, like exit_status
    #[arg(long, value_parser = named::<Code>)]
    pub code: Option<Code>,
    /// In this group of `relevo failures`
    #[arg(long, value_name = "GROUP")]
    pub cause: Option<String>,
    /// With this in the reason's message, in any letter case
    #[arg(long)]
    pub text: Option<String>,
    /// Of this flow
    #[arg(long, value_name = "NAME")]
    pub flow: Option<String>,
    /// Of this agent
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Last run on this harness
    #[arg(long, value_name = "NAME")]
    pub harness: Option<String>,
    /// With this label
    #[arg(long)]
    pub label: Option<String>,
    /// Only list them
    #[arg(long)]
    pub dry_run: bool,
}

/// A card that a filter chose to retry.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Retried {
    pub id: CardId,
    pub title: String,
    /// Why it was not retried.
    pub refused: Option<String>,
}

/// A person's version of a text file that awaits their review.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    /// The attempt that submitted it
    pub attempt: u32,
    pub path: String,
    /// Its whole new content
    pub text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Older {
    /// Only cards below this id: the `next` of the page before
    pub before: Option<CardId>,
}
