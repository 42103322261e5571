//! The audit trail, lineage, stats and the rows of exports.

use relevo_core::internal::{Plan, Source};
use relevo_core::{Change, Error, ErrorKind, Result, Seq, Time};
use relevo_definitions::names::unknown;
use relevo_definitions::stamp::Stamp;
use relevo_definitions::times::{Toward, parse_time};
use relevo_projections::attempts::AttemptRow;
use relevo_projections::batch::{Batch, run_of};
use relevo_projections::export::{RowPage, Selection, Table};
use relevo_projections::lineage::Lineage;
use relevo_projections::stats::{Grouping, Stats, StatsQuery};
use relevo_projections::{Audit, AuditPage, Moment};
use relevo_runner::describe_file;
use relevo_service::planner;
use serde::{Deserialize, Serialize};

use super::call::Call;

const EVENTS_A_PAGE: usize = 1000;

/// Which events.
#[derive(clap::Args, Clone, Default, Serialize, Deserialize)]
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

impl EventFilter {
    pub fn audit(self, call: &Call) -> Result<Audit> {
        if let Some(kind) = self.kind.as_deref().filter(|kind| !Change::KINDS.contains(kind)) {
            return Err(unknown("kind of event", kind, Change::KINDS));
        }
        let engine = &call.host.engine;
        let card = self.card.map(|card| engine.look(move |state| state.resolve(&card.as_str().into()))?).transpose()?;
        let run = self.run.map(|run| run_of(engine, run.as_str().into())).transpose()?;
        let mut audit = Audit::default();
        audit.cards = match card {
            Some(card) => {
                Some([card].into_iter().filter(|card| run.as_ref().is_none_or(|run| run.contains(card))).collect())
            }
            None => run,
        };
        (audit.actor, audit.kind, audit.text) = (self.actor, self.kind, self.text);
        audit.file = self.file.map(|path| call.host.workspace.as_recorded(&path));
        (audit.since, audit.until) = (past_time(self.since)?, past_time(self.until)?);
        Ok(audit)
    }
}

pub fn past_time(text: Option<String>) -> Result<Option<Time>> {
    text.map(|text| parse_time(&text, Toward::Past)).transpose()
}

pub fn moment(text: &str) -> Result<Moment> {
    text.parse().map(Moment::Event).or_else(|_| parse_time(text, Toward::Past).map(Moment::Time))
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventQuery {
    #[serde(flatten)]
    pub filter: EventFilter,
    /// Only events after this sequence number: the `next` of the page before
    #[serde(default)]
    pub after: Seq,
}

pub fn events(call: &Call) -> Result<AuditPage> {
    let query: EventQuery = call.query()?;
    query.filter.audit(call)?.page_in(&call.host.engine, query.after, EVENTS_A_PAGE)
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RowQuery {
    pub table: Table,
    #[serde(flatten)]
    pub filter: EventFilter,
    /// Only what has an event after this sequence number
    #[serde(default)]
    pub after: Seq,
    /// Later events are left out
    pub upto: Option<Seq>,
    /// The `next` of the page before
    #[serde(default)]
    pub cursor: u64,
}

pub fn rows(call: &Call) -> Result<RowPage> {
    let query: RowQuery = call.query()?;
    let selection =
        Selection { audit: query.filter.audit(call)?, between: (query.after, query.upto.unwrap_or(Seq::MAX)) };
    selection.page(&call.host.engine, query.table, query.cursor)
}

#[derive(clap::Args, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatsRequest {
    /// A row for each agent, version, flow, run, harness, model, label, day or month
    #[arg(long, value_parser = crate::commands::named::<Grouping>)]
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

pub fn stats(call: &Call) -> Result<Vec<Stats>> {
    let StatsRequest { by, since, until, agent, flow, label, run } = call.query()?;
    let cards = run.map(|run| run_of(&call.host.engine, run.as_str().into())).transpose()?;
    StatsQuery { by, since: past_time(since)?, until: past_time(until)?, agent, flow, label, cards }
        .answer(&call.host.engine)
}

#[derive(clap::Args, Serialize, Deserialize)]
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

pub fn lineage(call: &Call) -> Result<Lineage> {
    let query: LineageQuery = call.query()?;
    let (host, at) = (&call.host, query.at.as_deref().map(moment).transpose()?);
    let path = host.workspace.as_recorded(&query.path);
    let on_disk = host.workspace.root.join(&path);
    let changed = Stamp::of(&on_disk).filter(|_| at.is_none()).map_or_else(Time::now, |stamp| stamp.changed());
    let now = at.is_none().then(|| describe_file(&host.workspace.root, &path)).flatten();
    let mut lineage = Lineage::of(&host.engine, &path, at, now.clone().map(|file| (file, changed)))?;
    // So that this tells nobody about a file that no card has had to do with.
    if lineage.versions.iter().all(|version| version.seq.is_none() && version.suspect.is_none()) {
        let when = if at.is_some() { " by then" } else { "" };
        return Err(Error::new(ErrorKind::NotFound, format!("no version of {path} was recorded{when}"))
            .with_hint("a file is recorded when a card names it in `inputs` or `outputs`"));
    }
    if query.diff {
        let limit = u64::from(host.workspace.settings.current().limits.file_mib) << 20;
        let unrecorded = |hash: &str| {
            now.as_ref().filter(|file| file.hash == hash && file.bytes <= limit)?;
            std::fs::read(&on_disk).ok().filter(|content| !host.redactor().finds_secret(content))
        };
        lineage.add_diffs(|hash| host.blobs.get(hash).ok().flatten().or_else(|| unrecorded(hash)));
    }
    Ok(lineage)
}

pub fn content(call: &Call) -> Result<Vec<u8>> {
    let kept = call
        .host
        .blobs
        .get(call.param("hash"))
        .map_err(|error| Error::io("read from", &call.host.workspace.store, error))?;
    kept.ok_or_else(|| {
        Error::new(ErrorKind::NotFound, "only the hash of that version is kept")
            .with_hint("it was past its retention, was over `limits.file_mib`, or held a secret")
    })
}

pub fn attempts(call: &Call) -> Result<Vec<AttemptRow>> {
    let id = call.host.engine.dossier(call.card()?)?.status.id;
    call.require_in_own_run(id)?;
    let batch = Batch::read(&call.host.engine, 0, 0, Some(&[id].into()))?.with_related(&call.host.engine)?;
    Ok(batch.cards.iter().flat_map(|card| batch.attempts(card)).collect())
}

/// The plan of a past attempt, from the board as it was when that was claimed.
pub fn recorded_plan(call: &Call) -> Result<Plan> {
    #[derive(Deserialize)]
    struct Query {
        claimed: Seq,
    }
    call.require_not_agent()?;
    let (host, id) = (&call.host, call.host.engine.dossier(call.card()?)?.status.id);
    let then = Moment::Event(call.query::<Query>()?.claimed).replay(host.engine.log())?;
    planner::plan(&then, &host.workspace, &host.workspace.settings.current(), &then.dossier(id.into())?)
}
