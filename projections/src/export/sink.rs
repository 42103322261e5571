//! What every format's writer does.

use std::borrow::Cow;
use std::io;

use serde_json::Value;

/// Writes rows to a file of one format.
pub trait Sink {
    fn write_row(&mut self, row: &Value) -> io::Result<()>;

    /// Writes whatever ends the file, and flushes it.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// A string as it is, and any other value as its JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => Cow::Borrowed(text),
        other => Cow::Owned(other.to_string()),
    }
}
