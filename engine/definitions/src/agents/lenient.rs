//! Front matter that strict YAML rejects but people write: a description with colons, quotes or examples over many lines.

use relevo_core::Result;

use crate::document::Document;
use crate::fields::Fields;

/// What a key means to the caller.
#[derive(PartialEq)]
pub enum Key {
    /// Its value is taken as it stands, whatever YAML would make of it.
    FreeText,
    Yaml,
    /// The line is part of the entry before.
    None,
}

/// A mistake in an entry that is not free text is still one.
pub fn fields(document: &Document, classify: impl Fn(&str) -> Key) -> Result<Fields> {
    let lines: Vec<_> = document.front.lines().collect();
    let key_of = |line: &str| {
        line.split_once(':')
            .filter(|_| !line.starts_with([' ', '\t', '-']))
            .map_or(Key::None, |(key, _)| {
                classify(key.trim_matches(['"', '\'', ' ']))
            })
    };
    let starts: Vec<_> = (0..lines.len())
        .filter(|&at| at == 0 || key_of(lines[at]) != Key::None)
        .chain([lines.len()])
        .collect();
    let mut fields = Fields::new();
    for span in starts.windows(2) {
        let entry = lines[span[0]..span[1]].join("\n");
        let parsed = match (document.parse(&entry, span[0]), entry.split_once(':')) {
            (Ok(parsed), _) if parsed.len() <= 1 => parsed,
            (_, Some((key, text))) if key_of(&entry) == Key::FreeText => {
                Fields::from_iter([(key.trim().to_owned(), text.trim().into())])
            }
            (parsed, _) => parsed?,
        };
        if parsed.keys().any(|key| fields.contains_key(key)) {
            return document.fields();
        }
        fields.extend(parsed);
    }
    Ok(fields)
}
