use std::io;
use std::io::Write;

use serde_json::Value;

use super::Sink;
use super::columns::{Column, Kind, text};

pub struct Csv<W> {
    columns: Vec<Column>,
    out: W,
}

impl<W: Write> Csv<W> {
    pub fn new(columns: Vec<Column>, mut out: W) -> io::Result<Self> {
        writeln!(
            out,
            "{}",
            columns
                .iter()
                .map(|column| column.name)
                .collect::<Vec<_>>()
                .join(",")
        )?;
        Ok(Self { columns, out })
    }
}

impl<W: Write> Sink for Csv<W> {
    fn row(&mut self, row: &Value) -> io::Result<()> {
        let cell = |column: &Column| match column.value(row) {
            None => String::new(),
            Some(value) if column.kind == Kind::Text => inert(&text(value)),
            Some(value) => text(value).into_owned(),
        };
        writeln!(
            self.out,
            "{}",
            self.columns.iter().map(cell).collect::<Vec<_>>().join(",")
        )
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.out.flush()
    }
}

/// Quoted, with an apostrophe before whatever a spreadsheet would take for a formula. Where the comma is the decimal
/// mark, a spreadsheet starts a cell after `;` and after a line end, quotes or not.
fn inert(text: &str) -> String {
    let (mut cell, mut at_start) = (String::from('"'), true);
    for c in text.chars() {
        if at_start && "=+-@＝＋－＠".contains(c) {
            cell.push('\'');
        }
        at_start =
            matches!(c, ';' | '\t' | '\r' | '\n') || (at_start && (c.is_whitespace() || c == '"'));
        cell.extend((c == '"').then_some('"').into_iter().chain([c]));
    }
    cell + "\""
}
