//! One row's JSON, of which only the parts that are asked for are parsed.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use smallvec::SmallVec;

/// A row, split into its outermost fields. Each value that it gives is JSON.
pub struct Row<'a> {
    whole: &'a str,
    fields: Fields<'a>,
}

/// The fields of an object. There are so few that a list is faster to build and search than a map.
struct Fields<'a>(SmallVec<[(&'a str, &'a str); 12]>);

impl<'a> Row<'a> {
    pub fn parse(whole: &'a str) -> serde_json::Result<Self> {
        Ok(Self {
            whole,
            fields: serde_json::from_str(whole)?,
        })
    }

    /// The value under these keys, one inside the other, unless it is missing or null. With no
    /// keys it is the whole row.
    pub fn at(&self, keys: &[&str]) -> Option<&'a str> {
        let Some((outermost, inner)) = keys.split_first() else {
            return Some(self.whole);
        };
        let mut value = self.fields.get(outermost)?;
        for key in inner {
            // What is no object has no such key.
            value = serde_json::from_str::<Fields>(value).ok()?.get(key)?;
        }
        (value != "null").then_some(value)
    }
}

impl<'a> Fields<'a> {
    fn get(&self, wanted: &str) -> Option<&'a str> {
        let (_, value) = self.0.iter().rfind(|(key, _)| *key == wanted)?;
        Some(value)
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut fields = SmallVec::new();
        while let Some((key, value)) = object.next_entry::<&str, &RawValue>()? {
            fields.push((key, value.get()));
        }
        Ok(Fields(fields))
    }
}
