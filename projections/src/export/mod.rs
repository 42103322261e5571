//! Exports. The store's holder makes pages of rows, as JSON; a sink turns those into a file as they arrive.

mod columns;
mod csv;
mod parquet;
mod rows;
mod xes;

pub use rows::{RowPage, Selection, Table};

use std::io;
use std::io::{BufWriter, Write};

use relevo_core::{Error, ErrorKind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Jsonl,
    Csv,
    Parquet,
    Xes,
}

trait Sink {
    fn row(&mut self, row: &Value) -> io::Result<()>;
    fn finish(self: Box<Self>) -> io::Result<()>;
}

impl Format {
    pub fn check(self, table: Table) -> Result<()> {
        if self == Self::Xes && table != Table::Events {
            Err(Error::invalid("XES holds events only"))
        } else {
            Ok(())
        }
    }

    /// Writes a whole export, and returns how many rows it has. `page` gives a table's rows from a cursor.
    pub fn write(
        self,
        table: Table,
        out: impl Write + Send,
        mut page: impl FnMut(Table, u64) -> Result<RowPage>,
    ) -> Result<u64> {
        let cannot = |error| {
            Error::new(
                ErrorKind::Failed,
                format!("cannot write the export: {error}"),
            )
        };
        let (mut sink, mut count) = (self.sink(table, out).map_err(cannot)?, 0);
        for table in if self == Self::Xes {
            vec![Table::Histories, Table::BoardEvents]
        } else {
            vec![table]
        } {
            let mut cursor = Some(0);
            while let Some(from) = cursor {
                let RowPage { rows, next } = page(table, from)?;
                rows.iter()
                    .try_for_each(|row| sink.row(&serde_json::from_str(row.get())?))
                    .map_err(cannot)?;
                (count, cursor) = (count + rows.len() as u64, next);
            }
        }
        sink.finish().map(|()| count).map_err(cannot)
    }

    fn sink<'a>(self, table: Table, out: impl Write + Send + 'a) -> io::Result<Box<dyn Sink + 'a>> {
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
