//! The columns of CSV and Parquet files. Programs read them, so new ones go at the end.

use self::Kind::{Moment, Real, Switch, Text, Whole};
use super::row::Row;
use super::rows::Table;

/// The type of a column.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Whole,
    Real,
    Switch,
    Moment,
    /// A list or a map stands as its JSON.
    Text,
}

/// A column, and where its value is in the JSON of a row.
#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
    /// Paths into the row, each a list of keys. The first that has a value is used, and the empty
    /// path is the whole row. With no paths, the column's name is the key.
    paths: &'static [&'static [&'static str]],
}

const REASON: &[Column] = &[
    nested("reason_code", Text, &[&["reason", "code"]]),
    nested("reason_message", Text, &[&["reason", "message"]]),
];

const AGENT: &[Column] = &[
    nested("agent", Text, &[&["brief", "agent"], &["agent"]]),
    nested("version", Text, &[&["brief", "version"]]),
    nested("harness", Text, &[&["brief", "harness"]]),
    nested("model", Text, &[&["usage", "model"], &["brief", "model"]]),
    nested("input_tokens", Whole, &[&["usage", "input_tokens"]]),
    nested("output_tokens", Whole, &[&["usage", "output_tokens"]]),
    nested("usd", Real, &[&["usage", "usd"]]),
    nested("cost", Text, &[&["usage", "cost"]]),
];

const DETAILS: &[Column] = &[
    plain("result", Text),
    nested("cached_tokens", Whole, &[&["usage", "cached_tokens"]]),
    nested(
        "cache_write_tokens",
        Whole,
        &[&["usage", "cache_write_tokens"]],
    ),
    nested("thinking_tokens", Whole, &[&["usage", "thinking_tokens"]]),
];

const PLACE: &[Column] = &[
    plain("run_id", Whole),
    plain("step", Text),
    plain("cause", Text),
];

const EVENTS: &[&[Column]] = &[
    &[
        plain("seq", Whole),
        plain("time", Moment),
        plain("kind", Text),
        plain("card", Whole),
        plain("attempt", Whole),
        plain("actor", Text),
    ],
    REASON,
    &[
        nested(
            "text",
            Text,
            &[&["text"], &["summary"], &["fields", "title"]],
        ),
        nested("json", Text, &[&[]]),
    ],
];

const CARDS: &[&[Column]] = &[
    &[
        plain("id", Whole),
        plain("uuid", Text),
        plain("title", Text),
        plain("key", Text),
        plain("state", Text),
        plain("outcome", Text),
        plain("flow", Text),
        plain("parent", Whole),
        plain("priority", Whole),
        plain("attempts", Whole),
        plain("failures", Whole),
        plain("stuck", Switch),
        plain("created", Moment),
        plain("updated", Moment),
    ],
    REASON,
    &[
        plain("summary", Text),
        plain("run", Text),
        plain("queue", Text),
        plain("labels", Text),
        plain("after", Text),
        plain("inputs", Text),
        plain("outputs", Text),
    ],
    AGENT,
    DETAILS,
    PLACE,
    &[
        plain("all_labels", Text),
        plain("wait_ms", Whole),
        plain("run_ms", Whole),
    ],
];

const ATTEMPTS: &[&[Column]] = &[
    &[
        plain("card", Whole),
        plain("attempt", Whole),
        plain("title", Text),
        plain("flow", Text),
        plain("actor", Text),
        plain("executor", Text),
        plain("outcome", Text),
        plain("started", Moment),
        plain("ended", Moment),
        plain("wait_ms", Whole),
        plain("run_ms", Whole),
        plain("first_seq", Whole),
        plain("last_seq", Whole),
    ],
    REASON,
    &[
        plain("summary", Text),
        plain("inputs", Text),
        plain("outputs", Text),
    ],
    AGENT,
    &[nested("fallback", Switch, &[&["brief", "fallback"]])],
    DETAILS,
    PLACE,
    &[
        plain("labels", Text),
        nested("reused_card", Whole, &[&["reused", "card"]]),
        nested("saved_usd", Real, &[&["reused", "saved_usd"]]),
    ],
];

/// The columns of a table, in order.
pub fn of(table: Table) -> Vec<Column> {
    match table {
        Table::Events | Table::Histories | Table::BoardEvents => EVENTS.concat(),
        Table::Cards => CARDS.concat(),
        Table::Attempts => ATTEMPTS.concat(),
    }
}

const fn plain(name: &'static str, kind: Kind) -> Column {
    nested(name, kind, &[])
}

const fn nested(
    name: &'static str,
    kind: Kind,
    paths: &'static [&'static [&'static str]],
) -> Column {
    Column { name, kind, paths }
}

impl Column {
    /// Its value in this row, unless that is missing or null.
    pub fn value<'a>(&self, row: &Row<'a>) -> Option<&'a str> {
        if self.paths.is_empty() {
            return row.at(&[self.name]);
        }
        self.paths.iter().find_map(|path| row.at(path))
    }
}
