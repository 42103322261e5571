//! Exports.
//!
//! Whoever holds the store makes pages of rows, as JSON. A sink for the chosen format turns the
//! rows into a file as they arrive, on a thread of its own, so an export's memory depends on
//! the size of its rows, and not on their number.

mod columns;
mod csv;
mod json_lines;
mod page;
mod parquet;
mod row;
mod rows;
mod sink;
mod xes;

use std::io::{self, BufWriter, Write};
use std::panic;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, Scope};

use relevo_core::{Error, ErrorKind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::page::RowPage;
pub use self::rows::{Selection, Table};
use self::sink::Sink;
pub use self::xes::escape as escape_xml;

const BUFFER_BYTES: usize = 1 << 16;

/// The kind of file that an export makes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Jsonl,
    Csv,
    Parquet,
    Xes,
}

impl Format {
    /// Refuses a table that this format cannot hold.
    pub fn check(self, table: Table) -> Result<()> {
        if self == Self::Xes && table != Table::Events {
            return Err(Error::invalid("XES holds events only"));
        }
        Ok(())
    }

    /// Writes a whole export, and returns how many rows it has. `page` gives a table's rows from a
    /// cursor.
    pub fn write(
        self,
        table: Table,
        out: impl Write + Send,
        page: impl FnMut(Table, u64) -> Result<RowPage>,
    ) -> Result<u64> {
        let (sender, pages) = sync_channel(1);
        thread::scope(|scope| {
            let writer = scope.spawn(move || write_pages(self.sink(table, out, scope)?, pages));
            let read = self.read_pages(table, page, sender);
            let written = writer
                .join()
                .unwrap_or_else(|cause| panic::resume_unwind(cause));
            read?;
            written.map_err(cannot_write)
        })
    }

    /// Sends each page, and `None` after the last. It stops early if the writer has.
    fn read_pages(
        self,
        table: Table,
        mut page: impl FnMut(Table, u64) -> Result<RowPage>,
        pages: SyncSender<Option<RowPage>>,
    ) -> Result<()> {
        for part in self.parts_of(table) {
            let mut cursor = Some(0);
            while let Some(from) = cursor {
                let page = page(part, from)?;
                cursor = page.next;
                if pages.send(Some(page)).is_err() {
                    return Ok(());
                }
            }
        }
        // A writer that has stopped reports why.
        let _ = pages.send(None);
        Ok(())
    }

    /// The tables to read in turn. XES needs the events of each card to stand together.
    fn parts_of(self, table: Table) -> Vec<Table> {
        match self {
            Self::Xes => vec![Table::Histories, Table::BoardEvents],
            _ => vec![table],
        }
    }

    fn sink<'scope>(
        self,
        table: Table,
        out: impl Write + Send + 'scope,
        scope: &'scope Scope<'scope, '_>,
    ) -> io::Result<Box<dyn Sink + 'scope>> {
        let out = BufWriter::with_capacity(BUFFER_BYTES, out);
        Ok(match self {
            Self::Jsonl => Box::new(json_lines::JsonLines(out)),
            Self::Csv => Box::new(csv::Csv::new(columns::of(table), out)?),
            Self::Parquet => Box::new(parquet::Parquet::new(columns::of(table), out, scope)?),
            Self::Xes => Box::new(xes::Xes::new(out)?),
        })
    }
}

/// The file is ended only after the last page, so that a part never passes for the whole.
fn write_pages(mut sink: Box<dyn Sink + '_>, pages: Receiver<Option<RowPage>>) -> io::Result<u64> {
    let mut count = 0;
    while let Some(page) = pages.recv().map_err(io::Error::other)? {
        for row in page.rows()? {
            sink.write_row(row)?;
            count += 1;
        }
    }
    sink.finish()?;
    Ok(count)
}

fn cannot_write(error: io::Error) -> Error {
    let message = format!("cannot write the export: {error}");
    Error::new(ErrorKind::Failed, message)
}
