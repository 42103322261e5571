use std::io;
use std::io::Write;

use parquet::basic::Compression;
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use relevo_core::Time;
use serde_json::Value;

use super::Sink;
use super::columns::{Column, Kind, text};

/// A row group is held in memory until it has about this many bytes.
const GROUP_BYTES: usize = 24 << 20;

pub struct Parquet<W: Write + Send> {
    columns: Vec<(Column, Cells)>,
    held: usize,
    out: SerializedFileWriter<W>,
}

/// Only the list of the column's kind is used.
#[derive(Default)]
struct Cells {
    /// 1 for each row that has a value, 0 for a null.
    present: Vec<i16>,
    wholes: Vec<i64>,
    reals: Vec<f64>,
    switches: Vec<bool>,
    texts: Vec<ByteArray>,
}

impl<W: Write + Send> Parquet<W> {
    pub fn new(columns: Vec<Column>, out: W) -> io::Result<Self> {
        let field = |Column { name, kind, .. }: &Column| match kind {
            Kind::Whole => format!("optional int64 {name};"),
            Kind::Real => format!("optional double {name};"),
            Kind::Switch => format!("optional boolean {name};"),
            Kind::Moment => format!("optional int64 {name} (TIMESTAMP(MILLIS,true));"),
            Kind::Text => format!("optional binary {name} (STRING);"),
        };
        let schema = parse_message_type(&format!(
            "message relevo {{ {} }}",
            columns.iter().map(field).collect::<String>()
        ))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .build();
        let out = SerializedFileWriter::new(out, schema.into(), properties.into())?;
        Ok(Self {
            columns: columns
                .into_iter()
                .map(|column| (column, Cells::default()))
                .collect(),
            held: 0,
            out,
        })
    }

    fn write_group(&mut self) -> parquet::errors::Result<()> {
        let (mut group, mut columns) = (self.out.next_row_group()?, self.columns.iter_mut());
        while let (Some(mut column), Some((_, cells))) = (group.next_column()?, columns.next()) {
            let Cells {
                present,
                wholes,
                reals,
                switches,
                texts,
            } = std::mem::take(cells);
            match column.untyped() {
                ColumnWriter::Int64ColumnWriter(writer) => {
                    writer.write_batch(&wholes, Some(&present), None)
                }
                ColumnWriter::DoubleColumnWriter(writer) => {
                    writer.write_batch(&reals, Some(&present), None)
                }
                ColumnWriter::BoolColumnWriter(writer) => {
                    writer.write_batch(&switches, Some(&present), None)
                }
                ColumnWriter::ByteArrayColumnWriter(writer) => {
                    writer.write_batch(&texts, Some(&present), None)
                }
                _ => unreachable!("the schema has no other type"),
            }?;
            column.close()?;
        }
        self.held = 0;
        group.close().map(drop)
    }
}

impl<W: Write + Send> Sink for Parquet<W> {
    fn row(&mut self, row: &Value) -> io::Result<()> {
        for (column, cells) in &mut self.columns {
            let added = column.value(row).and_then(|value| {
                match column.kind {
                    Kind::Whole => cells.wholes.push(value.as_i64()?),
                    Kind::Real => cells.reals.push(value.as_f64()?),
                    Kind::Switch => cells.switches.push(value.as_bool()?),
                    Kind::Moment => cells
                        .wholes
                        .push(value.as_str()?.parse::<Time>().ok()?.millis()),
                    Kind::Text => cells.texts.push(text(value).as_ref().into()),
                }
                Some(cells.texts.last().map_or(size_of::<i64>(), |text| {
                    text.len() + 2 * size_of::<ByteArray>()
                }))
            });
            cells.present.push(added.is_some().into());
            self.held += size_of::<i16>() + added.unwrap_or_default();
        }
        if self.held >= GROUP_BYTES {
            self.write_group()?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if self.held > 0 {
            self.write_group()?;
        }
        self.out.into_inner()?.flush()
    }
}
