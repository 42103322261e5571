//! A card as a Markdown note.
//!
//! A note is the engine's text, a seal, and whatever a person has added. The seal lists a fingerprint of each line that
//! the engine wrote, so a line typed anywhere above it is known for a person's, and is moved below it.

use std::collections::HashSet;

use chrono::{DateTime, Local, Utc};
use relevo_core::internal::{Dossier, composed, is_glob, join_path};
use relevo_core::{Card, CardId, CardState, Change, Event, Output, Reason, Time};
use serde_json::{Value, json};

use crate::describe;

const SEAL: &str = "<!-- relevo ";
const OWN_HEADING: &str = "## Your notes";
const LONGEST_NAME_BYTES: usize = 100;
const UUID_LENGTH: usize = 36;
const MOST_LISTED: usize = 50;

pub struct Note {
    /// From the board's folder.
    pub path: String,
    pub uuid: String,
    text: String,
}

impl Note {
    /// A card that ended before `archive_before` goes to the folder of that month.
    pub fn of(dossier: &Dossier, archive_before: Time) -> Self {
        let card = dossier.clone().card();
        let folder = match card.state.has_ended() && card.updated < archive_before {
            true => format!("archive/{}", local(card.updated, "%Y-%m")),
            false => card.state.to_string(),
        };
        let top = "../".repeat(folder.split('/').count() + 1);
        let mut parts = vec![
            front_matter(&card),
            format!("# {}", inert(&card.fields.title.replace('\n', " "))),
        ];
        parts.extend(card.reason.as_ref().map(
            |Reason {
                 code,
                 message,
                 hint,
                 ..
             }| {
                let look =
                    if card.stuck || matches!(card.state, CardState::Failed | CardState::Blocked) {
                        "warning"
                    } else {
                        "info"
                    };
                format!(
                    "> [!{look}] {code}\n{}",
                    quoted(&format!(
                        "{message}\n{}",
                        hint.as_deref().unwrap_or_default()
                    ))
                )
            },
        ));
        parts.extend(
            card.summary
                .as_ref()
                .map(|summary| format!("> [!success] summary\n{}", quoted(summary))),
        );
        parts.extend(card.fields.body.as_deref().map(quoted));
        parts.extend(
            card.fields
                .run
                .as_ref()
                .map(|run| format!("    {}", run.trim_end().replace('\n', "\n    "))),
        );
        parts.extend(section("Files", files(dossier, &card, &top)));
        let steps = dossier.history.iter().filter(|event| {
            !matches!(
                event.change,
                Change::Started { .. } | Change::Reported { .. }
            )
        });
        let step = |event: &Event| {
            let what: String = describe(&event.change)
                .replace('\n', " ")
                .chars()
                .take(300)
                .collect();
            format!(
                "{} **{}** {} ({})",
                local(event.time, "%F %R"),
                event.change.kind(),
                inert(&what),
                inert(event.actor.as_str())
            )
        };
        parts.extend(section("Story", steps.map(step).collect()));
        let path = format!("{folder}/{} {}", card.id, file_name(&card.fields.title))
            .trim_end()
            .to_owned()
            + ".md";
        Self {
            path,
            uuid: card.uuid.to_string(),
            text: parts.join("\n\n").replace('\r', ""),
        }
    }

    /// The note, keeping all that a person has typed into `existing` and into stray `copies` of it.
    pub fn over(&self, existing: &str, copies: &[String]) -> String {
        let prints: Vec<_> = self
            .text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(fingerprint)
            .collect();
        let (mut own, mut additions) = self.typed_in(existing, &prints);
        own = if own.trim().is_empty() {
            format!("\n{OWN_HEADING}\n\n")
        } else {
            own
        };
        for (below, above) in copies.iter().map(|copy| self.typed_in(copy, &prints)) {
            additions.extend(
                [below
                    .trim()
                    .trim_start_matches(OWN_HEADING)
                    .trim()
                    .to_owned()]
                .into_iter()
                .chain(above)
                .filter(|text| !own.contains(text)),
            );
        }
        for text in additions {
            own = format!("{}\n\n{text}\n", own.trim_end());
        }
        format!(
            "{}\n\n{SEAL}{} {} -->\n{own}",
            self.text,
            self.uuid,
            prints.join(" ")
        )
    }

