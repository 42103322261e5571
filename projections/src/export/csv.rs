//! CSV that is safe to open in a spreadsheet, whatever a card's text holds.

use std::io::{self, Write};

use super::columns::{Column, Kind};
use super::row::Row;
use super::sink::{Sink, as_text};

/// A spreadsheet takes a cell that starts with one of these for a formula.
const FORMULA_STARTS: &str = "=+-@＝＋－＠";

pub struct Csv<W> {
    columns: Vec<Column>,
    out: W,
}

impl<W: Write> Csv<W> {
    /// Writes the line of column names.
    pub fn new(columns: Vec<Column>, mut out: W) -> io::Result<Self> {
        let names: Vec<_> = columns.iter().map(|column| column.name).collect();
        writeln!(out, "{}", names.join(","))?;
        Ok(Self { columns, out })
    }
}

impl<W: Write> Sink for Csv<W> {
    fn write_row(&mut self, row: &str) -> io::Result<()> {
        let row = &Row::parse(row)?;
        let cells: Vec<_> = self
            .columns
            .iter()
            .map(|column| cell(column, row))
            .collect();
        writeln!(self.out, "{}", cells.join(","))
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.out.flush()
    }
}

fn cell(column: &Column, row: &Row) -> String {
    match column.value(row) {
        None => String::new(),
        Some(value) if column.kind == Kind::Text => quote(&as_text(value)),
        Some(value) => as_text(value).into_owned(),
    }
}

/// Quotes the text, and puts an apostrophe before whatever a spreadsheet would take for a formula.
///
/// Where the comma is the decimal mark, a spreadsheet starts a cell after `;` and after a line
/// end, even inside quotes. A formula can therefore begin in the middle of the text.
fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    let mut could_start_cell = true;
    for c in text.chars() {
        if could_start_cell && FORMULA_STARTS.contains(c) {
            quoted.push('\'');
        }
        if c == '"' {
            quoted.push('"');
        }
        quoted.push(c);
        if matches!(c, ';' | '\t' | '\r' | '\n') {
            could_start_cell = true;
        } else if !c.is_whitespace() && c != '"' {
            could_start_cell = false;
        }
    }
    quoted.push('"');
    quoted
}
