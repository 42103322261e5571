//! Reads front matter that strict YAML rejects but that people write, such as a description with
//! colons, quotes or examples over many lines.
//!
//! The front matter is cut into entries at the keys that the caller knows, and each entry is parsed
//! alone. An entry of free text that does not parse is taken as it stands. A mistake in any other
//! entry is still an error.

use relevo_core::Result;

use crate::document::Document;
use crate::fields::Fields;

/// What the word before a colon means to the caller.
#[derive(PartialEq)]
pub enum Key {
    /// Its value is taken as it stands, whatever YAML would make of it.
    FreeText,
    /// Its value must be valid YAML.
    Yaml,
    /// It is no key, so the line is part of the entry before.
    None,
}

/// The fields that have a value. They are read as strict YAML if that is possible.
pub fn fields(document: &Document, classify: fn(&str) -> Key) -> Result<Fields> {
    let mut fields = match document.fields() {
        Ok(fields) => fields,
        // If the mistake is not in free text, the second reading reports it again.
        Err(_) => entry_by_entry(document, classify)?,
    };
    fields.retain(|_, value| !value.is_null());
    Ok(fields)
}

fn entry_by_entry(document: &Document, classify: fn(&str) -> Key) -> Result<Fields> {
    let lines: Vec<_> = document.front.lines().collect();
    let mut fields = Fields::new();
    let mut lines_before = 0;
    for entry in lines.chunk_by(|_, next| key_of(next, classify) == Key::None) {
        let parsed = parse_entry(document, &entry.join("\n"), lines_before, classify)?;
        if parsed.keys().any(|key| fields.contains_key(key)) {
            // A key is given twice, and the strict reading has the error for that.
            return document.fields();
        }
        fields.extend(parsed);
        lines_before += entry.len();
    }
    Ok(fields)
}

fn parse_entry(
    document: &Document,
    entry: &str,
    lines_before: usize,
    classify: fn(&str) -> Key,
) -> Result<Fields> {
    let parsed = document.parse(entry, lines_before);
    // Free text with a line like `user: hello` parses, but as several entries.
    let is_one_entry = parsed.as_ref().is_ok_and(|fields| fields.len() <= 1);
    if !is_one_entry
        && key_of(entry, classify) == Key::FreeText
        && let Some((key, text)) = entry.split_once(':')
    {
        let field = (key.trim().to_owned(), text.trim().into());
        return Ok(Fields::from_iter([field]));
    }
    parsed
}

fn key_of(line: &str, classify: fn(&str) -> Key) -> Key {
    if line.starts_with([' ', '\t', '-']) {
        return Key::None;
    }
    match line.split_once(':') {
        Some((key, _value)) => classify(key.trim_matches(['"', '\'', ' '])),
        None => Key::None,
    }
}
