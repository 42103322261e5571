//! Markdown with YAML front matter, and the places of things in it.
//!
//! [`Document::split`] finds the front matter, and [`Document::fields`] parses it. The parsed
//! values carry no positions, so [`Document::place`] finds an entry again by its keys and its
//! indentation when an error has to point at it.
//!
//! pulldown-cmark's metadata blocks are not used for this. They need exactly three dashes and no
//! blank line after them, and one that is never closed passes for text instead of being an error.

use std::borrow::Cow;
use std::ops::Range;

use relevo_core::{Error, Result};
use serde_json::Value;

use crate::fields::Fields;
use crate::text::is_unseen_space;
use crate::yaml::read_yaml;

const DEEPEST_NESTING: usize = 64;
const MOST_TEXT_BYTES: usize = 8 << 20;

/// A file that begins with front matter.
pub struct Document<'a> {
    /// The file's path from the workspace, for errors.
    pub name: &'a str,
    /// The YAML between the two fences.
    pub front: &'a str,
    /// What follows the front matter, trimmed.
    pub body: &'a str,
    /// How many lines of the file come before `front`.
    lines_before: usize,
    /// The bytes of the file that `front` and its two fences take.
    front_length: usize,
}

/// A place in the front matter. Both numbers count from 0.
#[derive(Clone, Copy, Default)]
struct Position {
    line: usize,
    byte: usize,
}

/// Whether this line opens or closes front matter. Some editors draw more than three dashes.
pub(crate) fn is_fence(line: &str) -> bool {
    let line = line.trim_end();
    line == "..." || (line.len() >= 3 && line.bytes().all(|byte| byte == b'-'))
}

/// Whether this line begins an entry with this key, quoted or not and in any letter case.
pub(crate) fn starts_key(line: &str, key: &str) -> bool {
    let line = line.trim_start_matches(['"', '\'']);
    let Some((start, rest)) = line.split_at_checked(key.len()) else {
        return false;
    };
    start.eq_ignore_ascii_case(key) && rest.trim_start_matches(['"', '\'', ' ']).starts_with(':')
}

/// [`Document::place`] for a file that was parsed earlier. Without front matter it is just `name`.
pub(crate) fn place_in(name: &str, text: &str, keys: &[&str], quote: Option<&str>) -> String {
    match Document::split(name, text) {
        Ok(Some(document)) => document.place(keys, quote),
        Ok(None) | Err(_) => name.to_owned(),
    }
}

/// Gives an error this place, unless it has a more exact one already.
pub(crate) fn or_at(error: Error, place: impl FnOnce() -> String) -> Error {
    if error.place().is_some() {
        error
    } else {
        error.at(place())
    }
}

impl<'a> Document<'a> {
    /// Returns `None` for a file that does not begin with front matter.
    pub fn split(name: &'a str, text: &'a str) -> Result<Option<Self>> {
        let Some((first_line, rest)) = text.trim_start().split_once('\n') else {
            return Ok(None);
        };
        if !is_fence(first_line) {
            return Ok(None);
        }
        let start = text.len() - rest.len();
        let lines_before = text[..start].matches('\n').count();
        let mut end = start;
        for line in rest.split_inclusive('\n') {
            if is_fence(line) {
                let front_length = end + line.len();
                return Ok(Some(Self {
                    name,
                    front: &text[start..end],
                    body: text[front_length..].trim(),
                    lines_before,
                    front_length,
                }));
            }
            end += line.len();
        }
        Err(Error::invalid("the front matter is never closed")
            .at(format!("{name}:{lines_before}"))
            .with_hint("end it with a line of `---`"))
    }

    /// The offset in the file at which the front matter's closing line ends.
    pub(crate) fn front_length(&self) -> usize {
        self.front_length
    }

    /// Parses the front matter as strict YAML.
    pub fn fields(&self) -> Result<Fields> {
        self.parse(self.front, 0)
    }

    /// Parses some lines of the front matter, which start after `skipped` others.
    pub fn parse(&self, yaml: &str, skipped: usize) -> Result<Fields> {
        let lines_before = (self.lines_before + skipped) as u64;
        let place = |line, column| format!("{}:{}:{column}", self.name, lines_before + line);
        match read_yaml(&with_plain_spacing(yaml), yaml_options()) {
            Ok(Value::Object(fields)) => Ok(fields),
            Ok(Value::Null) => Ok(Fields::new()),
            Ok(_) => {
                let error = Error::invalid("the front matter must be lines of `name: value`");
                Err(error.at(place(1, 1)))
            }
            Err(error) => {
                let place = match error.location() {
                    Some(location) => place(location.line(), location.column()),
                    None => place(1, 1),
                };
                Err(explain(&error).at(place))
            }
        }
    }

