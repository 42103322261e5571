//! Views for a live display. Each answer is of a bounded size, however large the board is.

use relevo_core::internal::{Dossier, Filter, Source, State};
use relevo_core::{CardId, CardState, Counts, Result, Seq, Time};
use relevo_projections::Audit;
use relevo_projections::batch::Batch;
use relevo_protocol::board::{
    Attention, AttentionQuery, Column, ColumnQuery, Columns, FailureAlert, LikeFailures, LogEnd,
};
use relevo_protocol::cards::{CardPage, Older, Run};

use super::events::moment;
use super::views;
use crate::board::OpenBoard;
use crate::caller::Caller;

const USUAL_ATTENTION: u16 = 50;
const MOST_ATTENTION: u16 = 1000;
const RUNS_IN_A_PAGE: usize = 60;
const CARDS_SEARCHED_FOR_RUNS: CardId = 200_000;
const CARDS_SEARCHED_FOR_MERGES: usize = 2000;
const USUAL_COLUMN: u16 = 20;
const LONGEST_COLUMN: u16 = 500;
const LARGEST_RUN: usize = 2000;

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

/// Blocked cards, and failures that nobody has dismissed.
pub fn attention(board: &OpenBoard, query: AttentionQuery) -> Result<Attention> {
    let limit = usize::from(query.limit.unwrap_or(USUAL_ATTENTION).min(MOST_ATTENTION));
    let (mut view, blocked, alerts) = board.engine.look(move |state| {
        let mut blocked = state.needing_attention(limit);
        blocked.retain(|card| state.state_of(*card) == CardState::Blocked);
        let blocked_count = state
            .blockages()
            .flat_map(|(_, causes)| causes.iter())
            .map(|cause| cause.count)
            .sum();
        let alerts: Vec<_> = state
            .unseen_failures()
            .map(|(key, causes)| (key.to_owned(), Vec::from_iter(causes.iter())))
            .collect();
        let view = Attention {
            seq: state.seq(),
            blocked: Vec::new(),
            blocked_count,
            failures: Vec::new(),
            failed_count: 0,
        };
        (view, blocked, alerts)
    })?;
    view.blocked = board
        .engine
        .dossiers_of(blocked)?
        .into_iter()
        .map(Dossier::card)
        .collect();

    let mut room = limit;
    for (key, mut causes) in alerts {
        let count = causes.iter().map(|cause| cause.count).sum();
        view.failed_count += count;
        causes.sort_by_key(|cause| cause.card);
        causes.truncate(room);
        room -= causes.len();
        if !causes.is_empty() {
            let shown = causes.iter().map(|cause| {
                Ok(LikeFailures {
                    card: board.dossier(cause.card)?.card(),
                    count: cause.count,
                })
            });
            view.failures.push(FailureAlert {
                key,
                count,
                causes: shown.collect::<Result<_>>()?,
            });
        }
    }
    Ok(view)
}

/// The runs of a flow, newest first, with what each has used.
pub fn runs_of_flow(
    board: &OpenBoard,
    caller: &Caller,
    flow: &str,
    page: Older,
) -> Result<CardPage> {
    let flow = flow.to_owned();
    let (runs, next) = board.engine.look(move |state| {
        let is_of_flow = |card| state.flow_of(card) == Some(flow.as_str());
        let is_run =
            |card: &CardId| is_of_flow(*card) && !state.lineage(*card).skip(1).any(is_of_flow);
        let end = page
            .before
            .unwrap_or(CardId::MAX)
            .min(state.card_count() + 1);
        let start = end.saturating_sub(CARDS_SEARCHED_FOR_RUNS).max(1);
        let runs: Vec<_> = (start..end)
            .rev()
            .filter(is_run)
            .take(RUNS_IN_A_PAGE)
            .collect();
        let reached = runs.get(RUNS_IN_A_PAGE - 1).copied().unwrap_or(start);
        (runs, Some(reached).filter(|reached| *reached > 1))
    })?;
    let cards = runs
        .iter()
        .map(|run| views::show(board, caller, &run.to_string()))
        .collect::<Result<_>>()?;
    Ok(CardPage { cards, next })
}

/// The cards of the merge queues, newest first.
pub fn merges(board: &OpenBoard, page: Older) -> Result<CardPage> {
    let newest_first = Filter {
        newest_first: true,
        ..Filter::default()
    };
    let (mut cards, next) = board.engine.page(
        &newest_first,
        page.before.unwrap_or(0),
        CARDS_SEARCHED_FOR_MERGES,
    )?;
    cards.retain(|card| card.fields.merges.is_some());
    board.refine_cards(&mut cards);
    Ok(CardPage { cards, next })
}

/// A card and those under it, with their attempts.
pub fn run(board: &OpenBoard, caller: &Caller, name: &str) -> Result<Run> {
    let engine = &board.engine;
    let top = caller.find_card(board, name)?;
    let family = engine.look(move |state| -> Result<_> {
        let top = state.resolve(&top)?;
        let mut family = state.family(top);
        // If some must be left out, those in trouble stay.
        family.sort_by_key(|card| {
            *card != top
                && !matches!(
                    state.state_of(*card),
                    CardState::Failed | CardState::Blocked
                )
        });
        Ok(family)
    })??;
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
