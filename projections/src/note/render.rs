//! The engine's text about a card: its properties, where it stands, its task, files and story.

use relevo_core::internal::{Dossier, is_glob, join_path};
use relevo_core::{Card, CardState, Change, Event, Output, Reason};

use super::front_matter;
use super::markdown::{callout, code_block, escape, file_link, quote, section};
use crate::describe;
use crate::local_time::format_local;

const LONGEST_STORY_LINE: usize = 300;

/// `to_workspace` is the relative path from the note's folder to the workspace.
pub fn text(dossier: &Dossier, card: &Card, to_workspace: &str) -> String {
    let title = escape(&card.fields.title.replace('\n', " "));
    let mut blocks = vec![front_matter::of(card), format!("# {title}")];
    if let Some(reason) = &card.reason {
        blocks.push(reason_callout(card, reason));
    }
    if let Some(summary) = &card.summary {
        blocks.push(callout("success", "summary", summary));
    }
    if let Some(body) = &card.fields.body {
        blocks.push(quote(body));
    }
    if let Some(command) = &card.fields.run {
        blocks.push(code_block(command));
    }
    blocks.extend(section("Files", &files(dossier, card, to_workspace)));
    blocks.extend(section("Story", &story(dossier)));
    blocks.join("\n\n").replace('\r', "")
}

fn reason_callout(card: &Card, reason: &Reason) -> String {
    let needs_a_person = card.stuck || matches!(card.state, CardState::Failed | CardState::Blocked);
    let style = if needs_a_person { "warning" } else { "info" };
    let hint = reason.hint.as_deref().unwrap_or_default();
    let text = format!("{}\n{hint}", reason.message);
    callout(style, &reason.code.to_string(), &text)
}

fn files(dossier: &Dossier, card: &Card, to_workspace: &str) -> Vec<String> {
    let dir = card.fields.dir.as_deref();
    let line = |verb: &str, path: &str| {
        if is_glob(path) {
            format!("{verb} {}", escape(path))
        } else {
            format!("{verb} {}", file_link(path, to_workspace))
        }
    };
    let mut lines = Vec::new();
    for path in card.inputs.iter().chain(&dossier.fields.body_file) {
        lines.push(line("reads", &join_path(dir, path)));
    }
    for output in &card.outputs {
        lines.push(match output {
            Output::Declared(path) => line("writes", &join_path(dir, path)),
            Output::Recorded(file) => line("wrote", &file.path),
        });
    }
    lines
}

/// A line for each event, but for those that the files and the attempt's ending already tell.
fn story(dossier: &Dossier) -> Vec<String> {
    let is_told = |event: &&Event| {
        !matches!(
            event.change,
            Change::Started { .. } | Change::Reported { .. }
        )
    };
    dossier
        .history
        .iter()
        .filter(is_told)
        .map(story_line)
        .collect()
}

fn story_line(event: &Event) -> String {
    let description = describe(&event.change).replace('\n', " ");
    let shortened: String = description.chars().take(LONGEST_STORY_LINE).collect();
    format!(
        "{} **{}** {} ({})",
        format_local(event.time, "%F %R"),
        event.change.kind(),
        escape(&shortened),
        escape(event.actor.as_str())
    )
}
