//! Reading cards, the board and the audit trail.

use std::num::NonZeroUsize;

use relevo_core::internal::{Dossier, Executor, Filter, Source};
use relevo_core::{Card, CardId, CardRef, CardState, Error, Result, Why};
use relevo_definitions::names::unknown;
use relevo_projections::Board;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::operation::Nothing;
use super::past::moment;

const PAGE: usize = 1000;
const MOST_EXAMINED: usize = 20_000;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CardPage {
    pub cards: Vec<Card>,
    /// The `after` of the next page, if there may be one.
    pub next: Option<CardId>,
}

pub fn card_now(call: &Call, card: CardRef) -> Result<Card> {
    let mut card = call.host.engine.card(card)?;
    refine(call, std::slice::from_mut(&mut card));
    Ok(card)
}

pub fn refine(call: &Call, cards: &mut [Card]) {
    cards
        .iter_mut()
        .filter_map(|card| card.reason.as_mut())
        .for_each(|reason| call.host.refine(reason));
}

pub fn show(call: &Call, _: Nothing) -> Result<Card> {
    let (mut card, engine) = (card_now(call, call.card()?)?, &call.host.engine);
    let id = card.id;
    if let Some(token) = call.token.as_ref().filter(|_| call.is_remote())
        && !call.host.is_current(token.attempt())?
    {
        return Err(Error::refused("this token's attempt is over"));
    }
    if engine.look(move |state| !state.children(id).is_empty())? {
        let family: Vec<_> = engine.look(move |state| {
            let agents = state.family(id).into_iter().map(|card| state.status(card));
            agents
                .filter(|card| {
                    card.id == id || !matches!(card.executor, Executor::Queue(_) | Executor::Flow)
                })
                .collect()
        })?;
        card.total_usage = Dossier::total_usage(&engine.dossiers(family)?);
    }
    call.require_in_own_run(card.id).map(|()| card)
}

pub fn why(call: &Call, _: Nothing) -> Result<Why> {
    Why::refined(&call.host.engine, call.card()?, |reason| {
        call.host.refine(reason)
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CardQuery {
    /// A state, or `stuck`
    state: Option<String>,
    /// Only the children of this card
    parent: Option<String>,
    flow: Option<String>,
    agent: Option<String>,
    label: Option<String>,
    /// In the title, key, agent, summary or reason, in any letter case; or the id
    text: Option<String>,
    /// As they were at this time, or just after this event
    at: Option<String>,
    #[serde(default)]
    newest_first: bool,
    /// The `next` of the page before
    #[serde(default)]
    after: CardId,
    /// At most this many, up to 1000. A page can have fewer, or none, and still have a `next`
    limit: Option<NonZeroUsize>,
}

pub fn list(call: &Call, query: CardQuery) -> Result<CardPage> {
    let CardQuery {
        state,
        parent,
        flow,
        agent,
        label,
        text,
        at,
        newest_first,
        after,
        limit,
    } = query;
    let stuck = state.as_deref() == Some("stuck");
    let state = state
        .filter(|_| !stuck)
        .as_deref()
        .map(parse_state)
        .transpose()?;
    let filter = Filter {
        state,
        stuck,
        parent: parent.as_deref().map(CardRef::from),
        flow,
        agent,
        label,
        text,
        newest_first,
    };
    let limit = limit.map_or(PAGE, |limit| limit.get().min(PAGE));
    let Some(at) = at else {
        let (mut cards, next) = call
            .host
            .engine
            .search(&filter, after, limit, MOST_EXAMINED)?;
        refine(call, &mut cards);
        return Ok(CardPage { cards, next });
    };
    // Replaying is the cost, so a command gets the past in one page.
    let (_turn, limit) = (
        call.long_read()?,
        if call.is_remote() { limit } else { usize::MAX },
    );
    let (cards, next) = moment(call, &at)?.replay(call.host.engine.log())?.search(
        &filter,
        after,
        limit,
        usize::MAX,
    )?;
    Ok(CardPage { cards, next })
}

fn parse_state(name: &str) -> Result<CardState> {
    let names = CardState::ALL.map(|state| state.to_string());
    let known: Vec<_> = names.iter().map(String::as_str).chain(["stuck"]).collect();
    CardState::ALL
        .into_iter()
        .find(|state| state.to_string() == name)
        .ok_or_else(|| unknown("state", name, &known))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BoardQuery {
    /// As it was at this time, or just after this event
    at: Option<String>,
}

pub fn board(call: &Call, query: BoardQuery) -> Result<Board> {
    if let Some(at) = query.at {
        let _turn = call.long_read()?;
        return Board::replay(call.host.engine.log(), Some(moment(call, &at)?));
    }
    let mut board = Board::of(&call.host.engine)?;
    refine(call, &mut board.cards);
    Ok(board)
}
