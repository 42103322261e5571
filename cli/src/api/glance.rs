//! Views for a live display. Each is bounded, however large the board is.

use relevo_core::internal::{Dossier, Filter, Source, State};
use relevo_core::{Card, CardState, Counts, Result, Seq, Span, Time};
use relevo_projections::Audit;
use relevo_projections::attempts::AttemptRow;
use relevo_projections::batch::Batch;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::operation::Nothing;
use super::past::moment;
use super::views::refine;

const MOST_SEARCHED: usize = 5000;
const MOST_SHOWN: usize = 50;
const LARGEST_RUN: usize = 500;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HeadQuery {
    /// With `wait`: answer once the log no longer ends at this event
    after: Option<Seq>,
    /// For at most this long, up to 5m
    wait: Option<Span>,
}

#[derive(Serialize, JsonSchema)]
pub struct LogEnd {
    seq: Seq,
    /// The server's clock.
    now: Time,
}

pub fn head(call: &Call, HeadQuery { after, wait }: HeadQuery) -> Result<LogEnd> {
    let seq = call.host.engine.look(State::seq)?;
    call.wait_for_better(wait.filter(|_| after == Some(seq)));
    Ok(LogEnd {
        seq,
        now: Time::now(),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ColumnQuery {
    /// In the title, key, agent, summary or reason, in any letter case; or the id
    text: Option<String>,
    flow: Option<String>,
    agent: Option<String>,
    label: Option<String>,
    /// As it was at this time, or just after this event
    at: Option<String>,
    /// Cards of each state, up to 500 [default: 20]
    limit: Option<u16>,
}

#[derive(Serialize, JsonSchema)]
pub struct Columns {
    /// The last event that it reflects, and its time.
    seq: Seq,
    time: Option<Time>,
    counts: Counts,
    paused: bool,
    columns: Vec<Column>,
}

#[derive(Serialize, JsonSchema)]
struct Column {
    state: CardState,
    /// The oldest that are open, or the newest that have ended.
    cards: Vec<Card>,
    /// Whether there are more that were not looked at.
    more: bool,
}

pub fn columns(call: &Call, query: ColumnQuery) -> Result<Columns> {
    let Some(at) = &query.at else {
        let mut now = columns_of(&call.host.engine, &query)?;
        now.columns
            .iter_mut()
            .for_each(|column| refine(call, &mut column.cards));
        return Ok(now);
    };
    let _turn = call.long_read()?;
    columns_of(&moment(call, at)?.replay(call.host.engine.log())?, &query)
}

fn columns_of(source: &impl Source, query: &ColumnQuery) -> Result<Columns> {
    let limit = usize::from(query.limit.unwrap_or(20).min(500));
    let column = |state: CardState| {
        let (flow, agent, label, text) = (
            query.flow.clone(),
            query.agent.clone(),
            query.label.clone(),
            query.text.clone(),
        );
        let filter = Filter {
            state: Some(state),
            newest_first: state.has_ended(),
            flow,
            agent,
            label,
            text,
            ..Filter::default()
        };
        let (cards, next) = source.search(&filter, 0, limit, MOST_SEARCHED)?;
        Ok(Column {
            state,
            cards,
            more: next.is_some(),
        })
    };
    let (seq, counts, paused) = source.look(|state| {
        (
            state.seq(),
            Counts::of(state),
            state.pauses().any(|(flow, _)| flow.is_none()),
        )
    })?;
    let time = Audit::default()
        .page(source.events(), seq.saturating_sub(1), 1)?
        .events
        .first()
        .filter(|_| seq > 0)
        .map(|event| event.time);
    Ok(Columns {
        seq,
        time,
        counts,
        paused,
        columns: CardState::ALL
            .into_iter()
            .map(column)
            .collect::<Result<_>>()?,
    })
}

/// Blocked cards, and failures that nobody has acknowledged; up to fifty of each.
pub fn attention(call: &Call, _: Nothing) -> Result<Vec<Card>> {
    let cards = call.host.engine.look(|state| {
        let cards = state.needing_attention(MOST_SHOWN);
        cards.into_iter().map(|id| state.status(id)).collect()
    })?;
    Ok(call
        .host
        .engine
        .dossiers(cards)?
        .into_iter()
        .map(Dossier::card)
        .collect())
}

#[derive(Serialize, JsonSchema)]
pub struct Run {
    /// Parents first.
    cards: Vec<Card>,
    attempts: Vec<AttemptRow>,
    /// How many cards it has, of which the first 500 are listed.
    size: usize,
}

pub fn run(call: &Call, _: Nothing) -> Result<Run> {
    let (engine, top) = (&call.host.engine, call.card()?);
    let family = engine.look(move |state| state.resolve(&top).map(|top| state.family(top)))??;
    let batch = Batch::read(
        engine,
        0,
        0,
        Some(&family.iter().copied().take(LARGEST_RUN).collect()),
    )?
    .with_related(engine)?;
    let attempts = batch
        .cards
        .iter()
        .flat_map(|card| batch.attempts(card))
        .collect();
    Ok(Run {
        cards: batch.cards.into_iter().map(Dossier::card).collect(),
        attempts,
        size: family.len(),
    })
}
