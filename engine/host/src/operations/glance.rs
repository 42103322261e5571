//! Views for a live display. Each answer is of a bounded size, however large the board is.

use relevo_core::internal::{Dossier, Filter, Source, State};
use relevo_core::{Card, CardState, Counts, Result, Seq, Time};
use relevo_projections::Audit;
use relevo_projections::batch::Batch;
use relevo_protocol::board::{Column, ColumnQuery, Columns, LogEnd};
use relevo_protocol::cards::Run;

use super::events::moment;
use crate::board::OpenBoard;
use crate::caller::Caller;

const MOST_SHOWN: usize = 50;
const USUAL_COLUMN: u16 = 20;
const LONGEST_COLUMN: u16 = 500;
const LARGEST_RUN: usize = 500;

/// Where the log ends.
pub fn head(board: &OpenBoard) -> Result<LogEnd> {
    Ok(LogEnd {
        seq: board.engine.look(State::seq)?,
        now: Time::now(),
    })
}

/// The first matching cards of each state.
pub fn columns(board: &OpenBoard, query: &ColumnQuery) -> Result<Columns> {
    if let Some(at) = &query.at {
        let past = moment(board, at)?.replay(&board.engine)?;
        return columns_of(&past, query);
    }
    let mut present = columns_of(&board.engine, query)?;
    for column in &mut present.columns {
        board.refine_cards(&mut column.cards);
    }
    Ok(present)
}

fn columns_of(source: &impl Source, query: &ColumnQuery) -> Result<Columns> {
    let mut view = source.look(|state| Columns {
        seq: state.seq(),
        time: None,
        counts: Counts::of(state),
        paused: state.pauses().any(|(flow, _)| flow.is_none()),
        columns: Vec::new(),
    })?;
    view.time = time_of(source, view.seq)?;
    for state in CardState::ALL {
        view.columns.push(column(source, query, state)?);
    }
    Ok(view)
}

fn time_of(source: &impl Source, seq: Seq) -> Result<Option<Time>> {
    if seq == 0 {
        return Ok(None);
    }
    let page = Audit::default().page(source.events(), seq - 1, 1)?;
    Ok(page.events.first().map(|event| event.time))
}

fn column(source: &impl Source, query: &ColumnQuery, state: CardState) -> Result<Column> {
    let filter = Filter {
        state: Some(state),
        newest_first: state.has_ended(),
        flow: query.flow.clone(),
        agent: query.agent.clone(),
        label: query.label.clone(),
        text: query.text.clone(),
        ..Filter::default()
    };
    let limit = query.limit.unwrap_or(USUAL_COLUMN).min(LONGEST_COLUMN);
    let (cards, next) = source.search(&filter, 0, limit.into(), usize::MAX)?;
    Ok(Column {
        state,
        cards,
        more: next.is_some(),
    })
}

/// Blocked cards, and failures that nobody has acknowledged: up to fifty of each.
pub fn attention(board: &OpenBoard) -> Result<Vec<Card>> {
    let cards = board.engine.look(|state| {
        let cards = state.needing_attention(MOST_SHOWN);
        cards.into_iter().map(|id| state.status(id)).collect()
    })?;
    Ok(board
        .engine
        .dossiers(cards)?
        .into_iter()
        .map(Dossier::card)
        .collect())
}

/// A card and those under it, with their attempts.
pub fn run(board: &OpenBoard, caller: &Caller, name: &str) -> Result<Run> {
    let engine = &board.engine;
    let top = caller.find_card(board, name)?;
    let family = engine.look(move |state| state.resolve(&top).map(|top| state.family(top)))??;
    let listed = family.iter().copied().take(LARGEST_RUN).collect();
    let batch = Batch::read(engine, 0, 0, Some(&listed))?.with_related(engine)?;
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
