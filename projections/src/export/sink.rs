//! What every format's writer does.

use std::borrow::Cow;
use std::io;

use serde_json::value::RawValue;

/// Writes rows to a file of one format.
pub trait Sink {
    fn write_row(&mut self, row: &RawValue) -> io::Result<()>;

    /// Writes whatever ends the file, and flushes it.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// A string as it is, and any other value as its JSON.
pub fn as_text(value: &RawValue) -> Cow<'_, str> {
    let json = value.get();
    match json
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        None => Cow::Borrowed(json),
        Some(text) if !text.contains('\\') => Cow::Borrowed(text),
        Some(_) => Cow::Owned(serde_json::from_str(json).expect("a raw value is valid JSON")),
    }
}
