//! The OpenAPI document, made from the operations.

use relevo_core::Result;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::call::Call;
use super::operation::{Access, Gives, Nothing, Operation};
use super::router::Failure;
use super::routes::OPERATIONS;

const ERRORS: &str = "400 bad input; 401 no valid token; 403 wrong role, Host or Origin; 404 not found; 409 refused in this state; \
    413 too large; 422 the work did not pass; 429 overloaded; 503 the store cannot be used";

pub fn serve(_: &Call, _: Nothing) -> Result<Map<String, Value>> {
    Ok(document())
}

pub fn document() -> Map<String, Value> {
    let mut settings = SchemaSettings::draft2020_12();
    settings.definitions_path = "/components/schemas".into();
    let mut answers = settings.clone().for_serialize().into_generator();
    // Inlined, so that a type which is both taken and given needs no two names.
    let mut inputs = settings
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    let mut paths = json!({});
    for operation in OPERATIONS.iter().filter(|operation| operation.is_listed) {
        paths[&operation.path][operation.method.as_str().to_lowercase()] =
            describe(operation, &mut inputs, &mut answers);
    }
    let components = json!({ "schemas": answers.take_definitions(true), "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } });
    let parts = [
        ("openapi", json!("3.1.0")),
        (
            "info",
            json!({ "title": "Relevo", "version": env!("CARGO_PKG_VERSION"), "description": "Later versions may add fields, kinds of event and reason codes." }),
        ),
        ("security", json!([{ "token": [] }])),
        ("paths", paths),
        ("components", components),
    ];
    parts
        .into_iter()
        .map(|(name, part)| (name.to_owned(), part))
        .collect()
}

fn describe(
    operation: &Operation,
    inputs: &mut SchemaGenerator,
    answers: &mut SchemaGenerator,
) -> Value {
    let in_path = operation
        .path
        .split('/')
        .filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = in_path
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
        .collect();
    let gives = match operation.gives {
        Gives::Json(describe) => json!({ "application/json": { "schema": describe(answers) } }),
        Gives::Content(types) => types
            .iter()
            .map(|&media_type| (media_type, json!({})))
            .collect(),
    };
    let who = match operation.access {
        Access::Role(role) | Access::RoleOrAgent(role) => format!("Needs the role `{role}`."),
        Access::RoleOrAttempt(role) => {
            format!("Needs the role `{role}`, or the token of an attempt.")
        }
        Access::Attempt => "Needs the token of an attempt.".to_owned(),
        Access::Anyone | Access::Local => "Needs no token.".to_owned(),
    };
    let words = operation
        .path
        .trim_start_matches("/v1")
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut described = json!({
        "operationId": words.fold(operation.method.as_str().to_lowercase(), |id, word| format!("{id}_{word}")),
        "summary": operation.summary,
        "description": who,
        "responses": {
            "200": { "description": "Done", "content": gives },
            "default": { "description": ERRORS, "content": { "application/json": { "schema": answers.subschema_for::<Failure>() } } },
        },
    });
    let takes = (operation.takes)(inputs).to_value();
    if operation.takes_query() {
        parameters.extend(
            takes["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, schema)| query_parameter(name, schema, &takes)),
        );
    } else {
        described["requestBody"] = json!({ "required": takes.get("required").is_some(), "content": { "application/json": { "schema": takes } } });
    }
    if let Some(media_type) = operation.upload {
        described["requestBody"] = json!({ "required": true, "content": { media_type: { "schema": { "type": "string" } } } });
    }
    if operation.method != axum::http::Method::GET {
        let about = "Sending the same request with the same key again does nothing more";
        parameters.push(
            json!({ "name": "Idempotency-Key", "in": "header", "description": about, "schema": { "type": "string" } }),
        );
    }
    if operation.access == Access::Anyone {
        described["security"] = json!([]);
    }
    described["parameters"] = parameters.into();
    described
}

/// In a query, an optional value is left out, and is never null.
fn query_parameter(name: &str, schema: &Value, query: &Value) -> Value {
    let mut schema = schema.clone();
    for (key, null) in [
        ("type", json!("null")),
        ("enum", Value::Null),
        ("anyOf", json!({ "type": "null" })),
    ] {
        schema
            .get_mut(key)
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(|choices| choices.retain(|choice| *choice != null));
    }
    schema
        .as_object_mut()
        .into_iter()
        .for_each(|keys| keys.retain(|_, value| !value.is_null()));
    let required = query["required"]
        .as_array()
        .is_some_and(|names| names.contains(&name.into()));
    json!({ "name": name, "in": "query", "required": required, "description": schema["description"].as_str().unwrap_or_default(), "schema": schema })
}
