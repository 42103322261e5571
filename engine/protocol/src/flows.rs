//! Requests and answers about flows and agents.

use std::collections::BTreeMap;

use relevo_core::{CardId, CardState, Error, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A flow, and how it has fared.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct FlowView {
    pub name: String,
    pub file: String,
    pub description: String,
    pub steps: Vec<String>,
    /// With their defaults.
    pub params: BTreeMap<String, Option<String>>,
    pub schedule: Option<String>,
    pub timezone: Option<String>,
    /// Its next three firings.
    pub next: Vec<Time>,
    pub watch: Option<String>,
    pub tasks: Option<String>,
    pub enabled: bool,
    pub paused: bool,
    /// Why it cannot run, if it cannot.
    pub error: Option<Error>,
    pub last_run: Option<Time>,
    pub last_card: Option<CardId>,
    pub last_state: Option<CardState>,
    pub last_success: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    /// `item` stands for a watched file
    #[serde(default)]
    pub params: BTreeMap<String, String>,
    /// Like 2027-01-03 [default: today]
    pub date: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBackfill {
    /// The first day, like 2027-01-03
    pub from: String,
    /// The last day [default: today]
    pub to: Option<String>,
    #[serde(default)]
    pub params: BTreeMap<String, String>,
    /// Only say which days would run
    #[serde(default)]
    pub dry_run: bool,
}

/// One day of a backfill.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BackfilledDay {
    pub date: String,
    /// Its run, unless it cannot have one or this is a dry run.
    pub run: Option<CardId>,
    /// Whether it had that run already, done or under way.
    pub had_run: bool,
    /// Why it cannot have one.
    pub error: Option<Error>,
}

/// What came of a webhook's delivery.
#[derive(Default, Serialize, JsonSchema)]
pub struct Received {
    /// The run that it started, now or when it first came.
    pub run: Option<CardId>,
    /// Whether it had come before.
    pub repeated: bool,
    /// Why it starts no run.
    pub ignored: Option<String>,
}

/// An agent that a card can name.
#[derive(Serialize, JsonSchema)]
pub struct AgentView {
    pub name: String,
    pub file: String,
    pub description: String,
    pub version: Option<String>,
    /// The items under its heading "Lessons", oldest first.
    pub lessons: Vec<String>,
}
