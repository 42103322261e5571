//! The rows of each table, a page at a time.
//!
//! The cursor of a table of events is an event's place in the log. The other tables are read card
//! by card, and their cursor is a card's id.

use std::collections::BTreeSet;

use relevo_core::internal::{Dossier, Source};
use relevo_core::{Card, CardId, Event, Result, Seq};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Audit;
use crate::batch::{Batch, PlaceInRun};

const EVENTS_A_PAGE: usize = 10_000;

/// What an export has a row for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Table {
    Events,
    Cards,
    Attempts,
    /// The events of cards, card by card.
    #[schemars(skip)]
    Histories,
    /// The events that have no card.
    #[schemars(skip)]
    BoardEvents,
}

/// Some rows of a table, each as its JSON.
#[derive(Serialize, Deserialize)]
pub struct RowPage {
    pub rows: Vec<Box<RawValue>>,
    /// The `cursor` of the next page, if there may be one.
    pub next: Option<u64>,
}

/// What to export.
///
/// A card or an attempt is selected if one of its events is. A card that matched earlier is
/// selected again when another card or the board changes where it stands, as when it gets stuck.
pub struct Selection {
    pub audit: Audit,
    /// Only events after the first, up to and with the second.
    pub between: (Seq, Seq),
}

impl Selection {
    /// The page of `table` that begins at `cursor`, which is 0 for the first.
    pub fn page(&self, source: &impl Source, table: Table, cursor: u64) -> Result<RowPage> {
        if matches!(table, Table::Events | Table::BoardEvents) {
            return self.page_of_log(source, table, cursor);
        }
        let batch = self.selected_cards(source, table, cursor)?;
        let next = batch.next.map(u64::from);
        let rows = match table {
            Table::Cards => card_rows(&batch.with_related(source)?),
            Table::Attempts => self.attempt_rows(&batch.with_related(source)?),
            _ => self.history_rows(&batch.cards),
        };
        Ok(RowPage { rows, next })
    }

    fn after(&self) -> Seq {
        self.between.0
    }

    fn upto(&self) -> Seq {
        self.between.1
    }

    fn selects(&self, event: &Event) -> bool {
        self.after() < event.seq && event.seq <= self.upto() && self.audit.matches(event)
    }

    fn page_of_log(&self, source: &impl Source, table: Table, cursor: u64) -> Result<RowPage> {
        let after = cursor.max(self.after());
        let page = self.audit.page_in(source, after, EVENTS_A_PAGE)?;
        let rows = page
            .events
            .iter()
            .filter(|event| event.seq <= self.upto())
            .filter(|event| table == Table::Events || event.card.is_none())
            .map(to_row)
            .collect();
        let has_more = page.more && page.next < self.upto();
        Ok(RowPage {
            rows,
            next: has_more.then_some(page.next),
        })
    }

    fn selected_cards(&self, source: &impl Source, table: Table, cursor: u64) -> Result<Batch> {
        // A cursor that is too large for an id lies past the last card.
        let after_card = cursor.try_into().unwrap_or(CardId::MAX);
        let mut batch = Batch::read(source, after_card, self.after(), self.audit.cards.as_ref())?;
        let affected = if table == Table::Cards && self.after() > 0 {
            self.affected_by_others(source, &batch.cards)?
        } else {
            BTreeSet::new()
        };
        let matched_earlier =
            |event: &Event| event.seq <= self.after() && self.audit.matches(event);
        batch.cards.retain(|card| {
            card.history.iter().any(|event| self.selects(event))
                || (affected.contains(&card.status.id) && card.history.iter().any(matched_earlier))
        });
        Ok(batch)
    }

    /// The cards whose standing may have changed without an event of their own.
    fn affected_by_others(
        &self,
        source: &impl Source,
        cards: &[Dossier],
    ) -> Result<BTreeSet<CardId>> {
        let ids: Vec<_> = cards.iter().map(|card| card.status.id).collect();
        let after = self.after();
        source.look(move |state| {
            let is_affected = |&id: &CardId| state.is_affected_after(id, after);
            ids.iter().copied().filter(is_affected).collect()
        })
    }

    fn attempt_rows(&self, batch: &Batch) -> Vec<Box<RawValue>> {
        let mut rows = Vec::new();
        for card in &batch.cards {
            for attempt in batch.attempts(card) {
                let selects_it =
                    |event: &Event| event.attempt == Some(attempt.attempt) && self.selects(event);
                if card.history.iter().any(selects_it) {
                    rows.push(to_row(&attempt));
                }
            }
        }
        rows
    }

    fn history_rows(&self, cards: &[Dossier]) -> Vec<Box<RawValue>> {
        let events = cards.iter().flat_map(|card| &card.history);
        events
            .filter(|event| self.selects(event))
            .map(to_row)
            .collect()
    }
}

/// A card as `show` gives it, with what would otherwise take a join.
#[derive(Serialize)]
struct CardRow {
    #[serde(flatten)]
    card: Card,
    #[serde(flatten)]
    place: PlaceInRun,
    /// That of its last attempt.
    cause: Option<String>,
    /// These two add up its attempts.
    wait_ms: u64,
    run_ms: u64,
}

fn card_rows(batch: &Batch) -> Vec<Box<RawValue>> {
    let row_of = |card: &Dossier| {
        let attempts = batch.attempts(card);
        to_row(&CardRow {
            card: card.clone().card(),
            place: batch.place_of(card),
            cause: attempts.last().and_then(|last| last.cause.clone()),
            wait_ms: attempts.iter().map(|attempt| attempt.wait_ms).sum(),
            run_ms: attempts.iter().filter_map(|attempt| attempt.run_ms).sum(),
        })
    };
    batch.cards.iter().map(row_of).collect()
}

fn to_row(view: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(view).expect("views are JSON")
}
