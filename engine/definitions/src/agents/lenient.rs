//! Front matter that strict YAML rejects but people write: a description with colons, quotes or examples over many lines.

use relevo_core::Result;

use crate::document::{Document, starts_key};
use crate::fields::Fields;

/// Only the description may be free text. A mistake in any other entry is still one.
pub fn fields(document: &Document, starts_entry: impl Fn(&str) -> bool) -> Result<Fields> {
    let lines: Vec<_> = document.front.lines().collect();
    let starts: Vec<_> = (0..lines.len())
        .filter(|&at| at == 0 || (!lines[at].starts_with(' ') && starts_entry(lines[at])))
        .chain([lines.len()])
        .collect();
    let mut fields = Fields::new();
    for span in starts.windows(2) {
        let entry = lines[span[0]..span[1]].join("\n");
        let parsed = match entry.split_once(':').filter(|_| starts_key(&entry, "description")) {
            Some((_, text)) => Fields::from_iter([("description".to_owned(), text.trim().into())]),
            None => document.parse(&entry, span[0])?,
        };
        if parsed.keys().any(|key| fields.contains_key(key)) {
            return document.fields();
        }
        fields.extend(parsed);
    }
    Ok(fields)
}
