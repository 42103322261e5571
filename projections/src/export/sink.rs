//! What every format's writer does.

use std::borrow::Cow;
use std::io;

/// Writes rows to a file of one format.
pub trait Sink {
    /// `row` is the JSON of one row.
    fn write_row(&mut self, row: &str) -> io::Result<()>;

    /// Writes whatever ends the file, and flushes it.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// A JSON string as its text, and any other value as its JSON.
pub fn as_text(json: &str) -> Cow<'_, str> {
    match json
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        None => Cow::Borrowed(json),
        Some(text) if !text.contains('\\') => Cow::Borrowed(text),
        Some(_) => Cow::Owned(serde_json::from_str(json).expect("the row was parsed as JSON")),
    }
}
