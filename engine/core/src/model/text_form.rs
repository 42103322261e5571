//! JSON for the types that are written as their text, through `Display` and `FromStr`.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::time::{Span, Time};
use super::token::Token;

macro_rules! json_as_text {
    ($type:ty, example: $example:literal) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }

        #[cfg(feature = "schema")]
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "examples": [$example] })
            }
        }
    };
}

json_as_text!(Time, example: "2027-01-03T08:00:00.000Z");
json_as_text!(Span, example: "90s");
json_as_text!(Token, example: "7.1.77.0f");
