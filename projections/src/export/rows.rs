//! The rows of each table, a page at a time.
//!
//! The cursor of a table of events is an event's place in the log. The other tables are read card
//! by card, and their cursor is a card's id.

use std::collections::BTreeSet;

use relevo_core::internal::{Dossier, Source};
use relevo_core::{Card, CardId, Event, Result, Seq};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::page::RowPage;
use crate::Audit;
use crate::audit::PageFiller;
use crate::batch::{Batch, PlaceInRun};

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
        let mut page = RowPage::default();
        page.next = batch.next.map(u64::from);
        match table {
            Table::Cards => push_cards(&mut page, &batch.with_related(source)?),
            Table::Attempts => self.push_attempts(&mut page, &batch.with_related(source)?),
            _ => self.push_histories(&mut page, &batch.cards),
        }
        Ok(page)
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
        let mut filler = EventRows {
            page: RowPage::default(),
            table,
            upto: self.upto(),
        };
        let end = self
            .audit
            .fill(source, cursor.max(self.after()), &mut filler)?;
        let has_more = end.more && end.next < self.upto();
        filler.page.next = has_more.then_some(end.next);
        Ok(filler.page)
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

    fn push_attempts(&self, page: &mut RowPage, batch: &Batch) {
        for card in &batch.cards {
            for attempt in batch.attempts(card) {
                let selects_it =
                    |event: &Event| event.attempt == Some(attempt.attempt) && self.selects(event);
                if card.history.iter().any(selects_it) {
                    page.push(&attempt);
                }
            }
        }
    }

    fn push_histories(&self, page: &mut RowPage, cards: &[Dossier]) {
        let events = cards.iter().flat_map(|card| &card.history);
        for event in events.filter(|event| self.selects(event)) {
            page.push(event);
        }
    }
}

/// Makes a row of each event as soon as it is read, so that no list of events is built.
struct EventRows {
    page: RowPage,
    table: Table,
    upto: Seq,
}

impl PageFiller for EventRows {
    fn is_full(&self) -> bool {
        self.page.is_full()
    }

    fn take(&mut self, event: Event) {
        if event.seq <= self.upto && (self.table == Table::Events || event.card.is_none()) {
            self.page.push(&event);
        }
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

fn push_cards(page: &mut RowPage, batch: &Batch) {
    for card in &batch.cards {
        let attempts = batch.attempts(card);
        page.push(&CardRow {
            card: card.clone().card(),
            place: batch.place_of(card),
            cause: attempts.last().and_then(|last| last.cause.clone()),
            wait_ms: attempts.iter().map(|attempt| attempt.wait_ms).sum(),
            run_ms: attempts.iter().filter_map(|attempt| attempt.run_ms).sum(),
        });
    }
}
