//! JSON Lines of cards.

use relevo_core::{CardSpec, Error, Result};
use serde::de::{Deserializer, Error as _, MapAccess, Visitor};

use crate::fields::{Fields, parse_card};
use crate::text::decode;

pub const LINE_LIMIT: usize = 16 << 20;

/// The cards, and the line of each. `name` is the file, for errors.
pub fn parse_import(bytes: &[u8], name: &str) -> Result<(Vec<CardSpec>, Vec<usize>)> {
    let text = decode(bytes, name)?;
    // Files that were joined with `cat` have byte order marks in the middle.
    let lines = (1..)
        .zip(text.lines().map(|line| line.trim_start_matches('\u{feff}')))
        .filter(|(_, line)| !line.trim().is_empty());
    lines
        .map(|(number, line)| Ok((parse_line(line, name, number)?, number)))
        .collect()
}

fn parse_line(line: &str, name: &str, number: usize) -> Result<CardSpec> {
    if line.len() > LINE_LIMIT {
        return Err(
            Error::invalid("the line passes the limit of 16 MiB").at(format!("{name}:{number}"))
        );
    }
    let mut json = serde_json::Deserializer::from_str(line);
    let fields = json
        .deserialize_map(UniqueFields)
        .and_then(|fields| json.end().map(|()| fields))
        .map_err(|error| {
            let text = error.to_string();
            Error::invalid(format!(
                "the line is not a card: {}",
                text.rsplit_once(" at line ")
                    .map_or(&*text, |(cause, _)| cause)
            ))
            .at(format!("{name}:{number}:{}", error.column().max(1)))
            .with_hint(
                r#"each line is one JSON object, like {"title": "Back up", "run": "./backup.sh"}"#,
            )
        })?;
    parse_card(fields).map_err(|error| error.at(format!("{name}:{number}")))
}

/// JSON allows a name twice, and would drop the first value unseen.
struct UniqueFields;

impl<'de> Visitor<'de> for UniqueFields {
    type Value = Fields;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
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
