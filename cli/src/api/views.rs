//! Reading cards, the board and the audit trail.

use relevo_core::internal::{Dossier, Executor, Filter, Source};
use relevo_core::{Card, CardId, CardRef, CardState, Result, Why};
use relevo_definitions::names::unknown;
use relevo_projections::Board;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::past::moment;

const PAGE: usize = 1000;

#[derive(Serialize, Deserialize)]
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

fn refine(call: &Call, cards: &mut [Card]) {
    cards.iter_mut().filter_map(|card| card.reason.as_mut()).for_each(|reason| call.host.refine(reason));
}

pub fn show(call: &Call) -> Result<Card> {
    let (mut card, engine) = (card_now(call, call.card()?)?, &call.host.engine);
    let id = card.id;
    if engine.look(move |state| !state.children(id).is_empty())? {
        let family: Vec<_> = engine.look(move |state| {
            let agents = state.family(id).into_iter().map(|card| state.status(card));
            agents
                .filter(|card| card.id == id || !matches!(card.executor, Executor::Queue(_) | Executor::Flow))
                .collect()
        })?;
        card.total_usage = Dossier::total_usage(&engine.dossiers(family)?);
    }
    call.require_in_own_run(card.id).map(|()| card)
}

pub fn why(call: &Call) -> Result<Why> {
    Why::refined(&call.host.engine, call.card()?, |reason| call.host.refine(reason))
}

pub fn list(call: &Call) -> Result<CardPage> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Query {
        state: Option<String>,
        parent: Option<String>,
        flow: Option<String>,
        label: Option<String>,
        at: Option<String>,
        #[serde(default)]
        after: CardId,
    }
    let Query { state, parent, flow, label, at, after } = call.query()?;
    let stuck = state.as_deref() == Some("stuck");
    let state = state.filter(|_| !stuck).as_deref().map(parse_state).transpose()?;
    let filter = Filter { state, stuck, parent: parent.as_deref().map(CardRef::from), flow, label };
    let (cards, next) = match at {
        // Replaying is the cost, so the past comes in one page.
        Some(at) => moment(&at)?.replay(call.host.engine.log())?.page(&filter, after, usize::MAX)?,
        None => call.host.engine.page(&filter, after, PAGE).map(|(mut cards, next)| {
            refine(call, &mut cards);
            (cards, next)
        })?,
    };
    Ok(CardPage { cards, next })
}

fn parse_state(name: &str) -> Result<CardState> {
    let names = CardState::ALL.map(|state| state.to_string());
    let known: Vec<_> = names.iter().map(String::as_str).chain(["stuck"]).collect();
    CardState::ALL.into_iter().find(|state| state.to_string() == name).ok_or_else(|| unknown("state", name, &known))
}

pub fn board(call: &Call) -> Result<Board> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Query {
        at: Option<String>,
    }
    if let Some(at) = call.query::<Query>()?.at {
        return Board::replay(call.host.engine.log(), Some(moment(&at)?));
    }
    let mut board = Board::of(&call.host.engine)?;
    refine(call, &mut board.cards);
    Ok(board)
}