    /// What stands below the seal, and each stretch above it that the engine did not write.
    fn typed_in(&self, note: &str, prints: &[String]) -> (String, Vec<String>) {
        let seal = note
            .match_indices(SEAL)
            .map(|(at, _)| at)
            .find(|&at| at == 0 || note[..at].ends_with('\n'));
        let (above, sealed) = note.split_at(seal.unwrap_or(note.len()));
        let (seal, below) = sealed
            .strip_prefix(SEAL)
            .and_then(|rest| rest.split_once("-->"))
            .unwrap_or(("", sealed));
        let is_print = |word: &&str| {
            *word == self.uuid
                || (word.len() == 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
        };
        let (sealed, in_seal): (Vec<_>, Vec<_>) = seal.split_whitespace().partition(is_print);
        let ours: HashSet<_> = sealed
            .into_iter()
            .chain(prints.iter().map(String::as_str))
            .collect();
        let lines: Vec<_> = above.lines().collect();
        let stretches = lines
            .split(|line| ours.contains(fingerprint(line).as_str()))
            .map(|lines| lines.join("\n"))
            .chain([in_seal.join(" ")]);
        let typed = stretches
            .filter(|text| !text.trim().is_empty())
            .map(|text| text.trim_matches('\n').to_owned());
        (
            below.strip_prefix('\n').unwrap_or(below).to_owned(),
            typed.collect(),
        )
    }

    /// The id and the uuid of the card whose note this is, if it is one.
    pub fn owner(text: &str) -> Option<(Option<CardId>, &str)> {
        let value = |key: &str| {
            text.lines()
                .find_map(|line| line.strip_prefix(key))
                .and_then(|rest| rest.split_whitespace().next())
        };
        Some((
            value("card: ").and_then(|id| id.parse().ok()),
            value(SEAL)
                .or_else(|| value("card_uuid: "))
                .filter(|uuid| uuid.len() == UUID_LENGTH)?,
        ))
    }
}

fn fingerprint(line: &str) -> String {
    blake3::hash(line.trim_start_matches('\u{feff}').trim().as_bytes()).to_hex()[..8].to_owned()
}

fn local(time: Time, format: &str) -> String {
    DateTime::<Utc>::from(time)
        .with_timezone(&Local)
        .format(format)
        .to_string()
}

/// Written as Obsidian would write it again, so that its edits of other properties change no line here.
fn front_matter(card: &Card) -> String {
    let scalar = |value: &Value| match value.as_str() {
        Some(text) if is_plain(text) => text.to_owned(),
        _ => value.to_string(),
    };
    let mut lines = vec![format!("card: {}\ncard_uuid: {}", card.id, card.uuid)];
    let hidden = [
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
    for (name, value) in json!(card)
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !hidden.contains(&name.as_str()))
    {
        match value {
            Value::Null | Value::Bool(false) => {}
            Value::Array(items) if items.is_empty() => {}
            Value::Array(items) => {
                lines.push(format!("{name}:"));
                lines.extend(
                    items
                        .iter()
                        .take(MOST_LISTED)
                        .map(|item| format!("  - {}", scalar(item))),
                );
            }
            _ => lines.push(format!("{name}: {}", scalar(value))),
        }
    }
    lines.extend(
        card.usage
            .as_ref()
            .and_then(|usage| usage.usd)
            .map(|usd| format!("usd: {usd}")),
    );
    format!(
        "---\n{}\ncreated: {}\nupdated: {}\n---",
        lines.join("\n"),
        local(card.created, "%FT%T"),
        local(card.updated, "%FT%T")
    )
}

fn is_plain(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || " -_./".contains(c))
        && !text.ends_with(' ')
        && !["true", "false", "null"].contains(&text.to_lowercase().as_str())
}

fn files(dossier: &Dossier, card: &Card, top: &str) -> Vec<String> {
    let from_workspace = |path: &String| join_path(card.fields.dir.as_deref(), path);
    let outputs = card.outputs.iter().map(|output| match output {
        Output::Declared(path) => ("writes", from_workspace(path)),
        Output::Recorded(file) => ("wrote", file.path.clone()),
    });
    let inputs = card
        .inputs
        .iter()
        .chain(&dossier.fields.body_file)
        .map(|path| ("reads", from_workspace(path)));
    let link = |(verb, path): (&str, String)| {
        let escape = |c: char| {
            if c.is_ascii() && !c.is_alphanumeric() && !"/._-".contains(c) {
                format!("%{:02X}", c as u32)
            } else {
                c.to_string()
            }
        };
        let (start, target) = (
            if path.starts_with('/') {
                "file://"
            } else {
                top
            },
            path.chars().map(escape).collect::<String>(),
        );
        if is_glob(&path) {
            format!("{verb} {}", inert(&path))
        } else {
            format!("{verb} [{}]({start}{target})", inert(&path))
        }
    };
    inputs.chain(outputs).map(link).collect()
}

/// Of a long list, the latest.
fn section(title: &str, items: Vec<String>) -> Option<String> {
    let hidden = items.len().saturating_sub(MOST_LISTED);
    let more = (hidden > 0).then(|| format!("({hidden} more)"));
    let lines: Vec<_> = more
        .iter()
        .chain(&items[hidden..])
        .map(|item| format!("- {item}"))
        .collect();
    (!lines.is_empty()).then(|| format!("## {title}\n\n{}", lines.join("\n")))
}

fn quoted(text: &str) -> String {
    text.trim()
        .lines()
        .map(|line| format!("> {}", inert(line)).trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

/// No link, image, tag, HTML or code block, any of which a plugin might act on.
fn inert(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '`' | '*' | '[' | ']' | '<' | '#' | '~' | '$' | '%' => format!("\\{c}"),
        _ if c.is_control() && c != '\t' => " ".to_owned(),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

/// Without what Windows, a sync service or a wiki link cannot take.
fn file_name(title: &str) -> String {
    let words = title
        .split(|c: char| !c.is_alphanumeric() && !"-_.,'()".contains(c))
        .filter(|word| !word.is_empty());
    let name = composed(&words.collect::<Vec<_>>().join(" "));
    name[..name.floor_char_boundary(LONGEST_NAME_BYTES)]
        .trim_end_matches(['.', ' '])
        .to_owned()
}
