//! The JSON Schema of written fields. It is looser than that of a card, because a list may be one
//! value and `null` clears a field.

use std::borrow::Cow;

use relevo_core::internal::{FIELDS, FieldKind as Kind};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::names::Fields;

/// A card's fields as someone sent them, still to be read by `parse_card` or `edit_card`.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Written(pub Fields);

impl JsonSchema for Written {
    fn schema_name() -> Cow<'static, str> {
        "Fields".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let mut properties = Fields::new();
        for field in FIELDS {
            let mut schema = schema_of(field.kind);
            schema["description"] = field.help.into();
            properties.insert(field.name.to_owned(), schema);
        }
        json_schema!({ "type": "object", "additionalProperties": false, "properties": properties })
    }
}

fn schema_of(kind: Kind) -> Value {
    match kind {
        Kind::Text => json!({ "type": ["string", "null"] }),
        Kind::Duration | Kind::Moment => json!({ "type": ["string", "null"], "examples": ["90s"] }),
        Kind::List => json!({ "type": ["array", "string", "null"], "items": { "type": "string" } }),
        Kind::Cards => json!({
            "type": ["array", "string", "integer", "null"],
            "items": { "type": ["string", "integer"] },
        }),
        Kind::Switch => json!({ "type": ["boolean", "null"] }),
        Kind::Whole(least, most) => json!({
            "type": ["integer", "null"],
            "minimum": least,
            "maximum": most,
        }),
        Kind::Dollars => json!({ "type": ["number", "null"], "exclusiveMinimum": 0 }),
        Kind::Variables => json!({
            "type": ["object", "null"],
            "additionalProperties": { "type": "string" },
        }),
        Kind::Schema => json!({ "type": ["object", "string", "null"] }),
        Kind::Choice(choices) => json!({ "enum": choices }),
    }
}
