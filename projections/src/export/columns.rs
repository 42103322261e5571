//! The columns of CSV and Parquet files. Programs read them, so new ones go at the end.

use std::borrow::Cow;

use serde_json::Value;

use super::Table;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Whole,
    Real,
    Switch,
    Moment,
    /// A list or a map stands as its JSON.
    Text,
}

pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
    /// Keys into the row, with `.` between; of several with `|` between, the first that has a value.
    source: &'static str,
}

impl Column {
    pub fn value<'a>(&self, row: &'a Value) -> Option<&'a Value> {
        let find = |path: &str| {
            path.split('.')
                .filter(|key| !key.is_empty())
                .try_fold(row, |value, key| value.get(key))
        };
        self.source
            .split('|')
            .filter_map(find)
            .find(|value| !value.is_null())
    }
}

pub fn text(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Cow::from)
}

pub fn of(table: Table) -> Vec<Column> {
    use Kind::{Moment, Real, Switch, Text, Whole};
    let own = |kind, names: &'static str| {
        names
            .split(' ')
            .map(move |name| (name, kind, name))
            .collect::<Vec<_>>()
    };
    let reason = vec![
        ("reason_code", Text, "reason.code"),
        ("reason_message", Text, "reason.message"),
    ];
    let agent = vec![
        ("agent", Text, "brief.agent|agent"),
        ("version", Text, "brief.version"),
        ("harness", Text, "brief.harness"),
        ("model", Text, "usage.model|brief.model"),
        ("input_tokens", Whole, "usage.input_tokens"),
        ("output_tokens", Whole, "usage.output_tokens"),
        ("usd", Real, "usage.usd"),
        ("cost", Text, "usage.cost"),
    ];
    let columns = match table {
        Table::Events | Table::Histories | Table::BoardEvents => vec![
            own(Whole, "seq"),
            own(Moment, "time"),
            own(Text, "kind"),
            own(Whole, "card attempt"),
            own(Text, "actor"),
            reason,
            vec![
                ("text", Text, "text|summary|fields.title"),
                ("json", Text, ""),
            ],
        ],
        Table::Cards => vec![
            own(Whole, "id"),
            own(Text, "uuid title key state outcome flow"),
            own(Whole, "parent priority attempts failures"),
            own(Switch, "stuck"),
            own(Moment, "created updated"),
            reason,
            own(Text, "summary run queue labels after inputs outputs"),
            agent,
        ],
        Table::Attempts => vec![
            own(Whole, "card attempt"),
            own(Text, "title flow actor executor outcome"),
            own(Moment, "started ended"),
            own(Whole, "wait_ms run_ms first_seq last_seq"),
            reason,
            own(Text, "summary inputs outputs"),
            agent,
            vec![("fallback", Switch, "brief.fallback")],
        ],
    };
    columns
        .concat()
        .into_iter()
        .map(|(name, kind, source)| Column { name, kind, source })
        .collect()
}
