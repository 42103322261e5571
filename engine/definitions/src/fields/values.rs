//! Converts a written value to the one form that its kind has in a card's JSON.
//!
//! A flag can only give text, so every single value is first made text and then parsed. A number
//! in YAML and the same digits in a flag therefore always mean the same.

use relevo_core::internal::{Field, FieldKind as Kind};
use relevo_core::{CardRef, Error, Result, Span};
use serde_json::{Map, Value, json};

use crate::names::{as_known, unknown};
use crate::times::Start;

/// Converts the value of a field. `null` stays as it is, since it means the default.
pub fn convert_field(field: &Field, value: Value) -> Result<Value> {
    if value.is_null() {
        return Ok(value);
    }
    convert(field.name, field.kind, value)
}

/// Converts a value to this kind. An error begins with `name`.
pub fn convert(name: &str, kind: Kind, value: Value) -> Result<Value> {
    as_kind(kind, value).map_err(|cause| {
        let error = Error::invalid(format!("`{name}`: {}", cause.message()));
        match cause.hint() {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
    })
}

/// Splits `NAME=VALUE` at its first `=`.
pub fn assignment(pair: &str) -> Result<(String, String)> {
    match pair.split_once('=') {
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => Err(Error::invalid(format!("`{pair}` is not NAME=VALUE"))),
    }
}

fn as_kind(kind: Kind, value: Value) -> Result<Value> {
    Ok(match kind {
        Kind::Text => text(value)?.into(),
        Kind::List => texts(value).collect::<Result<_>>()?,
        Kind::Cards => cards(value)?.into(),
        Kind::Switch => switch(&text(value)?)?.into(),
        Kind::Whole(least, most) => whole(&text(value)?, least, most)?.into(),
        Kind::Dollars => dollars(&text(value)?)?.into(),
        Kind::Duration => json!(text(value)?.parse::<Span>()?),
        Kind::Moment => Start::parse(&text(value)?)?.to_string().into(),
        Kind::Variables => variables(value)?.into(),
        Kind::Schema => schema(value)?,
        Kind::Choice(choices) => choice(&text(value)?, choices)?,
    })
}

fn text(value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        Value::Array(_) => Err(Error::invalid("a list stands where one value should")),
        Value::Object(_) => Err(Error::invalid("a map stands where one value should")),
        Value::Null => Err(Error::invalid("a value is missing")),
    }
}

/// The text of each item of a list, or of the one value that stands for a list.
fn texts(value: Value) -> impl Iterator<Item = Result<String>> {
    let items = match value {
        // An editor of properties leaves an empty row in a list that was cleared.
        Value::Array(items) => items.into_iter().filter(|item| !item.is_null()).collect(),
        single => vec![single],
    };
    items.into_iter().map(text)
}

fn cards(value: Value) -> Result<Vec<Value>> {
    let mut cards = Vec::new();
    for name in texts(value) {
        let card = CardRef::from(name?.as_str());
        cards.push(json!(card));
    }
    Ok(cards)
}

fn switch(text: &str) -> Result<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        other => Err(Error::invalid(format!(
            "`{other}` is neither true nor false"
        ))),
    }
}

fn whole(text: &str, least: i64, most: i64) -> Result<i64> {
    // A spreadsheet writes two as `2.0`. With three zeros, the point may stand between thousands.
    let digits = match text.trim().split_once('.') {
        Some((whole, fraction))
            if fraction.bytes().all(|digit| digit == b'0') && fraction.len() < 3 =>
        {
            whole
        }
        _ => text.trim(),
    };
    match digits.replace('_', "").parse() {
        Ok(number) if (least..=most).contains(&number) => Ok(number),
        _ => Err(Error::invalid(format!(
            "`{text}` is not a whole number from {least} to {most}"
        ))),
    }
}

fn dollars(text: &str) -> Result<f64> {
    match text.trim_start_matches('$').parse::<f64>() {
        Ok(dollars) if dollars.is_finite() => Ok(dollars),
        _ => Err(Error::invalid(format!(
            "`{text}` is not a number of dollars"
        ))),
    }
}

fn variables(written: Value) -> Result<Map<String, Value>> {
    let mut variables = Map::new();
    if let Value::Object(map) = written {
        for (name, value) in map {
            variables.insert(name, text(value)?.into());
        }
    } else {
        for pair in texts(written) {
            let (name, value) = assignment(&pair?)?;
            variables.insert(name, value.into());
        }
    }
    Ok(variables)
}

fn schema(written: Value) -> Result<Value> {
    let hint = r#"write it like {"type": "array", "items": {"type": "string"}}"#;
    let schema = match written {
        Value::String(text) => serde_json::from_str(&text).map_err(|error| {
            Error::invalid(format!("`{text}` is not JSON: {error}")).with_hint(hint)
        })?,
        schema => schema,
    };
    crate::results::require_schema(&schema).map_err(|error| error.with_hint(hint))?;
    Ok(schema)
}

fn choice(text: &str, choices: &[&str]) -> Result<Value> {
    let word = as_known(text, choices.iter().copied());
    if !choices.contains(&word) {
        return Err(unknown("value", word, choices));
    }
    Ok(word.into())
}
