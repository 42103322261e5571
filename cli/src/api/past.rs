//! The audit trail, lineage, stats and the rows of exports.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use relevo_core::internal::{Plan, Source};
use relevo_core::{CardId, CardRef, Change, Error, ErrorKind, Event, Result, Seq, Time};
use relevo_definitions::names::unknown;
use relevo_definitions::stamp::Stamp;
use relevo_definitions::times::{Toward, parse_time};
use relevo_projections::attempts::AttemptRow;
use relevo_projections::batch::{Batch, run_of};
use relevo_projections::export::{RowPage, Selection, Table};
use relevo_projections::lineage::Lineage;
use relevo_projections::stats::{Grouping, Stats, StatsQuery};
use relevo_projections::{Audit, Moment, describe};
use relevo_runner::describe_file;
use relevo_service::planner;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::operation::{Content, Nothing};
use super::router::Failure;
use crate::commands::ReplayReport;

pub const BYTES: &str = "application/octet-stream";
const EVENTS_A_PAGE: usize = 1000;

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

impl EventFilter {
    pub fn cards(&self, call: &Call) -> Result<Option<BTreeSet<CardId>>> {
        let engine = &call.host.engine;
        let run = self
            .run
            .as_deref()
            .map(|run| run_of(engine, run.into()))
            .transpose()?;
        let Some(card) = self.card.as_deref().map(CardRef::from) else {
            return Ok(run);
        };
        let card = engine.look(move |state| state.resolve(&card))??;
        Ok(Some(
            [card]
                .into_iter()
                .filter(|card| run.as_ref().is_none_or(|run| run.contains(card)))
                .collect(),
        ))
    }

    pub fn audit(self, call: &Call) -> Result<Audit> {
        if let Some(kind) = self
            .kind
            .as_deref()
            .filter(|kind| !Change::KINDS.contains(kind))
        {
            return Err(unknown("kind of event", kind, Change::KINDS));
        }
        let mut audit = Audit::default();
        audit.cards = self.cards(call)?;
        (audit.actor, audit.kind, audit.text) = (self.actor, self.kind, self.text);
        audit.file = self.file.map(|path| call.host.workspace.as_recorded(&path));
        (audit.since, audit.until) = (past_time(self.since)?, past_time(self.until)?);
        Ok(audit)
    }
}

pub fn past_time(text: Option<String>) -> Result<Option<Time>> {
    text.map(|text| parse_time(&text, Toward::Past)).transpose()
}

pub fn moment(call: &Call, text: &str) -> Result<Moment> {
    let Ok(seq) = text.parse() else {
        return parse_time(text, Toward::Past).map(Moment::Time);
    };
    let last = call.host.engine.look(|state| state.seq())?;
    if seq > last || (seq > 0 && text.starts_with('0')) {
        return Err(Error::invalid(format!(
            "`{text}` is no event of this log, which ends at {last}"
        ))
        .with_hint("a time of day is written like 03:00"));
    }
    Ok(Moment::Event(seq))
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
    events: Vec<Told>,
    /// The `after` of the next page.
    next: Seq,
    more: bool,
}

#[derive(Serialize, JsonSchema)]
struct Told {
    #[serde(flatten)]
    event: Event,
    /// The event in a phrase for people, whose wording may change.
    says: String,
}