    /// `file:line:column` of the entry that these keys lead to, or of `quote` within that entry.
    /// If it cannot be found, this is the nearest entry that can.
    pub fn place(&self, keys: &[&str], quote: Option<&str>) -> String {
        let lines: Vec<_> = self.front.lines().collect();
        let mut entry = 0..lines.len();
        let mut position = Position::default();
        for key in keys {
            let Some(line) = find_key(&lines, entry.clone(), key) else {
                // It may stand inside a line, as in `{ run: make }`.
                let inline = find_text(&lines, entry.clone(), &format!("{key}:"));
                position = inline.unwrap_or(position);
                break;
            };
            position = Position {
                line,
                byte: indent(lines[line]),
            };
            entry = line..end_of_entry(&lines[..entry.end], line);
        }
        if let Some(quote) = quote {
            position = find_text(&lines, position.line..entry.end, quote).unwrap_or(position);
        }
        let line = lines.get(position.line).copied().unwrap_or_default();
        let column = line[..position.byte].chars().count() + 1;
        let number = self.lines_before + position.line + 1;
        format!("{}:{number}:{column}", self.name)
    }
}

/// Text that is pasted from a web page has spaces that YAML does not take for spaces. They become
/// plain ones where they indent a line, follow its key or dash, or end it. One inside a value stays,
/// since a file's name may have it.
fn with_plain_spacing(yaml: &str) -> Cow<'_, str> {
    if !yaml.contains(is_unseen_space) {
        return yaml.into();
    }
    let is_blank = |letter: char| letter == ' ' || is_unseen_space(letter);
    let mut plain = String::new();
    for line in yaml.lines() {
        let mut is_spacing = true;
        for letter in line.trim_end_matches(is_blank).chars() {
            plain.push(if is_spacing && is_blank(letter) {
                ' '
            } else {
                letter
            });
            is_spacing = matches!(letter, ':' | ',' | '[' | '{')
                || (is_spacing && (is_blank(letter) || letter == '-'));
        }
        plain.push('\n');
    }
    plain.into()
}

fn yaml_options() -> serde_saphyr::Options {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = DEEPEST_NESTING;
    budget.max_total_scalar_bytes = MOST_TEXT_BYTES;

    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    // `no` and `007` are names more often than they are a boolean and a number.
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options
}

/// Rewords the YAML parser's message. It only chooses the wording: every case is the same error.
fn explain(error: &serde_saphyr::Error) -> Error {
    let message = error.without_snippet().to_string();
    let lowered = message.to_lowercase();
    if lowered.contains("depth") || lowered.contains("recursion") {
        return Error::invalid(format!(
            "the front matter is nested past the limit of {DEEPEST_NESTING} deep"
        ));
    }
    if lowered.contains("budget") || lowered.contains("alias replay") {
        return Error::invalid("the front matter is too large, or its aliases expand too far");
    }
    let cause = message.split(" at line ").next().unwrap_or_default();
    Error::invalid(format!("this is not valid YAML: {cause}"))
        .with_hint("put quotes around a value that starts with `{{` or `*`, or that holds `: `")
}

/// The least indented of these lines that begins with `key`.
fn find_key(lines: &[&str], among: Range<usize>, key: &str) -> Option<usize> {
    among
        .filter(|&line| starts_key(lines[line].trim_start(), key))
        .min_by_key(|&line| indent(lines[line]))
}

fn find_text(lines: &[&str], mut among: Range<usize>, text: &str) -> Option<Position> {
    among.find_map(|line| {
        let byte = lines[line].find(text)?;
        Some(Position { line, byte })
    })
}

/// The first line after `start` that is no longer part of the entry which begins there.
fn end_of_entry(lines: &[&str], start: usize) -> usize {
    let is_inside = |line: &str| {
        line.trim().is_empty()
            || indent(line) > indent(lines[start])
            || line.trim_start().starts_with(['-', '#'])
    };
    let first_outside = (start + 1..lines.len()).find(|&line| !is_inside(lines[line]));
    first_outside.unwrap_or(lines.len())
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
