use comfy_table::{ColumnConstraint, ContentArrangement, presets};
use relevo_core::{Card, Event, Outcome};
use relevo_projections::describe;

use super::{local_time, one_line, print};

const LONGEST_CELL: usize = 300;

/// Wraps to the terminal's width, or to `COLUMNS`; otherwise each row is one line.
pub struct Table {
    table: comfy_table::Table,
    unbroken: usize,
}

impl Table {
    /// The first `unbroken` columns are never wrapped.
    pub fn new(header: &[&str], unbroken: usize) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING);
        let terminal =
            || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0);
        if let Some(width) = std::env::var("COLUMNS")
            .ok()
            .and_then(|columns| columns.parse().ok())
            .or_else(terminal)
        {
            table
                .set_content_arrangement(ContentArrangement::Dynamic)
                .set_width(width);
        }
        if !header.is_empty() {
            table.set_header(header);
        }
        Self { table, unbroken }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let cut = |cell: String| match cell.char_indices().nth(LONGEST_CELL) {
            Some((end, _)) => one_line(&cell[..end]) + "…",
            None => one_line(&cell),
        };
        self.table.add_row(cells.into_iter().map(cut));
    }

    pub fn print(mut self) {
        if self.table.is_empty() {
            return;
        }
        let has_room = self.table.width().is_none_or(|width| width >= 70);
        for (at, column) in self.table.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            if at < self.unbroken && has_room {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        print(self.table.trim_fmt());
    }
}

pub fn state_word(card: &Card) -> String {
    match card {
        Card { stuck: true, .. } => "stuck".to_owned(),
        Card {
            outcome: Some(Outcome::Skipped),
            ..
        } => "skipped".to_owned(),
        _ => card.state.to_string(),
    }
}

pub fn card_table(cards: &[Card], with_header: bool) -> Table {
    let mut table = Table::new(
        if with_header {
            &["ID", "STATE", "TRIES", "TITLE", "WHY"]
        } else {
            &[]
        },
        3,
    );
    for card in cards {
        let outdated = card
            .outdated
            .then(|| "outdated: a card that it was built on has run again".to_owned());
        let why = card
            .reason
            .as_ref()
            .map(|reason| reason.message.clone())
            .or(outdated)
            .or_else(|| card.summary.clone());
        table.row([
            card.id.to_string(),
            state_word(card),
            card.attempts.to_string(),
            card.fields.title.clone(),
            why.unwrap_or_default(),
        ]);
    }
    table
}

pub fn event_table(events: &[Event], with_header: bool) -> Table {
    let mut table = Table::new(
        if with_header {
            &["SEQ", "TIME", "CARD", "EVENT", "ACTOR", "WHAT"]
        } else {
            &[]
        },
        4,
    );
    for event in events {
        let card = match (event.card, event.attempt) {
            (Some(card), Some(attempt)) => format!("{card}.{attempt}"),
            (card, _) => card.map(|card| card.to_string()).unwrap_or_default(),
        };
        let (seq, kind) = (event.seq.to_string(), event.change.kind().to_owned());
        table.row([
            seq,
            local_time(event.time),
            card,
            kind,
            event.actor.to_string(),
            describe(&event.change),
        ]);
    }
    table
}
