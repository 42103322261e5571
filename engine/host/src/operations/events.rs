//! Reading the audit trail, and choosing the rows of an export.

use std::collections::BTreeSet;

use relevo_core::internal::{Source, State};
use relevo_core::{CardId, CardRef, Change, Error, Result, Seq, Time};
use relevo_definitions::names::unknown;
use relevo_definitions::times::{Toward, parse_time};
use relevo_projections::batch::run_of;
use relevo_projections::export::{RowPage, Selection};
use relevo_projections::{Audit, Moment, describe};
use relevo_protocol::past::{EventFilter, EventPage, EventQuery, RowQuery, Told};

use crate::board::OpenBoard;

const LARGEST_PAGE: usize = 1000;

/// One page of the events that match.
pub fn page(board: &OpenBoard, query: EventQuery) -> Result<EventPage> {
    let audit = audit(board, query.filter)?;
    let limit = query
        .limit
        .map_or(LARGEST_PAGE, |limit| limit.get().min(LARGEST_PAGE));
    let page = if query.newest_first {
        let before = if query.after == 0 {
            Seq::MAX
        } else {
            query.after
        };
        audit.page_back(&board.engine, before, limit)?
    } else {
        audit.page_in(&board.engine, query.after, limit)?
    };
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

/// One page of an export.
pub fn rows(board: &OpenBoard, query: RowQuery) -> Result<RowPage> {
    let selection = selection(
        board,
        query.filter,
        query.after,
        query.upto.unwrap_or(Seq::MAX),
    )?;
    selection.page(&board.engine, query.table, query.cursor)
}

/// The rows that have a matching event after `after`, up to and with `upto`.
pub fn selection(
    board: &OpenBoard,
    filter: EventFilter,
    after: Seq,
    upto: Seq,
) -> Result<Selection> {
    Ok(Selection {
        audit: audit(board, filter)?,
        between: (after, upto),
    })
}

/// Checks a filter as it was typed, and turns its names and times into what the log holds.
pub fn audit(board: &OpenBoard, filter: EventFilter) -> Result<Audit> {
    if let Some(kind) = filter.kind.as_deref()
        && !Change::KINDS.contains(&kind)
    {
        return Err(unknown("kind of event", kind, Change::KINDS));
    }
    let mut audit = Audit::default();
    audit.cards = cards_of(board, &filter)?;
    audit.actor = filter.actor;
    audit.kind = filter.kind;
    audit.text = filter.text;
    audit.file = filter.file.map(|path| board.workspace.as_recorded(&path));
    audit.since = past_time(filter.since.as_deref())?;
    audit.until = past_time(filter.until.as_deref())?;
    Ok(audit)
}

/// The cards that a filter is limited to now, if it names a card or a run.
pub fn cards_of(board: &OpenBoard, filter: &EventFilter) -> Result<Option<BTreeSet<CardId>>> {
    let run = filter
        .run
        .as_deref()
        .map(|run| run_of(&board.engine, run.into()))
        .transpose()?;
    let Some(card) = filter.card.as_deref().map(CardRef::from) else {
        return Ok(run);
    };
    let card = board.engine.look(move |state| state.resolve(&card))??;
    if run.is_some_and(|run| !run.contains(&card)) {
        return Ok(Some(BTreeSet::new()));
    }
    Ok(Some([card].into()))
}

/// Reads a typed time, taking `monday` or `08:00` for the last one.
pub(super) fn past_time(text: Option<&str>) -> Result<Option<Time>> {
    text.map(|text| parse_time(text, Toward::Past)).transpose()
}

/// Reads the value of `--at`: an event's number, or a time.
pub(super) fn moment(board: &OpenBoard, text: &str) -> Result<Moment> {
    let Ok(seq) = text.parse() else {
        return parse_time(text, Toward::Past).map(Moment::Time);
    };
    let last = board.engine.look(State::seq)?;
    // `0300` is far more likely a time of day than event 300.
    let has_leading_zero = seq > 0 && text.starts_with('0');
    if seq > last || has_leading_zero {
        return Err(Error::invalid(format!(
            "`{text}` is no event of this log, which ends at {last}"
        ))
        .with_hint("a time of day is written like 03:00"));
    }
    Ok(Moment::Event(seq))
}
