//! A note's properties.
//!
//! They are written as Obsidian would write them again, so that its edits of other properties
//! change no line here.

use relevo_core::Card;
use serde_json::{Value, json};

use crate::local_time::format_local;

const MOST_ITEMS: usize = 50;
const TIME_FORMAT: &str = "%FT%T";
/// The keys of a card's JSON that are shown in another way, or are too long for a property.
const LEFT_OUT: [&str; 17] = [
    "id",
    "uuid",
    "title",
    "body",
    "run",
    "steps",
    "env",
    "reason",
    "summary",
    "brief",
    "usage",
    "inputs",
    "outputs",
    "started",
    "milestone",
    "created",
    "updated",
];

/// The YAML block, with its two lines of `---`.
pub fn of(card: &Card) -> String {
    let mut lines = vec![
        format!("card: {}", card.id),
        format!("card_uuid: {}", card.uuid),
    ];
    if let Value::Object(properties) = json!(card) {
        for (name, value) in &properties {
            if !LEFT_OUT.contains(&name.as_str()) {
                push_property(&mut lines, name, value);
            }
        }
    }
    if let Some(usd) = card.usage.as_ref().and_then(|usage| usage.usd) {
        lines.push(format!("usd: {usd}"));
    }
    lines.push(format!(
        "created: {}",
        format_local(card.created, TIME_FORMAT)
    ));
    lines.push(format!(
        "updated: {}",
        format_local(card.updated, TIME_FORMAT)
    ));
    format!("---\n{}\n---", lines.join("\n"))
}

fn push_property(lines: &mut Vec<String>, name: &str, value: &Value) {
    match value {
        Value::Null | Value::Bool(false) => {}
        Value::Array(items) if items.is_empty() => {}
        Value::Array(items) => {
            lines.push(format!("{name}:"));
            for item in items.iter().take(MOST_ITEMS) {
                lines.push(format!("  - {}", scalar(item)));
            }
        }
        _ => lines.push(format!("{name}: {}", scalar(value))),
    }
}

/// JSON is YAML too, so it serves for whatever cannot stand bare.
fn scalar(value: &Value) -> String {
    match value.as_str() {
        Some(text) if needs_no_quotes(text) => text.to_owned(),
        _ => value.to_string(),
    }
}

fn needs_no_quotes(text: &str) -> bool {
    let is_harmless = |c: char| c.is_alphanumeric() || " -_./".contains(c);
    text.starts_with(char::is_alphabetic)
        && text.chars().all(is_harmless)
        && !text.ends_with(' ')
        && !["true", "false", "null"].contains(&text.to_lowercase().as_str())
}
