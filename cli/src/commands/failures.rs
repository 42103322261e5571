//! `relevo failures`: the failed attempts of a period, by cause.

use relevo_core::Result;
use relevo_projections::failures::FailureGroup;
use relevo_protocol::past::FailureQuery;

use super::arguments::pin_period;
use super::context::Context;
use crate::output::{count, local_time, one_line, print, say};

/// Prints a paragraph for each group.
pub fn run(context: &Context, mut query: FailureQuery) -> Result<()> {
    pin_period(&mut query.since, &mut query.until)?;
    let groups: Vec<FailureGroup> = context.client()?.get("/v1/failures", &query)?;
    if groups.is_empty() {
        say("no attempt failed in that period");
    }
    for group in groups {
        context.show(group, print_group);
    }
    Ok(())
}

fn print_group(group: FailureGroup) {
    let example = &group.example;
    let line = |label: &str, text: String| print(format!("  {label:<8} {}", one_line(&text)));
    print(format!(
        "{}  {}: {}, and {} still failed",
        group.cause,
        example.reason.code,
        count(group.count, "attempt"),
        count(group.failed_cards.len(), "card")
    ));
    line(
        "seen",
        format!(
            "first {}, last {}",
            local_time(group.first),
            local_time(group.last)
        ),
    );
    line(
        "example",
        format!(
            "card {} ({}): {}",
            example.card, example.title, example.reason.message
        ),
    );
    for edit in &group.changed_before {
        line(
            "after",
            format!(
                "an edit of {} at {} (event {})",
                edit.path,
                local_time(edit.time),
                edit.seq
            ),
        );
    }
    line("replay", group.replay);
    if let Some(retry) = group.retry {
        line("retry", retry);
    }
    print("");
}
