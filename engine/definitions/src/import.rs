//! Reads JSON Lines of cards: one object a line, with blank lines allowed between.

use std::fmt;
use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use relevo_core::{CardSpec, Error, Result};
use serde::de::{Deserializer, Error as _, MapAccess, Visitor};

use crate::fields::{Fields, parse_card};
use crate::text::{decode, hint_about_unseen_space};

/// The most bytes that one line may have.
pub const LINE_LIMIT: usize = 16 << 20;

/// Hands each card to `take`, with the number of its line. The file is read a line at a time, so it can
/// be of any length. `name` is the file, for errors.
pub fn read_import(
    source: impl Read,
    name: &str,
    mut take: impl FnMut(CardSpec, u32) -> Result<()>,
) -> Result<()> {
    // This turns UTF-16 with a byte order mark into UTF-8, and passes anything else on as it is.
    let source = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .build(source);
    let mut source = BufReader::new(source);
    let mut bytes = Vec::new();
    let mut number = 0;
    loop {
        bytes.clear();
        let read = (&mut source)
            .take(LINE_LIMIT as u64 + 3)
            .read_until(b'\n', &mut bytes);
        if read.map_err(|error| Error::invalid(format!("cannot read {name}: {error}")))? == 0 {
            return Ok(());
        }
        // Files that were joined with `cat` have byte order marks in the middle, which this drops.
        let text =
            decode(&bytes, name).map_err(|error| error.at(format!("{name}:{}", number + 1)))?;
        for line in text.lines() {
            number += 1;
            if !line.trim().is_empty() {
                take(parse_line(line, name, number)?, number)?;
            }
        }
    }
}

fn parse_line(line: &str, name: &str, number: u32) -> Result<CardSpec> {
    let place = || format!("{name}:{number}");
    if line.len() > LINE_LIMIT {
        return Err(Error::invalid("the line passes the limit of 16 MiB").at(place()));
    }
    let fields = parse_object(line).map_err(|error| {
        let error = not_a_card(&error, &place());
        match hint_about_unseen_space(line) {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
    })?;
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
