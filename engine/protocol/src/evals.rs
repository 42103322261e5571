//! Requests and answers about evals, which try today's definitions on recorded attempts.

use relevo_core::CardId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::flags::named;

/// Which recorded attempts to take as cases.
#[derive(clap::Args, Clone, Serialize, Deserialize)]
#[command(next_help_heading = "Which cases")]
pub struct CaseFilter {
    /// Attempts from this time on, besides those that are kept
    #[arg(long, value_name = "TIME", default_value = "90d")]
    pub since: String,
    /// Attempts before this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Only failures, successes or kept
    #[arg(long, value_parser = named::<CaseSort>)]
    pub only: Option<CaseSort>,
    /// Only this card's
    #[arg(long, value_name = "ID")]
    pub card: Option<CardId>,
    /// Only failures in this group of `relevo failures`
    #[arg(long, value_name = "GROUP")]
    pub cause: Option<String>,
    /// Only those of this flow
    #[arg(long, value_name = "NAME")]
    pub flow: Option<String>,
    /// Only those of this step
    #[arg(long, value_name = "NAME")]
    pub step: Option<String>,
    /// Only those with this label
    #[arg(long)]
    pub label: Option<String>,
    /// At most this many of the latest failures
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub failures: usize,
    /// At most this many successes, spread over the period
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub successes: usize,
}

/// Why an attempt is a case.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CaseSort {
    Failures,
    Successes,
    Kept,
}

/// Asks for the cases of an agent or, without one, of the commands that the filter chooses.
#[derive(Serialize, Deserialize)]
pub struct CaseQuery {
    pub agent: Option<String>,
    pub filter: CaseFilter,
}

/// Keeps an attempt as a case, or stops keeping it.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Keeping {
    /// Which attempt [default: the last that failed, or else the last]
    pub attempt: Option<u32>,
    /// Stop keeping it, or without `attempt` all of the card's
    pub drop: bool,
}

/// How one candidate fared, in cases.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct EvalTally {
    /// The harness and the model that were asked for.
    pub candidate: String,
    pub fixed: usize,
    pub broke: usize,
    pub unchanged: usize,
    /// Its repeats disagree.
    pub unsteady: usize,
    pub not_judged: usize,
    pub usd: Option<f64>,
    pub run_ms: u64,
}

/// What the log keeps of an eval.
#[derive(Serialize, Deserialize)]
pub struct EvalRecord {
    /// The agent or the flow.
    pub subject: String,
    /// The hash of the agent's file.
    pub profile: Option<String>,
    pub version: Option<String>,
    pub tallies: Vec<EvalTally>,
}
