//! Turns a value of front matter into a Rust type.

use relevo_core::{Error, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::fields::{Kind, convert};

/// Reads the value of `key`, in any of the spellings that a card field of this kind accepts.
pub fn read<T: DeserializeOwned>(key: &str, kind: Kind, value: Value) -> Result<T> {
    let converted = convert(key, kind, value)?;
    serde_json::from_value(converted).map_err(|error| Error::invalid(format!("`{key}`: {error}")))
}
