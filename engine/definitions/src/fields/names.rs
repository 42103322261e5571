//! Finds a field by the name that someone wrote.

use relevo_core::internal::{FIELDS, Field};
use relevo_core::{Error, Result};
use serde_json::{Map, Value};

use crate::names::{as_known, unknown};

/// Values by name, in the order in which they were written.
pub type Fields = Map<String, Value>;

/// Gives each name the letter case of the field, or of the one of `others`, that it stands for.
pub fn spelled_right(fields: Fields, others: &[&str]) -> Result<Fields> {
    let mut respelled = Fields::new();
    for (name, value) in fields {
        let known = field_names().chain(others.iter().copied());
        let name = as_known(&name, known);
        if respelled.insert(name.to_owned(), value).is_some() {
            return Err(given_twice(name));
        }
    }
    Ok(respelled)
}

/// The field with exactly this name. The error suggests the nearest.
pub fn field_named(name: &str) -> Result<&'static Field> {
    match FIELDS.iter().find(|field| field.name == name) {
        Some(field) => Ok(field),
        None => Err(unknown("field", name, &field_names().collect::<Vec<_>>())),
    }
}

/// The field with this name in any letter case.
pub fn field_written_as(name: &str) -> Result<&'static Field> {
    field_named(as_known(name, field_names()))
}

pub fn given_twice(name: &str) -> Error {
    Error::invalid(format!("`{name}` is given twice"))
}

fn field_names<'a>() -> impl Iterator<Item = &'a str> + Clone {
    FIELDS.iter().map(|field| field.name)
}
