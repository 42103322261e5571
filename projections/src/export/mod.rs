//! Exports. The store's holder makes pages of rows, as JSON; a [`Sink`] turns those into a file as they arrive.

mod columns;
mod csv;
mod parquet;
mod rows;
mod xes;

pub use rows::{RowPage, Selection, Table};

use std::io;
use std::io::{BufWriter, Write};

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Jsonl,
    Csv,
    Parquet,
    Xes,
}

pub trait Sink {
    fn row(&mut self, row: &Value) -> io::Result<()>;
    fn finish(self: Box<Self>) -> io::Result<()>;
}

impl Format {
    /// For XES, rows are events, and those of one card must come together.
    pub fn sink<'a>(self, table: Table, out: impl Write + Send + 'a) -> io::Result<Box<dyn Sink + 'a>> {
        let out = BufWriter::with_capacity(1 << 16, out);
        Ok(match self {
            Self::Jsonl => Box::new(JsonLines(out)),
            Self::Csv => Box::new(csv::Csv::new(columns::of(table), out)?),
            Self::Parquet => Box::new(parquet::Parquet::new(columns::of(table), out)?),
            Self::Xes => Box::new(xes::Xes::new(out)?),
        })
    }
}

struct JsonLines<W>(W);

impl<W: Write> Sink for JsonLines<W> {
    fn row(&mut self, row: &Value) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, row)?;
        self.0.write_all(b"\n")
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.0.flush()
    }
}
