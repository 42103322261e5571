//! Events, as `events` and `show` list them.

use relevo_core::Event;
use relevo_projections::describe;

use super::table::Table;
use super::times::local_time;

/// A row for each event.
pub fn event_table(events: &[Event]) -> Table {
    let mut table = Table::new(&["SEQ", "TIME", "CARD", "EVENT", "ACTOR", "WHAT"], 4);
    for event in events {
        let card = match (event.card, event.attempt) {
            (Some(card), Some(attempt)) => format!("{card}.{attempt}"),
            (Some(card), None) => card.to_string(),
            (None, _) => String::new(),
        };
        table.row([
            event.seq.to_string(),
            local_time(event.time),
            card,
            event.change.kind().to_owned(),
            event.actor.to_string(),
            describe(&event.change),
        ]);
    }
    table
}
