//! Reading cards, the board and the audit trail.

use relevo_core::internal::{Filter, Source};
use relevo_core::{Card, CardId, CardRef, CardState, Change, Result, Seq, Why};
use relevo_definitions::names::unknown;
use relevo_definitions::times::{Toward, parse_time};
use relevo_projections::{Audit, AuditPage, Board, Moment};
use serde::{Deserialize, Serialize};

use super::call::Call;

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
    let card = card_now(call, call.card()?)?;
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

fn moment(text: &str) -> Result<Moment> {
    text.parse().map(Moment::Event).or_else(|_| parse_time(text, Toward::Past).map(Moment::Time))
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

pub fn events(call: &Call) -> Result<AuditPage> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Query {
        card: Option<String>,
        actor: Option<String>,
        kind: Option<String>,
        since: Option<String>,
        until: Option<String>,
        #[serde(default)]
        after: Seq,
    }
    let Query { card, actor, kind, since, until, after } = call.query()?;
    if let Some(kind) = kind.as_deref().filter(|kind| !Change::KINDS.contains(kind)) {
        return Err(unknown("kind of event", kind, Change::KINDS));
    }
    let time = |text: Option<String>| text.map(|text| parse_time(&text, Toward::Past)).transpose();
    let mut audit = Audit::default();
    (audit.actor, audit.kind, audit.since, audit.until) = (actor, kind, time(since)?, time(until)?);
    match card {
        Some(card) => Ok(audit.page_of_history(call.host.engine.dossier(card.as_str().into())?.history, after)),
        None => audit.page(call.host.engine.log(), after, PAGE),
    }
}
