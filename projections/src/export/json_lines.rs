//! JSON Lines: each row as it is, on a line of its own.

use std::io::{self, Write};

use super::sink::Sink;

pub struct JsonLines<W>(pub W);

impl<W: Write> Sink for JsonLines<W> {
    fn write_row(&mut self, row: &str) -> io::Result<()> {
        self.0.write_all(row.as_bytes())?;
        self.0.write_all(b"\n")
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.0.flush()
    }
}
