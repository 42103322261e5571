//! Markdown with YAML front matter, and the places of things in it.

use relevo_core::{Error, Result};
use serde_json::Value;

use crate::fields::Fields;
use crate::yaml::read_yaml;

pub struct Document<'a> {
    /// The file, from the workspace.
    pub name: &'a str,
    pub front: &'a str,
    pub body: &'a str,
    /// The lines before the front matter's first.
    offset: usize,
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// Some editors draw the line longer.
pub fn is_fence(line: &str) -> bool {
    let line = line.trim_start_matches('\u{feff}').trim_end();
    line == "..." || (line.len() >= 3 && line.bytes().all(|byte| byte == b'-'))
}

/// Whether this line begins an entry with this key.
pub fn starts_key(line: &str, key: &str) -> bool {
    let rest = line
        .trim_start_matches(['"', '\''])
        .split_at_checked(key.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(key))
        .map(|(_, rest)| rest);
    rest.is_some_and(|rest| rest.trim_start_matches(['"', '\'', ' ']).starts_with(':'))
}

impl<'a> Document<'a> {
    /// `None` for a file that does not begin with front matter.
    pub fn split(name: &'a str, text: &'a str) -> Result<Option<Self>> {
        let start = text.trim_start();
        let Some((_, rest)) = start.split_once('\n').filter(|(first, _)| is_fence(first)) else {
            return Ok(None);
        };
        let (offset, mut length) = (text[..text.len() - rest.len()].matches('\n').count(), 0);
        for line in rest.split_inclusive('\n') {
            if is_fence(line) {
                return Ok(Some(Self {
                    name,
                    front: &rest[..length],
                    body: rest[length + line.len()..].trim(),
                    offset,
                }));
            }
            length += line.len();
        }
        Err(Error::invalid("the front matter is never closed")
            .at(format!("{name}:{offset}"))
            .with_hint("end it with a line of `---`"))
    }

    pub fn fields(&self) -> Result<Fields> {
        self.parse(self.front, 0)
    }

    /// Parses some lines of the front matter, which start after `skipped` others.
    pub fn parse(&self, yaml: &str, skipped: usize) -> Result<Fields> {
        let mut options = serde_saphyr::Options::default();
        // `no` and `007` are names more often than they are a truth and a number.
        (
            options.strict_booleans,
            options.leading_zero_numbers_as_strings,
        ) = (true, true);
        let mut budget = serde_saphyr::Budget::default();
        (budget.max_depth, budget.max_total_scalar_bytes) = (64, 8 << 20);
        options.budget = Some(budget);
        let place = |line: u64, column: u64| {
            format!(
                "{}:{}:{column}",
                self.name,
                (self.offset + skipped) as u64 + line
            )
        };
        match read_yaml(yaml, options) {
            Ok(Value::Object(fields)) => Ok(fields),
            Ok(Value::Null) => Ok(Fields::new()),
            Ok(_) => Err(
                Error::invalid("the front matter must be lines of `name: value`").at(place(1, 1)),
            ),
            Err(error) => {
                let (line, column) = error
                    .location()
                    .map_or((1, 1), |at| (at.line(), at.column()));
                let cause = error.without_snippet().to_string();
                let limit = match cause.to_lowercase() {
                    cause if cause.contains("depth") || cause.contains("recursion") => {
                        Some("is nested past the limit of 64 deep")
                    }
                    cause if cause.contains("budget") || cause.contains("alias replay") => {
                        Some("is too large, or its aliases expand too far")
                    }
                    _ => None,
                };
                if let Some(limit) = limit {
                    return Err(
                        Error::invalid(format!("the front matter {limit}")).at(place(line, column))
                    );
                }
                Err(Error::invalid(format!(
                    "this is not valid YAML: {}",
                    cause.split(" at line ").next().unwrap_or_default()
                ))
                .at(place(line, column))
                .with_hint(
                    "put quotes around a value that starts with `{{` or `*`, or that holds `: `",
                ))
            }
        }
    }

    /// `file:line:column` of the entry that these keys lead to, or of `text` within it; or as near as can be found.
    pub fn place(&self, keys: &[&str], text: Option<&str>) -> String {
        let lines: Vec<_> = self.front.lines().collect();
        let (mut span, mut at) = (0..lines.len(), (0, 0));
        for key in keys {
            let block = span
                .clone()
                .filter(|&number| starts_key(lines[number].trim_start(), key))
                .min_by_key(|&number| indent(lines[number]));
            let Some(number) = block else {
                at = span
                    .clone()
                    .find_map(|number| Some((number, lines[number].find(&format!("{key}:"))?)))
                    .unwrap_or(at);
                break;
            };
            let is_inside = |line: &&str| {
                line.trim().is_empty()
                    || indent(line) > indent(lines[number])
                    || line.trim_start().starts_with(['-', '#'])
            };
            at = (number, indent(lines[number]));
            span = number
                ..number
                    + 1
                    + lines[number + 1..span.end]
                        .iter()
                        .copied()
                        .take_while(is_inside)
                        .count();
        }
        let from_here = |text: &str| {
            (at.0..span.end).find_map(|number| Some((number, lines[number].find(text)?)))
        };
        let (number, column) = text.and_then(from_here).unwrap_or(at);
        let column = lines
            .get(number)
            .map_or(0, |line| line[..column].chars().count());
        format!("{}:{}:{}", self.name, self.offset + number + 1, column + 1)
    }
}
