//! `relevo show`: where one card stands, its fields, and its latest events.

use std::fmt::Display;

use relevo_core::{Card, CardId, Event, Output, Result};
use relevo_projections::describe_usage;
use relevo_protocol::client::card_route;
use serde_json::{Value, json};

use super::context::Context;
use crate::output::{count, event_table, local_time, one_line, print, print_json, state_word};

/// Of a longer history, the latest events are shown.
const MOST_EVENTS: usize = 40;
/// Starts a further line of a value, in the column of the values.
const NEXT_LINE: &str = "\n                ";

/// Shows the card with this id or key.
pub fn run(context: &Context, card: &str) -> Result<()> {
    let client = context.client()?;
    let card: Card = client.get(&card_route(card, ""), ())?;
    if context.wants_json() {
        print_json([card]);
        return Ok(());
    }
    let heading = format!("card {}: {}", card.id, card.fields.title);
    print(one_line(&heading));
    print_standing(&card);
    print_work(&card);
    print_fields(&card);
    print_value("created", local_time(card.created));
    print_value("updated", local_time(card.updated));
    print_value("uuid", card.uuid);
    let history = client.history(card.id)?;
    if card.branch.is_some()
        || history
            .iter()
            .any(|event| event.change.change_list().is_some())
    {
        print_value(
            "changes",
            format!("`relevo changes {}` lists them all", card.id),
        );
    }
    print_history(card.id, &history);
    Ok(())
}

fn print_standing(card: &Card) {
    let mut state = state_word(card);
    if card.outdated {
        state += " (outdated)";
    }
    print_value("state", state);
    if let Some(reason) = &card.reason {
        print_value("reason", reason);
        print_if_set("hint", reason.hint.as_ref());
    }
    print_if_set("summary", card.summary.as_ref());
    let attempts = format!(
        "{}; {} of {} allowed failures",
        card.attempts, card.failures, card.max_attempts
    );
    print_value("attempts", attempts);
    print_if_set("parent", card.parent);
    let after: Vec<_> = card.after.iter().map(ToString::to_string).collect();
    print_value("after", after.join(", "));
}

fn print_work(card: &Card) {
    print_value("inputs", card.inputs.join("\n"));
    let outputs: Vec<_> = card.outputs.iter().map(describe_output).collect();
    print_value("outputs", outputs.join("\n"));
    print_if_set("result", card.result.as_ref());
    print_if_set("its schema", card.result_schema.as_ref());
    if let Some(brief) = &card.brief {
        let model = brief.model.as_deref().unwrap_or_default();
        print_value("ran on", format!("{} {model}", brief.harness));
    }
    print_if_set("used", card.usage.as_ref().map(describe_usage));
    print_if_set(
        "with children",
        card.total_usage.as_ref().map(describe_usage),
    );
    if let (Some(branch), Some(commit)) = (&card.branch, &card.commit) {
        print_value("branch", format!("{branch} at {commit:.10}"));
    }
    print_if_set(
        "merged as",
        card.merged.as_ref().map(|commit| format!("{commit:.10}")),
    );
}

fn describe_output(output: &Output) -> String {
    match output {
        Output::Declared(path) => path.clone(),
        Output::Recorded(file) => {
            format!("{} ({} bytes, {:.12})", file.path, file.bytes, file.hash)
        }
    }
}

/// The fields are taken from their JSON, so that a new one is shown with no change here.
fn print_fields(card: &Card) {
    print_value("labels", card.labels.join(", "));
    if card.priority != 0 {
        print_value("priority", card.priority);
    }
    let Value::Object(fields) = json!(card.fields) else {
        return;
    };
    for (name, value) in &fields {
        // The title is in the heading, and each step is a card of its own.
        if name != "title" && name != "steps" {
            print_value(name, text_of(value));
        }
    }
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(text_of).collect();
            items.join(", ")
        }
        Value::Object(pairs) => {
            let lines: Vec<_> = pairs
                .iter()
                .map(|(name, value)| format!("{name}={}", text_of(value)))
                .collect();
            lines.join("\n")
        }
        other => other.to_string(),
    }
}

fn print_history(card: CardId, events: &[Event]) {
    let left_out = events.len().saturating_sub(MOST_EVENTS);
    print("");
    if left_out > 0 {
        let earlier = count(left_out, "event");
        print(format!(
            "({earlier} before these: `relevo events --card {card}`)"
        ));
    }
    event_table(&events[left_out..]).print();
}

fn print_if_set(name: &str, value: Option<impl Display>) {
    if let Some(value) = value {
        print_value(name, value);
    }
}

/// Prints a name and its value, unless the value is empty.
fn print_value(name: &str, value: impl Display) {
    let text = value.to_string();
    if !text.is_empty() {
        let text = text.trim_end().replace('\n', NEXT_LINE);
        print(format!("  {name:<13} {text}"));
    }
}
