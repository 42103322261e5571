//! Makes a card of written fields, taken one at a time from a map or straight from JSON.

use std::borrow::Cow;
use std::fmt;

use relevo_core::{CardSpec, Error, Result};
use serde::de::value::MapDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::names::{Fields, field_written_as, given_twice};
use super::values::convert_field;
use crate::times::Start;

/// The card that has these fields. The error names the first one that is wrong.
pub fn parse_card(fields: Fields) -> Result<CardSpec> {
    let mut reader = CardReader::default();
    for (name, value) in fields {
        reader.add(&name, value)?;
    }
    reader.finish()
}

/// What [`parse_card`] gives, read straight from JSON, which spares a batch a map for each card.
pub struct Parsed(pub Result<CardSpec>);

#[derive(Default)]
struct CardReader {
    /// The converted values, by the name of their field.
    given: Vec<(&'static str, Value)>,
}

/// A key of a JSON object, which is not copied unless it holds an escape.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl CardReader {
    fn add(&mut self, name: &str, value: Value) -> Result<()> {
        let field = field_written_as(name)?;
        if self.given.iter().any(|(seen, _)| *seen == field.name) {
            return Err(given_twice(field.name));
        }
        self.given.push((field.name, convert_field(field, value)?));
        Ok(())
    }

    fn finish(mut self) -> Result<CardSpec> {
        let start = self.split_time("at")?;
        self.split_time("deadline")?;
        let values = self.given.into_iter().filter(|(_, value)| !value.is_null());
        let mut card = CardSpec::deserialize(MapDeserializer::new(values))
            .map_err(|error: serde_json::Error| Error::invalid(error.to_string()))?;
        card.at_counted_from = start.counted_from;
        card.at_keeps_hour = start.keeps_hour;
        Ok(card)
    }

    /// The text of such a field holds both a time and how that was given. This leaves only the time there.
    fn split_time(&mut self, field: &str) -> Result<Start> {
        let at = self.given.iter_mut().find(|(name, _)| *name == field);
        let Some((_, Value::String(text))) = at else {
            return Ok(Start::default());
        };
        let start = Start::parse(text)?;
        *text = start.time.to_string();
        Ok(start)
    }
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(CardReader::default())
    }
}

impl<'de> Visitor<'de> for CardReader {
    type Value = Parsed;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a card's fields")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Parsed, M::Error> {
        // The object is read to its end even after a mistake, so that the JSON after it still parses.
        let mut outcome = Ok(());
        while let Some((Key(name), value)) = map.next_entry()? {
            if outcome.is_ok() {
                outcome = self.add(&name, value);
            }
        }
        Ok(Parsed(outcome.and_then(|()| self.finish())))
    }
}
