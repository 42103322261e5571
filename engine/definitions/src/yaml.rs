//! Reads YAML, but keeps a number as text if a number would not keep it as it is written. Version
//! `1.10` is not `1.1`, and a phone number keeps its plus.
//!
//! The text is parsed once into values. If any of them is a number, it is parsed a second time in
//! step with those values, and each number is then asked for as a string.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;
use serde_saphyr::{Error, Options};

/// Parses one YAML document.
pub fn read_yaml(yaml: &str, options: Options) -> Result<Value, Error> {
    let mut value = serde_saphyr::from_str_with_options(yaml, options.clone())?;
    if has_number(&value) {
        serde_saphyr::with_deserializer_from_str_with_options(yaml, options, |deserializer| {
            SecondPass(Some(&mut value)).deserialize(deserializer)
        })?;
    }
    Ok(value)
}

fn has_number(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_number),
        Value::Object(map) => map.values().any(has_number),
        other => other.is_number(),
    }
}

/// Holds what the first pass read at this place of the text, and corrects the numbers in it.
struct SecondPass<'a>(Option<&'a mut Value>);

impl<'de> DeserializeSeed<'de> for SecondPass<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.0.filter(|value| has_number(value)) {
            Some(number @ Value::Number(_)) => {
                let as_written = String::deserialize(deserializer)?;
                let as_number = number.to_string();
                if as_written != as_number {
                    *number = as_written.into();
                }
            }
            Some(nested) => deserializer.deserialize_any(Self(Some(nested)))?,
            None => {
                IgnoredAny::deserialize(deserializer)?;
            }
        }
        Ok(())
    }
}

impl<'de> Visitor<'de> for SecondPass<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<(), S::Error> {
        let mut values = self.0.and_then(Value::as_array_mut).into_iter().flatten();
        while items
            .next_element_seed(SecondPass(values.next()))?
            .is_some()
        {}
        Ok(())
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let value = self.0.as_mut().and_then(|values| values.get_mut(key));
            map.next_value_seed(SecondPass(value))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::read_yaml;

    #[test]
    fn numbers_keep_their_digits() {
        let yaml = "a: &v 1.10\nb: {c: [x, 2.5, 3.0, 1e3, *v], d: 7}\ne: [+34600, 0xFF, 2027_01]";
        let expected = json!({
            "a": "1.10",
            "b": {"c": ["x", 2.5, 3.0, "1e3", "1.10"], "d": 7},
            "e": ["+34600", "0xFF", "2027_01"],
        });
        assert_eq!(read_yaml(yaml, Default::default()).unwrap(), expected);
    }
}
