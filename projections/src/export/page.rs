//! Some rows of a table, and how they travel from the store's holder to a command.

use std::{io, mem};

use relevo_core::{Error, Result};
use serde::Serialize;

/// A page of events ends at about this size. With no server, each page opens the store anew.
const FULL_BYTES: usize = 8 << 20;
/// What the last line of a page that is sent begins with. The next cursor follows, if there is one.
const END_MARK: &str = "next:";

/// Some rows of a table.
#[derive(Default)]
pub struct RowPage {
    /// The JSON of each row, and a line end after it.
    lines: Vec<u8>,
    /// The `cursor` of the next page, if there may be one.
    pub next: Option<u64>,
}

impl RowPage {
    pub(super) fn push(&mut self, row: &impl Serialize) {
        serde_json::to_writer(&mut self.lines, row).expect("views are JSON");
        self.lines.push(b'\n');
    }

    pub(super) fn is_full(&self) -> bool {
        self.lines.len() >= FULL_BYTES
    }

    /// The JSON of each row.
    pub(super) fn rows(&self) -> io::Result<impl Iterator<Item = &str>> {
        let lines = str::from_utf8(&self.lines).map_err(io::Error::other)?;
        let mut start = 0;
        Ok(memchr::memchr_iter(b'\n', &self.lines)
            .map(move |end| &lines[mem::replace(&mut start, end + 1)..end]))
    }

    /// The page as it is sent.
    pub fn into_bytes(mut self) -> Vec<u8> {
        let cursor = self
            .next
            .map(|cursor| cursor.to_string())
            .unwrap_or_default();
        self.lines.extend(END_MARK.bytes().chain(cursor.bytes()));
        self.lines
    }

    /// Reads what [`Self::into_bytes`] made.
    pub fn from_bytes(mut bytes: Vec<u8>) -> Result<Self> {
        let length = bytes
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |end| end + 1);
        let last_line = bytes.split_off(length);
        let last_line = String::from_utf8_lossy(&last_line);
        let next = match last_line.strip_prefix(END_MARK).ok_or_else(unreadable)? {
            "" => None,
            cursor => Some(cursor.parse().map_err(|_| unreadable())?),
        };
        Ok(Self { lines: bytes, next })
    }
}

fn unreadable() -> Error {
    Error::unavailable("the engine's rows cannot be read")
        .with_hint("if it is of another version than this command, restart it")
}
