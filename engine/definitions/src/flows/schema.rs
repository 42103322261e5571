//! The JSON Schema of a flow's front matter, for editors.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::parse::{CATCH_UP_CHOICES, EXISTING_CHOICES, FLOW_KEYS, OVERLAP_CHOICES, STEP_KEYS};
use crate::fields::Written;

/// The whole schema.
pub fn schema() -> Value {
    let mut flow = card_with(&FLOW_KEYS);
    flow["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    flow["title"] = "A Relevo flow".into();
    flow
}

/// The schema of a card's fields and these other keys.
fn card_with(keys: &[&str]) -> Value {
    let mut card = Written::json_schema(&mut SchemaGenerator::default()).to_value();
    for &key in keys {
        card["properties"][key] = describe(key);
    }
    card
}

fn describe(key: &str) -> Value {
    let text = |help: &str| json!({ "type": "string", "description": help });
    let switch = |help: &str| json!({ "type": "boolean", "description": help });
    let choice = |choices: &[&str], help: &str| json!({ "enum": choices, "description": help });
    match key {
        "name" => text("Its name, if not the file's"),
        "description" => text("What it is for"),
        "schedule" => text("When it runs, as in a crontab"),
        "timezone" => text("The zone of its schedule and dates [default: the machine's]"),
        "params" => json!({
            "type": "object",
            "description": "Each param with its value; in a flow, null means that it must be given",
        }),
        "steps" => json!({
            "type": "object",
            "additionalProperties": card_with(&STEP_KEYS),
            "description": "Its cards, by name",
        }),
        "watch" => text("A glob: each new or changed file starts a run"),
        "webhook" => {
            json!({ "type": "object", "required": ["secret"], "description": "Lets a signed request start it: `secret`, and optionally `events` and `only`" })
        }
        "tasks" => text("A plan: a run does the flow once for each open task"),
        "parallel" => json!({
            "type": "integer",
            "minimum": 1,
            "description": "How many of its tasks, or of a step's items, are worked at once",
        }),
        "existing" => choice(
            EXISTING_CHOICES,
            "What becomes of files that were there before the watch",
        ),
        "enabled" => switch("Whether its triggers are on [default: true]"),
        "overlap" => choice(
            OVERLAP_CHOICES,
            "What a firing does while the last run is open",
        ),
        "catch_up" => choice(CATCH_UP_CHOICES, "Which missed firings are made up for"),
        "each" => {
            json!({ "type": ["string", "array"], "description": "A glob or a list: one card for each match or element" })
        }
        "allow_empty" => switch("Whether no match skips the step instead of failing it"),
        other => unreachable!("`{other}` has no description"),
    }
}
