//! Parquet, which stores a table column by column.
//!
//! Rows are taken apart into a buffer for each column. When the buffers are large enough, they go to
//! a second thread, which compresses them and writes them as one row group.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{Scope, ScopedJoinHandle};
use std::{mem, panic};

use parquet::basic::Compression;
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use relevo_core::Time;

use super::columns::{Column, Kind};
use super::row::Row;
use super::sink::{Sink, as_text};

/// A row group is held in memory until it has about this many bytes.
const GROUP_BYTES: usize = 8 << 20;

pub struct Parquet<'scope> {
    columns: Vec<Column>,
    /// One for each column.
    buffers: Vec<Buffer>,
    buffered_bytes: usize,
    /// Takes each row group to the encoder, and `None` after the last.
    groups: SyncSender<Option<Vec<Buffer>>>,
    /// `None` once its result has been taken.
    encoder: Option<ScopedJoinHandle<'scope, io::Result<()>>>,
}

/// The cells of one column that are still to be written. Only the list of its kind is used.
#[derive(Default)]
struct Buffer {
    /// 1 for each row that has a value, and 0 for a null.
    present: Vec<i16>,
    wholes: Vec<i64>,
    reals: Vec<f64>,
    switches: Vec<bool>,
    /// One after another, which spares an allocation for each.
    texts: Vec<u8>,
    /// Where each of them ends.
    text_ends: Vec<usize>,
}

impl<'scope> Parquet<'scope> {
    pub fn new(
        columns: Vec<Column>,
        out: impl Write + Send + 'scope,
        scope: &'scope Scope<'scope, '_>,
    ) -> io::Result<Self> {
        let file = begin_file(&columns, out)?;
        let (groups, to_encode) = sync_channel(0);
        Ok(Self {
            buffers: empty_buffers(&columns),
            columns,
            buffered_bytes: 0,
            groups,
            encoder: Some(scope.spawn(move || write_groups(file, to_encode))),
        })
    }

    fn end_group(&mut self) -> io::Result<()> {
        let group = mem::replace(&mut self.buffers, empty_buffers(&self.columns));
        self.buffered_bytes = 0;
        match self.groups.send(Some(group)) {
            Ok(()) => Ok(()),
            // The encoder stops early only with an error.
            Err(_) => self.await_encoder(),
        }
    }

    fn await_encoder(&mut self) -> io::Result<()> {
        let encoder = self.encoder.take().expect("no row comes after an error");
        encoder
            .join()
            .unwrap_or_else(|cause| panic::resume_unwind(cause))
    }
}

impl Sink for Parquet<'_> {
    fn write_row(&mut self, row: &str) -> io::Result<()> {
        let row = &Row::parse(row)?;
        for (column, buffer) in self.columns.iter().zip(&mut self.buffers) {
            self.buffered_bytes += buffer.push(column.kind, column.value(row));
        }
        if self.buffered_bytes >= GROUP_BYTES {
            self.end_group()?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if self.buffered_bytes > 0 {
            self.end_group()?;
        }
        // An encoder that has stopped reports why.
        let _ = self.groups.send(None);
        self.await_encoder()
    }
}

fn empty_buffers(columns: &[Column]) -> Vec<Buffer> {
    columns.iter().map(|_| Buffer::default()).collect()
}

fn begin_file<W: Write + Send>(columns: &[Column], out: W) -> io::Result<SerializedFileWriter<W>> {
    let declarations: String = columns.iter().map(declaration).collect();
    let schema = parse_message_type(&format!("message relevo {{ {declarations} }}"))?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        // Few rows have the same in these, so a dictionary would only cost time.
        .set_column_dictionary_enabled("seq".into(), false)
        .set_column_dictionary_enabled("card".into(), false)
        .set_column_dictionary_enabled("text".into(), false)
        .set_column_dictionary_enabled("json".into(), false)
        .set_column_statistics_enabled("text".into(), EnabledStatistics::None)
        .set_column_statistics_enabled("json".into(), EnabledStatistics::None)
        .build();
    Ok(SerializedFileWriter::new(
        out,
        schema.into(),
        properties.into(),
    )?)
}

/// The file is ended only after the last group, so that a part never passes for the whole.
fn write_groups<W: Write + Send>(
    mut file: SerializedFileWriter<W>,
    groups: Receiver<Option<Vec<Buffer>>>,
) -> io::Result<()> {
    while let Some(buffers) = groups.recv().map_err(io::Error::other)? {
        let mut group = file.next_row_group()?;
        for buffer in buffers {
            let mut column = group.next_column()?.expect("the schema has every column");
            buffer.write_to(column.untyped())?;
            column.close()?;
        }
        group.close()?;
    }
    file.into_inner()?.flush()
}

impl Buffer {
    /// Adds one cell, and returns about how much memory that took.
    fn push(&mut self, kind: Kind, value: Option<&str>) -> usize {
        let value_bytes = value.and_then(|value| self.push_value(kind, value));
        self.present.push(value_bytes.is_some().into());
        size_of::<i16>() + value_bytes.unwrap_or_default()
    }

    /// Returns the value's size. One that is not of the column's kind is left out, as a null.
    fn push_value(&mut self, kind: Kind, value: &str) -> Option<usize> {
        match kind {
            Kind::Whole => self.wholes.push(value.parse().ok()?),
            Kind::Real => self.reals.push(value.parse().ok()?),
            Kind::Switch => self.switches.push(value.parse().ok()?),
            Kind::Moment => {
                let time: Time = as_text(value).parse().ok()?;
                self.wholes.push(time.millis());
            }
            Kind::Text => {
                let text = as_text(value);
                self.texts.extend_from_slice(text.as_bytes());
                self.text_ends.push(self.texts.len());
                return Some(text.len() + size_of::<usize>());
            }
        }
        Some(size_of::<i64>())
    }

    fn write_to(self, writer: &mut ColumnWriter<'_>) -> parquet::errors::Result<usize> {
        let present = Some(self.present.as_slice());
        match writer {
            ColumnWriter::Int64ColumnWriter(out) => out.write_batch(&self.wholes, present, None),
            ColumnWriter::DoubleColumnWriter(out) => out.write_batch(&self.reals, present, None),
            ColumnWriter::BoolColumnWriter(out) => out.write_batch(&self.switches, present, None),
            ColumnWriter::ByteArrayColumnWriter(out) => out.write_batch(
                &cut_apart(self.texts.into(), &self.text_ends),
                present,
                None,
            ),
            _ => unreachable!("the schema has no other type"),
        }
    }
}

fn cut_apart(texts: ByteArray, ends: &[usize]) -> Vec<ByteArray> {
    let starts = std::iter::once(&0).chain(ends);
    starts
        .zip(ends)
        .map(|(&start, &end)| texts.slice(start, end - start))
        .collect()
}

/// The column's line in a Parquet schema.
fn declaration(column: &Column) -> String {
    let name = column.name;
    match column.kind {
        Kind::Whole => format!("optional int64 {name};"),
        Kind::Real => format!("optional double {name};"),
        Kind::Switch => format!("optional boolean {name};"),
        Kind::Moment => format!("optional int64 {name} (TIMESTAMP(MILLIS,true));"),
        Kind::Text => format!("optional binary {name} (STRING);"),
    }
}