pub fn events(
    call: &Call,
    EventQuery {
        filter,
        after,
        newest_first,
        limit,
    }: EventQuery,
) -> Result<EventPage> {
    let (audit, engine, limit) = (
        filter.audit(call)?,
        &call.host.engine,
        limit.map_or(EVENTS_A_PAGE, |limit| limit.get().min(EVENTS_A_PAGE)),
    );
    let page = if newest_first {
        audit.page_back(engine, if after == 0 { Seq::MAX } else { after }, limit)
    } else {
        audit.page_in(engine, after, limit)
    }?;
    let events = page
        .events
        .into_iter()
        .map(|event| Told {
            says: describe(&event.change),
            event,
        })
        .collect();
    Ok(EventPage {
        events,
        next: page.next,
        more: page.more,
    })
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

pub fn rows(call: &Call, query: RowQuery) -> Result<RowPage> {
    let selection = Selection {
        audit: query.filter.audit(call)?,
        between: (query.after, query.upto.unwrap_or(Seq::MAX)),
    };
    selection.page(&call.host.engine, query.table, query.cursor)
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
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

pub fn stats(
    call: &Call,
    StatsRequest {
        by,
        since,
        until,
        agent,
        flow,
        label,
        run,
    }: StatsRequest,
) -> Result<Vec<Stats>> {
    let _turn = call.long_read()?;
    let cards = run
        .map(|run| run_of(&call.host.engine, run.as_str().into()))
        .transpose()?;
    StatsQuery {
        by,
        since: past_time(since)?,
        until: past_time(until)?,
        agent,
        flow,
        label,
        cards,
    }
    .answer(&call.host.engine)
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

pub fn lineage(call: &Call, query: LineageQuery) -> Result<Lineage> {
    let _turn = call.long_read()?;
    let (host, at) = (
        &call.host,
        query.at.as_deref().map(|at| moment(call, at)).transpose()?,
    );
    let path = host.workspace.as_recorded(&query.path);
    let on_disk = host.workspace.root.join(&path);
    let changed = Stamp::of(&on_disk)
        .filter(|_| at.is_none())
        .map_or_else(Time::now, |stamp| stamp.changed());
    let now = at
        .is_none()
        .then(|| describe_file(&host.workspace.root, &path))
        .flatten();
    let mut lineage = Lineage::of(
        &host.engine,
        &path,
        at,
        now.clone().map(|file| (file, changed)),
    )?;
    // So that this tells nobody about a file that no card has had to do with.
    if lineage
        .versions
        .iter()
        .all(|version| version.seq.is_none() && version.suspect.is_none())
    {
        let when = if at.is_some() { " by then" } else { "" };
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("no version of {path} was recorded{when}"),
        )
        .with_hint("a file is recorded when a card names it in `inputs` or `outputs`"));
    }
    if query.diff {
        let limit = u64::from(host.workspace.settings.current().limits.file_mib) << 20;
        let unrecorded = |hash: &str| {
            now.as_ref()
                .filter(|file| file.hash == hash && file.bytes <= limit)?;
            std::fs::read(&on_disk)
                .ok()
                .filter(|content| !host.redactor().finds_secret(content))
        };
        lineage.add_diffs(|hash| {
            host.blobs
                .get(hash)
                .ok()
                .flatten()
                .or_else(|| unrecorded(hash))
        });
    }
    Ok(lineage)
}

pub fn content(call: &Arc<Call>, _: Nothing) -> Result<Content> {
    let kept = call
        .host
        .blobs
        .get(call.param("hash"))
        .map_err(|error| Error::io("read from", &call.host.workspace.store, error))?;
    kept.map(|bytes| Content {
        media_type: BYTES,
        body: bytes.into(),
    })
    .ok_or_else(|| {
        Error::new(ErrorKind::NotFound, "only the hash of that version is kept")
            .with_hint("it was past its retention, was over `limits.file_mib`, or held a secret")
    })
}

pub fn attempts(call: &Call, _: Nothing) -> Result<Vec<AttemptRow>> {
    let id = call.host.engine.dossier(call.card()?)?.status.id;
    call.require_in_own_run(id)?;
    let batch = Batch::read(&call.host.engine, 0, 0, Some(&[id].into()))?
        .with_related(&call.host.engine)?;
    Ok(batch
        .cards
        .iter()
        .flat_map(|card| batch.attempts(card))
        .collect())
}

#[derive(Deserialize)]
pub struct PlanQuery {
    claimed: Seq,
}

/// The plan of a past attempt, from the board as it was when that was claimed.
pub fn recorded_plan(call: &Call, PlanQuery { claimed }: PlanQuery) -> Result<Plan> {
    call.require_not_agent()?;
    let (host, id) = (
        &call.host,
        call.host.engine.dossier(call.card()?)?.status.id,
    );
    let then = Moment::Event(claimed).replay(host.engine.log())?;
    planner::plan(
        &then,
        &host.workspace,
        &host.workspace.settings.current(),
        &then.dossier(id.into())?,
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewReplay {
    /// Which attempt [default: the last that failed, or else the last]
    attempt: Option<u32>,
    /// Use today's profile, flow or fields with the recorded inputs
    #[serde(default)]
    current: bool,
    harness: Option<String>,
    model: Option<String>,
}

/// In a process of its own, since a replay is a board of its own.
pub fn replay(
    call: &Call,
    NewReplay {
        attempt,
        current,
        harness,
        model,
    }: NewReplay,
) -> Result<ReplayReport> {
    let (host, id, _turn) = (
        &call.host,
        call.host.engine.dossier(call.card()?)?.status.id,
        call.long_read()?,
    );
    call.require_not_agent()?;
    let options = [
        ("attempt", attempt.map(|number| number.to_string())),
        ("harness", harness),
        ("model", model),
    ];
    let options = options
        .into_iter()
        .filter_map(|(name, value)| Some(format!("--{name}={}", value?)))
        .chain(current.then(|| "--current".to_owned()));
    let mut command = std::process::Command::new(&host.program);
    command
        .arg("-C")
        .arg(&host.workspace.root)
        .args(["--json", "replay", &id.to_string()])
        .args(options)
        .env_remove("RELEVO_TOKEN");
    let output = command
        .output()
        .map_err(|error| Error::invalid(format!("the replay cannot be started: {error}")))?;
    serde_json::from_slice(&output.stdout).map_err(|_| {
        let said = String::from_utf8_lossy(&output.stderr);
        serde_json::from_str(said.lines().last().unwrap_or_default()).map_or_else(
            |_| Error::new(ErrorKind::Failed, said.trim()),
            |Failure { error }| error,
        )
    })
}
