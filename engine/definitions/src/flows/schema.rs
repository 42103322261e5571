//! The JSON Schema of a flow's front matter, for editors.

use schemars::JsonSchema;
use serde_json::{Value, json};

use super::{FLOW_KEYS, STEP_KEYS};
use crate::fields::Written;

fn describe(key: &str) -> Value {
    let (mut schema, help) = match key {
        "name" => (json!({ "type": "string" }), "Its name, if not the file's"),
        "description" => (json!({ "type": "string" }), "What it is for"),
        "schedule" => (json!({ "type": "string" }), "When it runs, as in a crontab"),
        "timezone" => (
            json!({ "type": "string" }),
            "The zone of its schedule and dates [default: the machine's]",
        ),
        "params" => (
            json!({ "type": "object" }),
            "Each param with its value; in a flow, null means that it must be given",
        ),
        "steps" => (
            json!({ "type": "object", "additionalProperties": with_keys(&STEP_KEYS) }),
            "Its cards, by name",
        ),
        "watch" => (
            json!({ "type": "string" }),
            "A glob: each new or changed file starts a run",
        ),
        "tasks" => (
            json!({ "type": "string" }),
            "A plan: a run does the flow once for each open task",
        ),
        "existing" => (
            json!({ "enum": ["ignore", "process"] }),
            "What becomes of files that were there before the watch",
        ),
        "enabled" => (
            json!({ "type": "boolean" }),
            "Whether its triggers are on [default: true]",
        ),
        "overlap" => (
            json!({ "enum": ["skip", "queue", "allow"] }),
            "What a firing does while the last run is open",
        ),
        "catch_up" => (
            json!({ "enum": ["latest", "none", "all"] }),
            "Which missed firings are made up for",
        ),
        "each" => (
            json!({ "type": "string" }),
            "A glob: one card for each match",
        ),
        "allow_empty" => (
            json!({ "type": "boolean" }),
            "Whether no match skips the step instead of failing it",
        ),
        other => unreachable!("`{other}` has no description"),
    };
    schema["description"] = help.into();
    schema
}

fn with_keys(keys: &[&str]) -> Value {
    let mut card = Written::json_schema(&mut Default::default()).to_value();
    keys.iter()
        .for_each(|&key| card["properties"][key] = describe(key));
    card
}

pub fn schema() -> Value {
    let mut flow = with_keys(&FLOW_KEYS);
    (flow["$schema"], flow["title"]) = (
        "https://json-schema.org/draft/2020-12/schema".into(),
        "A Relevo flow".into(),
    );
    flow
}
