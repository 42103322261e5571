//! Requests and answers about what has happened: events, exports, stats, lineage and replays.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use relevo_core::{Event, Seq};
use relevo_projections::attempts::AttemptRow;
use relevo_projections::export::{Format, Table};
use relevo_projections::stats::Grouping;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::flags::named;

/// Which events.
#[derive(clap::Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[command(next_help_heading = "Filters")]
pub struct EventFilter {
    /// Only this card's
    #[arg(long, value_name = "ID")]
    pub card: Option<String>,
    /// Only this card's and those of the cards under it
    #[arg(long, value_name = "ID")]
    pub run: Option<String>,
    /// Only this actor's, like user:ana; or a whole sort's, like worker
    #[arg(long)]
    pub actor: Option<String>,
    /// Only this kind, like failed
    #[arg(long)]
    pub kind: Option<String>,
    /// Only those that name this file, or one in this folder or glob
    #[arg(long, value_name = "PATH")]
    pub file: Option<String>,
    /// Only those with this text in them, in any letter case
    #[arg(long)]
    pub text: Option<String>,
    /// From this time on: 2h, yesterday, monday, 2027-01-03 08:00
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Before this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventQuery {
    #[serde(flatten)]
    pub filter: EventFilter,
    /// Go on from this sequence number: the `next` of the page before
    #[serde(default)]
    pub after: Seq,
    #[serde(default)]
    pub newest_first: bool,
    /// At most this many, up to 1000. A page can have fewer, or none, while `more` is true
    pub limit: Option<NonZeroUsize>,
}

/// Some of an audit trail.
#[derive(Serialize, JsonSchema)]
pub struct EventPage {
    /// It can be empty although there are more.
    pub events: Vec<Told>,
    /// The `after` of the next page.
    pub next: Seq,
    pub more: bool,
}

/// An event, with what it says in words.
#[derive(Serialize, JsonSchema)]
pub struct Told {
    #[serde(flatten)]
    pub event: Event,
    /// The event in a phrase for people, whose wording may change.
    pub says: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StreamQuery {
    #[serde(flatten)]
    pub filter: EventFilter,
    /// Start after this sequence number [default: with the next new event]
    pub after: Option<Seq>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportQuery {
    pub format: Format,
    pub table: Option<Table>,
    #[serde(flatten)]
    pub filter: EventFilter,
    /// Only what has an event after this sequence number
    #[serde(default)]
    pub after: Seq,
    /// Later events are left out [default: where the log ends now]
    pub upto: Option<Seq>,
}

/// Asks for one page of an export.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RowQuery {
    pub table: Table,
    #[serde(flatten)]
    pub filter: EventFilter,
    /// Only what has an event after this sequence number.
    #[serde(default)]
    pub after: Seq,
    /// Later events are left out.
    pub upto: Option<Seq>,
    /// The `next` of the page before.
    #[serde(default)]
    pub cursor: u64,
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatsRequest {
    /// A row for each agent, version, flow, run, harness, model, label, day or month
    #[arg(long, value_parser = named::<Grouping>)]
    pub by: Option<Grouping>,
    /// Attempts that began from this time on: 7d, 'last month', 2027-01-03
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Attempts that began before this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Only this flow's
    #[arg(long, value_name = "NAME")]
    pub flow: Option<String>,
    /// Only those of cards with this label, or under one
    #[arg(long)]
    pub label: Option<String>,
    /// Only this card's and those of the cards under it
    #[arg(long, value_name = "ID")]
    pub run: Option<String>,
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LineageQuery {
    /// The file
    pub path: String,
    /// As far as was known at this time, or just after this event
    #[arg(long, value_name = "TIME|SEQ")]
    pub at: Option<String>,
    /// Show what each change changed
    #[arg(long)]
    #[serde(default)]
    pub diff: bool,
}

#[derive(clap::Args, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FailureQuery {
    /// From this time on [default: 7d]
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Before this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DigestQuery {
    /// From this time on [default: 24h]
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
}

/// Asks for the plan of a past attempt.
#[derive(Deserialize)]
pub struct PlanQuery {
    /// The event that claimed the attempt.
    pub claimed: Seq,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewReplay {
    /// Which attempt [default: the last that failed, or else the last]
    pub attempt: Option<u32>,
    /// Use today's profile, flow or fields with the recorded inputs
    #[serde(default)]
    pub current: bool,
    pub harness: Option<String>,
    pub model: Option<String>,
}

/// What came of a replay, beside what came of the attempt.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// Whether it ended in the same way, for the same reason code.
    pub same: bool,
    pub then: AttemptRow,
    pub now: AttemptRow,
    pub differences: Vec<Difference>,
    /// The scratch copy, if it was kept.
    pub dir: Option<PathBuf>,
    /// Whether it had copies only of the files that its card declares, and links to the rest.
    #[serde(default)]
    pub is_partial: bool,
    /// Whether an agent reviewed the replay's work, and gave a verdict.
    #[serde(default)]
    pub was_reviewed: bool,
}

/// Something that is not as it was when the attempt ran.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    pub what: String,
    /// Whether the replay had today's version, rather than the recorded one.
    pub in_replay: bool,
    pub then: Option<String>,
    pub now: Option<String>,
    pub diff: Option<String>,
}
