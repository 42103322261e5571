//! The OpenAPI document, made from the routes.

use axum::http::Method;
use relevo_protocol::failure::Failure;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::access::Access;
use super::route::{Description, Endpoint, Gives, Route};

const ERRORS: &str = "400 bad input; 401 no valid token; 403 wrong role, Host or Origin; \
    404 not found; 409 refused in this state; 413 too large; 422 the work did not pass; \
    429 overloaded; 503 the store cannot be used";

/// Describes the offered ones among these routes.
pub fn document(routes: &[Route]) -> Map<String, Value> {
    let mut schemas = Schemas::new();
    let mut paths = json!({});
    for route in routes {
        if let Some(description) = &route.description {
            let endpoint = &route.endpoint;
            let method = endpoint.method.as_str().to_lowercase();
            paths[&endpoint.path][method] = schemas.describe(endpoint, description);
        }
    }
    let info = json!({
        "title": "Relevo",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "Later versions may add fields, kinds of event and reason codes.",
    });
    let components = json!({
        "schemas": schemas.answers.take_definitions(true),
        "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
    });
    let parts = [
        ("openapi", json!("3.1.0")),
        ("info", info),
        ("security", json!([{ "token": [] }])),
        ("paths", paths),
        ("components", components),
    ];
    parts
        .into_iter()
        .map(|(name, part)| (name.to_owned(), part))
        .collect()
}

struct Schemas {
    /// Inlined, so that a type which is both taken and given needs no two names.
    inputs: SchemaGenerator,
    answers: SchemaGenerator,
}

impl Schemas {
    fn new() -> Self {
        let mut settings = SchemaSettings::draft2020_12();
        settings.definitions_path = "/components/schemas".into();
        settings
            .transforms
            .push(Box::new(RecursiveTransform(as_plain_enum)));
        let answers = settings.clone().for_serialize().into_generator();
        settings.inline_subschemas = true;
        Self {
            inputs: settings.into_generator(),
            answers,
        }
    }

    fn describe(&mut self, endpoint: &Endpoint, description: &Description) -> Value {
        let mut described = json!({
            "operationId": operation_id(endpoint),
            "summary": description.summary,
            "description": who_may_call(endpoint.access),
            "responses": self.responses(&description.gives),
        });
        let mut input = (description.takes)(&mut self.inputs);
        RecursiveTransform(as_plain_enum).transform(&mut input);
        let input = input.to_value();
        if let Some(media_type) = endpoint.upload {
            described["requestBody"] = request_body(
                true,
                media_type,
                &json!({ "type": "string", "format": "binary" }),
            );
        } else if !endpoint.takes_query() {
            described["requestBody"] =
                request_body(input.get("required").is_some(), "application/json", &input);
        }
        if endpoint.access == Access::Anyone {
            described["security"] = json!([]);
        }
        described["parameters"] = parameters(endpoint, &input).into();
        described
    }

    fn responses(&mut self, gives: &Gives) -> Value {
        let success = match gives {
            Gives::Json(describe) => {
                json!({ "application/json": { "schema": describe(&mut self.answers) } })
            }
            Gives::Content(types) => types
                .iter()
                .map(|&media_type| (media_type, json!({})))
                .collect(),
        };
        let failure =
            json!({ "application/json": { "schema": self.answers.subschema_for::<Failure>() } });
        json!({
            "200": { "description": "Done", "content": success },
            "default": { "description": ERRORS, "content": failure },
        })
    }
}

/// Words that each have a description come out as a choice among constants. The clients that some
/// generators make of that can read only the first, so it becomes a plain `enum`.
fn as_plain_enum(schema: &mut Schema) {
    let Some(choices) = schema.get("oneOf").and_then(Value::as_array) else {
        return;
    };
    let mut words = Vec::new();
    let mut others = Vec::new();
    let mut description = schema
        .get("description")
        .and_then(Value::as_str)
        .unwrap_or_default()
        .to_owned();
    for choice in choices {
        match (choice.get("const"), choice["enum"].as_array()) {
            (Some(word), _) => {
                words.push(word.clone());
                description += &format!(
                    "\n- {word}: {}",
                    choice["description"].as_str().unwrap_or_default()
                );
            }
            (None, Some(more)) => words.extend_from_slice(more),
            (None, None) => others.push(choice.clone()),
        }
    }
    if words.is_empty() {
        return;
    }
    if others.is_empty() {
        *schema = schemars::json_schema!({ "type": "string", "enum": words, "description": description.trim() });
    } else {
        others.push(json!({ "type": "string", "enum": words }));
        *schema = schemars::json_schema!({ "oneOf": others, "description": description.trim() });
    }
}

/// Like `post_cards_card_retry`.
fn operation_id(endpoint: &Endpoint) -> String {
    let mut id = endpoint.method.as_str().to_lowercase();
    let words = endpoint
        .path
        .trim_start_matches("/v1")
        .split(|c: char| !c.is_alphanumeric());
    for word in words.filter(|word| !word.is_empty()) {
        id = format!("{id}_{word}");
    }
    id
}

fn who_may_call(access: Access) -> String {
    match access {
        Access::Role(role) | Access::RoleOrAgent(role) => format!("Needs the role `{role}`."),
        Access::RoleOrAttempt(role) => {
            format!("Needs the role `{role}`, or the token of an attempt.")
        }
        Access::Attempt => "Needs the token of an attempt.".to_owned(),
        Access::Anyone | Access::Local => "Needs no token.".to_owned(),
    }
}

fn request_body(is_required: bool, media_type: &str, schema: &Value) -> Value {
    json!({ "required": is_required, "content": { media_type: { "schema": schema } } })
}

fn parameters(endpoint: &Endpoint, input: &Value) -> Vec<Value> {
    let text = json!({ "type": "string" });
    let in_path = endpoint
        .path
        .split('/')
        .filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = in_path
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": text }))
        .collect();
    if endpoint.takes_query() {
        for (name, schema) in input["properties"].as_object().into_iter().flatten() {
            let is_required = input["required"]
                .as_array()
                .is_some_and(|names| names.contains(&json!(name)));
            parameters.push(json!({
                "name": name,
                "in": "query",
                "required": is_required,
                "description": schema["description"].as_str().unwrap_or_default(),
                "schema": without_null(schema.clone()),
            }));
        }
    }
    if endpoint.method != Method::GET {
        parameters.push(json!({
            "name": "Idempotency-Key",
            "in": "header",
            "description": "Sending the same request with the same key again does nothing more",
            "schema": text,
        }));
    }
    parameters
}

/// In a query, an optional value is left out, and is never null.
fn without_null(mut schema: Value) -> Value {
    for (key, null) in [
        ("type", json!("null")),
        ("enum", Value::Null),
        ("anyOf", json!({ "type": "null" })),
    ] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| *choice != null);
        }
    }
    if let Value::Object(keys) = &mut schema {
        keys.retain(|_, value| !value.is_null());
    }
    schema
}
