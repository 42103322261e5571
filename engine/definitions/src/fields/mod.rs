//! A card's fields as people write them, whether in flags, flows, import lines or HTTP.
//!
//! The core declares each field once, and lists them in [`FIELDS`]. This module reads what was
//! written against that table: it finds each field by its name, converts its value to the one form
//! that a [`CardSpec`] takes, and says what is wrong in terms of the field.

mod names;
mod reader;
mod schema;
mod values;

pub use relevo_core::internal::{FIELDS, Field, FieldKind as Kind};
use relevo_core::{CardSpec, Result};
use serde_json::{Value, json};

use self::names::field_named;
pub use self::names::{Fields, spelled_right};
pub use self::reader::{Parsed, parse_card};
pub use self::schema::Written;
pub use self::values::{assignment, convert};
use crate::times::Start;

/// A card has at most one field of each group, so an edit that sets one clears the others.
const ALTERNATIVES: [&[&str]; 2] = [&["run", "agent", "notify", "queue"], &["body", "body_file"]];

/// The card with these fields replaced. `null` puts a field back to its default.
pub fn edit_card(card: &CardSpec, changes: Fields) -> Result<CardSpec> {
    let mut fields = fields_of(card);
    let is_set = |name: &&str| changes.get(*name).is_some_and(|value| !value.is_null());
    for group in ALTERNATIVES {
        if group.iter().any(is_set) {
            fields.retain(|name, _| !group.contains(&name.as_str()));
        }
    }
    // The JSON of `at` does not say how it was given, which a correction of the clock needs.
    if let Some(time) = card.at {
        let start = Start {
            time,
            counted_from: card.at_counted_from,
            keeps_hour: card.at_keeps_hour,
        };
        fields.insert("at".to_owned(), start.to_string().into());
    }
    fields.extend(changes);
    let mut edited = parse_card(fields)?;
    edited.keep_engine_fields(card);
    Ok(edited)
}

/// The card with these defaults for the fields that it does not set.
pub fn with_defaults(card: &CardSpec, defaults: &Fields) -> Result<CardSpec> {
    let own = fields_of(card);
    let missing = defaults
        .iter()
        .filter(|(name, _)| !own.contains_key(*name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    edit_card(card, missing)
}

/// The fields of a card that people write, without those that the engine adds.
pub fn fields_of(card: &CardSpec) -> Fields {
    let Value::Object(mut fields) = json!(card) else {
        unreachable!("a card is a JSON object")
    };
    fields.retain(|name, _| FIELDS.iter().any(|field| field.name == name));
    fields
}

/// The value of the named field in the one form that a [`CardSpec`] reads. `null` stays as it is.
pub fn normalise(name: &str, value: Value) -> Result<Value> {
    values::convert_field(field_named(name)?, value)
}

#[cfg(test)]
mod tests {
    use relevo_core::{CardSpec, Result};
    use serde_json::{Value, json};

    use super::{FIELDS, Fields, Kind, edit_card, parse_card};

    fn fields(object: Value) -> Fields {
        object.as_object().unwrap().clone()
    }

    fn parse(object: Value) -> Result<CardSpec> {
        parse_card(fields(object))
    }

    /// This fails if a field is declared with a kind that does not fit its type.
    #[test]
    fn every_field_of_the_table_reaches_the_card() {
        for field in FIELDS {
            let value = match field.kind {
                Kind::Switch => "true",
                Kind::Duration | Kind::Moment => "5m",
                Kind::Variables => "A=b",
                Kind::Choice(choices) => choices[0],
                _ if field.name == "result" => r#"{"type": "string"}"#,
                _ => "7",
            };
            let card = parse(json!({field.name: value})).unwrap();
            assert!(json!(card).get(field.name).is_some(), "{}", field.name);
        }
    }

    #[test]
    fn mistakes_name_the_field_and_the_way_out() {
        let misspelt = parse(json!({"output": "a"})).unwrap_err();
        assert_eq!(misspelt.hint(), Some("did you mean `outputs`?"));
        let no_unit = parse(json!({"timeout": 5})).unwrap_err();
        assert_eq!(no_unit.message(), "`timeout`: `5` is not a duration");
        let list = parse(json!({"run": ["a"]})).unwrap_err();
        assert_eq!(
            list.message(),
            "`run`: a list stands where one value should"
        );
    }

    #[test]
    fn an_edit_replaces_the_executor_and_can_clear_a_field() {
        let card = parse(json!({"title": "t", "queue": "q", "labels": "a"})).unwrap();
        let edited = edit_card(&card, fields(json!({"run": "true", "labels": null}))).unwrap();
        assert_eq!(json!(edited), json!({"title": "t", "run": "true"}));
    }
}
