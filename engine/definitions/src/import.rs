//! Reads JSON Lines of cards: one object a line, with blank lines allowed between.

use std::fmt;

use relevo_core::{CardSpec, Error, Result};
use serde::de::{Deserializer, Error as _, MapAccess, Visitor};

use crate::fields::{Fields, parse_card};
use crate::text::{decode, decode_verbatim};

/// The most bytes that one line may have.
pub const LINE_LIMIT: usize = 16 << 20;

/// The cards of one file.
#[derive(Default)]
pub struct Import {
    /// In the order of the file.
    pub cards: Vec<CardSpec>,
    /// The line of each card, counted from 1, for errors that are found later.
    pub lines: Vec<usize>,
}

/// `name` is the file, for errors.
pub fn parse_import(bytes: &[u8], name: &str) -> Result<Import> {
    let text = decode(bytes, name)?;
    let mut import = Import::default();
    for (number, line) in (1..).zip(text.lines()) {
        // Files that were joined with `cat` have byte order marks in the middle.
        let line = decode_verbatim(line.as_bytes());
        if !line.trim().is_empty() {
            import.cards.push(parse_line(&line, name, number)?);
            import.lines.push(number);
        }
    }
    Ok(import)
}

fn parse_line(line: &str, name: &str, number: usize) -> Result<CardSpec> {
    let place = || format!("{name}:{number}");
    if line.len() > LINE_LIMIT {
        return Err(Error::invalid("the line passes the limit of 16 MiB").at(place()));
    }
    let fields = parse_object(line).map_err(|error| not_a_card(&error, &place()))?;
    parse_card(fields).map_err(|error| error.at(place()))
}

fn parse_object(line: &str) -> serde_json::Result<Fields> {
    let mut json = serde_json::Deserializer::from_str(line);
    let fields = json.deserialize_map(UniqueFields)?;
    json.end()?;
    Ok(fields)
}

fn not_a_card(error: &serde_json::Error, line_place: &str) -> Error {
    const HINT: &str =
        r#"each line is one JSON object, like {"title": "Back up", "run": "./backup.sh"}"#;
    let message = error.to_string();
    // The parser saw only this line, so the line number in its message is always 1.
    let (cause, _position) = message.rsplit_once(" at line ").unwrap_or((&message, ""));
    Error::invalid(format!("the line is not a card: {cause}"))
        .at(format!("{line_place}:{}", error.column().max(1)))
        .with_hint(HINT)
}

/// Refuses a name that is given twice. JSON allows that, and the first value would be lost unseen.
struct UniqueFields;

impl<'de> Visitor<'de> for UniqueFields {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Fields, A::Error> {
        let mut fields = Fields::new();
        while let Some((name, value)) = entries.next_entry::<String, _>()? {
            if fields.insert(name.clone(), value).is_some() {
                return Err(A::Error::custom(format!("`{name}` is given twice")));
            }
        }
        Ok(fields)
    }
}
