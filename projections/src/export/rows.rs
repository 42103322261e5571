//! The rows of each table, a page at a time.

use std::collections::BTreeSet;

use relevo_core::internal::{Dossier, Source};
use relevo_core::{CardId, Event, Result, Seq};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Audit;
use crate::batch::Batch;

const EVENTS_A_PAGE: usize = 10_000;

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

#[derive(Serialize, Deserialize)]
pub struct RowPage {
    pub rows: Vec<Box<RawValue>>,
    /// The `cursor` of the next page, if there may be one.
    pub next: Option<u64>,
}

/// A card or an attempt is selected if one of its events is. A card that matched earlier is selected again when another
/// card or the board changes where it stands, as when it gets stuck.
pub struct Selection {
    pub audit: Audit,
    /// Only events after the first, up to and with the second.
    pub between: (Seq, Seq),
}

impl Selection {
    pub fn page(&self, source: &impl Source, table: Table, cursor: u64) -> Result<RowPage> {
        let (after, upto) = self.between;
        let is_selected =
            |event: &Event| after < event.seq && event.seq <= upto && self.audit.matches(event);
        if matches!(table, Table::Events | Table::BoardEvents) {
            let page = self
                .audit
                .page_in(source, cursor.max(after), EVENTS_A_PAGE)?;
            let rows = page
                .events
                .iter()
                .filter(|event| {
                    event.seq <= upto && (table == Table::Events || event.card.is_none())
                })
                .map(raw)
                .collect();
            return Ok(RowPage {
                rows,
                next: (page.more && page.next < upto).then_some(page.next),
            });
        }
        let mut batch = Batch::read(
            source,
            cursor.try_into().unwrap_or(CardId::MAX),
            after,
            self.audit.cards.as_ref(),
        )?;
        let mut affected = BTreeSet::new();
        if table == Table::Cards && after > 0 {
            let ids: Vec<_> = batch.cards.iter().map(|card| card.status.id).collect();
            affected = source.look(move |state| {
                ids.iter()
                    .copied()
                    .filter(|&id| state.is_affected_after(id, after))
                    .collect()
            })?;
        }
        let was_selected = |event: &Event| event.seq <= after && self.audit.matches(event);
        batch.cards.retain(|card| {
            card.history.iter().any(is_selected)
                || (affected.contains(&card.status.id) && card.history.iter().any(was_selected))
        });
        let next = batch.next.map(u64::from);
        let rows = match table {
            Table::Cards => batch
                .cards
                .into_iter()
                .map(|card| raw(&card.card()))
                .collect(),
            Table::Attempts => {
                let batch = batch.with_related(source)?;
                let of_card = |card: &Dossier| {
                    let mut rows = batch.attempts(card);
                    rows.retain(|row| {
                        card.history
                            .iter()
                            .any(|event| event.attempt == Some(row.attempt) && is_selected(event))
                    });
                    rows
                };
                batch
                    .cards
                    .iter()
                    .flat_map(of_card)
                    .map(|row| raw(&row))
                    .collect()
            }
            _ => batch
                .cards
                .iter()
                .flat_map(|card| &card.history)
                .filter(|event| is_selected(event))
                .map(raw)
                .collect(),
        };
        Ok(RowPage { rows, next })
    }
}

fn raw(row: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(row).expect("views are JSON")
}
