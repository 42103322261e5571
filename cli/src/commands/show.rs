use relevo_core::{Card, Output, Result};
use relevo_projections::describe_usage;
use serde_json::Value;

use super::Context;
use crate::output::{count, event_table, local_time, one_line, print, print_json, state_word};
use relevo_protocol::client::card_route;

/// Of a longer story, the latest events are shown.
const LONGEST_STORY: usize = 40;

pub fn run(context: &Context, card: &str) -> Result<()> {
    let client = context.client()?;
    let card: Card = client.get(&card_route(card, ""), ())?;
    if context.json {
        print_json([card]);
        return Ok(());
    }
    print(one_line(&format!(
        "card {}: {}",
        card.id, card.fields.title
    )));
    for (name, text) in lines(&card)
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
    {
        print(format!(
            "  {name:<13} {}",
            text.trim_end().replace('\n', "\n                ")
        ));
    }
    let story = client.history(card.id)?;
    let earlier = story.len().saturating_sub(LONGEST_STORY);
    print(if earlier > 0 {
        format!(
            "\n({} before these: `relevo events --card {}`)",
            count(earlier, "event"),
            card.id
        )
    } else {
        String::new()
    });
    event_table(&story[earlier..], true).print();
    Ok(())
}

fn lines(card: &Card) -> Vec<(String, String)> {
    let output = |output: &Output| match output {
        Output::Declared(path) => path.clone(),
        Output::Recorded(file) => {
            format!("{} ({} bytes, {:.12})", file.path, file.bytes, file.hash)
        }
    };
    let first = [
        (
            "state",
            state_word(card) + if card.outdated { " (outdated)" } else { "" },
        ),
        (
            "reason",
            card.reason
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
        ),
        (
            "hint",
            card.reason
                .as_ref()
                .and_then(|reason| reason.hint.clone())
                .unwrap_or_default(),
        ),
        ("summary", card.summary.clone().unwrap_or_default()),
        (
            "attempts",
            format!(
                "{}; {} of {} allowed failures",
                card.attempts, card.failures, card.max_attempts
            ),
        ),
        (
            "parent",
            card.parent
                .map(|parent| parent.to_string())
                .unwrap_or_default(),
        ),
        (
            "after",
            card.after
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(", "),
        ),
        ("inputs", card.inputs.join("\n")),
        (
            "outputs",
            card.outputs
                .iter()
                .map(output)
                .collect::<Vec<_>>()
                .join("\n"),
        ),
        (
            "ran on",
            card.brief
                .as_ref()
                .map(|brief| {
                    format!(
                        "{} {}",
                        brief.harness,
                        brief.model.as_deref().unwrap_or_default()
                    )
                })
                .unwrap_or_default(),
        ),
        (
            "used",
            card.usage.as_ref().map(describe_usage).unwrap_or_default(),
        ),
        (
            "with children",
            card.total_usage
                .as_ref()
                .map(describe_usage)
                .unwrap_or_default(),
        ),
        (
            "branch",
            card.branch
                .iter()
                .zip(&card.commit)
                .map(|(branch, commit)| format!("{branch} at {commit:.10}"))
                .collect(),
        ),
        ("labels", card.labels.join(", ")),
        (
            "priority",
            Some(card.priority)
                .filter(|&priority| priority != 0)
                .map(|priority| priority.to_string())
                .unwrap_or_default(),
        ),
    ];
    let last = [
        ("created", local_time(card.created)),
        ("updated", local_time(card.updated)),
        ("uuid", card.uuid.to_string()),
    ];
    let fields = serde_json::json!(card.fields);
    let others = fields
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| *name != "title" && *name != "steps")
        .map(|(name, value)| (name.as_str(), text(value)));
    first
        .into_iter()
        .chain(others)
        .chain(last)
        .map(|(name, text)| (name.to_owned(), text))
        .collect()
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        Value::Object(pairs) => pairs
            .iter()
            .map(|(name, value)| format!("{name}={}", text(value)))
            .collect::<Vec<_>>()
            .join("\n"),
        other => other.to_string(),
    }
}
