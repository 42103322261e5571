//! One row's JSON, of which only the parts that are asked for are parsed.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

type Fields<'a> = BTreeMap<&'a str, &'a RawValue>;

/// A row, split into its outermost fields.
pub struct Row<'a> {
    whole: &'a RawValue,
    fields: Fields<'a>,
}

impl<'a> Row<'a> {
    pub fn parse(whole: &'a RawValue) -> serde_json::Result<Self> {
        Ok(Self {
            whole,
            fields: serde_json::from_str(whole.get())?,
        })
    }

    /// The value at a path with `.` between its keys, unless it is missing or null. The empty path
    /// is the whole row.
    pub fn at(&self, path: &str) -> Option<&'a RawValue> {
        let mut keys = path.split_terminator('.');
        let Some(outermost) = keys.next() else {
            return Some(self.whole);
        };
        let mut value = *self.fields.get(outermost)?;
        for key in keys {
            // What is no object has no such key.
            value = *serde_json::from_str::<Fields>(value.get()).ok()?.get(key)?;
        }
        (value.get() != "null").then_some(value)
    }
}
