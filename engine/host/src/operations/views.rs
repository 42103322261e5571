//! Reading cards and the board, as they are now or as they were.

use relevo_core::internal::{Dossier, Filter, Source};
use relevo_core::{Card, CardId, CardRef, CardState, Error, Executor, Result, Usage, Why};
use relevo_definitions::names::unknown;
use relevo_projections::Board;
use relevo_protocol::board::BoardQuery;
use relevo_protocol::cards::{CardPage, CardQuery};

use super::events::moment;
use crate::board::OpenBoard;
use crate::caller::Caller;

const LARGEST_PAGE: usize = 1000;
/// Bounds the time that one page takes when few cards match.
const MOST_EXAMINED: usize = 20_000;
const STUCK: &str = "stuck";

/// One card, with what the cards under it have used.
pub fn show(board: &OpenBoard, caller: &Caller, name: &str) -> Result<Card> {
    let mut card = board.card(caller.find_card(board, name)?)?;
    if let Some(token) = &caller.token
        && caller.is_remote()
        && !board.is_current(token.attempt())?
    {
        return Err(Error::refused("this token's attempt is over"));
    }
    let id = card.id;
    caller.require_in_own_run(board, id)?;
    if caller.scope.is_limited() {
        caller.require_in_scope(&board.dossier(id)?)?;
    }
    if board
        .engine
        .look(move |state| !state.children(id).is_empty())?
    {
        card.total_usage = usage_of_family(board, id)?;
    }
    Ok(card)
}

fn usage_of_family(board: &OpenBoard, top: CardId) -> Result<Option<Usage>> {
    let may_have_usage = board.engine.look(move |state| {
        let family = state.family(top).into_iter().map(|card| state.status(card));
        family
            .filter(|card| {
                card.id == top || !matches!(card.executor, Executor::Queue(_) | Executor::Flow)
            })
            .collect()
    })?;
    Ok(Dossier::total_usage(
        &board.engine.dossiers(may_have_usage)?,
    ))
}

/// Why a card is not done, down to the root cause.
pub fn why(board: &OpenBoard, caller: &Caller, name: &str) -> Result<Why> {
    Why::refined(&board.engine, caller.find_card(board, name)?, |reason| {
        board.refine(reason)
    })
}

/// One page of the cards that match.
pub fn list(board: &OpenBoard, caller: &Caller, query: CardQuery) -> Result<CardPage> {
    let state = match query.state.as_deref() {
        None | Some(STUCK) => None,
        Some(name) => Some(parse_state(name)?),
    };
    // A past board may not know the key, so the present one is asked.
    let parent = query.parent.as_deref().map(CardRef::from);
    let parent = parent
        .map(|parent| board.engine.look(move |state| state.resolve(&parent))?)
        .transpose()?;
    let filter = Filter {
        state,
        stuck: query.state.as_deref() == Some(STUCK),
        parent: parent.map(CardRef::Id),
        flow: query.flow,
        agent: query.agent,
        label: query.label,
        text: query.text,
        newest_first: query.newest_first,
    };
    let limit = query
        .limit
        .map_or(LARGEST_PAGE, |limit| limit.get().min(LARGEST_PAGE));
    if let Some(at) = query.at {
        // Replaying the log is the cost, so a command gets the past in one page.
        let limit = if caller.is_remote() {
            limit
        } else {
            usize::MAX
        };
        let past = moment(board, &at)?.replay(&board.engine)?;
        let (cards, next) = past.search(&filter, query.after, limit, usize::MAX)?;
        return Ok(CardPage { cards, next });
    }
    let (mut cards, next) = board
        .engine
        .search(&filter, query.after, limit, MOST_EXAMINED)?;
    board.refine_cards(&mut cards);
    Ok(CardPage { cards, next })
}

fn parse_state(name: &str) -> Result<CardState> {
    let names = CardState::ALL.map(|state| state.to_string());
    if let Some(index) = names.iter().position(|known| known == name) {
        return Ok(CardState::ALL[index]);
    }
    let known: Vec<_> = names.iter().map(String::as_str).chain([STUCK]).collect();
    Err(unknown("state", name, &known))
}

/// The board at a glance.
pub fn summary(board: &OpenBoard, query: BoardQuery) -> Result<Board> {
    if let Some(at) = query.at {
        return Board::of(&moment(board, &at)?.replay(&board.engine)?);
    }
    let mut summary = Board::of(&board.engine)?;
    board.refine_cards(&mut summary.cards);
    Ok(summary)
}
