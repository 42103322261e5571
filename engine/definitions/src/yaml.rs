//! YAML, but a decimal that a number would not keep as written stays text: version `1.10` is not `1.1`.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;
use serde_saphyr::{Error, Options};

pub fn read_yaml(yaml: &str, options: Options) -> Result<Value, Error> {
    let mut value = serde_saphyr::from_str_with_options(yaml, options.clone())?;
    if has_decimal(&value) {
        serde_saphyr::with_deserializer_from_str_with_options(yaml, options, |again| {
            AsWritten(Some(&mut value)).deserialize(again)
        })?;
    }
    Ok(value)
}

fn has_decimal(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_decimal),
        Value::Object(map) => map.values().any(has_decimal),
        other => other.is_f64(),
    }
}

/// Goes through the text a second time, beside what was read from it.
struct AsWritten<'a>(Option<&'a mut Value>);

impl<'de> DeserializeSeed<'de> for AsWritten<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.0.filter(|value| has_decimal(value)) {
            Some(decimal @ Value::Number(_)) => {
                let (written, read) = (String::deserialize(deserializer)?, decimal.to_string());
                if written != read {
                    *decimal = written.into();
                }
                Ok(())
            }
            Some(nested) => deserializer.deserialize_any(Self(Some(nested))),
            None => IgnoredAny::deserialize(deserializer).map(drop),
        }
    }
}

impl<'de> Visitor<'de> for AsWritten<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<(), S::Error> {
        let mut read = self.0.and_then(Value::as_array_mut).into_iter().flatten();
        while items.next_element_seed(AsWritten(read.next()))?.is_some() {}
        Ok(())
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<String>()? {
            map.next_value_seed(AsWritten(
                self.0.as_mut().and_then(|read| read.get_mut(key)),
            ))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn decimals_keep_their_digits() {
        let read = super::read_yaml(
            "a: &v 1.10\nb: {c: [x, 2.5, 3.0, 1e3, *v], d: 7}",
            Default::default(),
        )
        .unwrap();
        assert_eq!(
            read,
            serde_json::json!({"a": "1.10", "b": {"c": ["x", 2.5, 3.0, "1e3", "1.10"], "d": 7}})
        );
    }
}
