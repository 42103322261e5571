//! Templates, which are written `{{name | filter(argument)}}`.
//!
//! A value is put in once, and is never read as a template itself. A placeholder whose value is not
//! known yet is left as it is, and so is one that belongs to some other template language. A
//! backslash before one of ours keeps it as text.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use chrono::{NaiveDate, TimeDelta};
use relevo_core::internal::{RUN_PLACEHOLDER, join_path};
use relevo_core::{Error, Result};

use super::result_paths::{as_text, part_of, step_and_path};
use crate::names::{as_known, unknown};

/// The names that every run has a value for.
pub const RUN_NAMES: [&str; 4] = ["date", "yesterday", "week", "run"];
/// The names for the file that a card is about.
pub const ITEM_NAMES: [&str; 3] = ["item", "item.stem", "item.name"];
/// The name for the task of a plan that a card does.
pub const TASK_NAME: &str = "task";

const LONGEST_TEXT: usize = 1 << 20;

/// What the templates of one run are filled with.
#[derive(Clone, Default)]
pub struct Values {
    /// The day that the run is for.
    pub date: NaiveDate,
    /// By name.
    pub params: BTreeMap<String, String>,
    /// The file that the run was started for.
    pub item: Option<String>,
    /// Whether `{{item}}` is left for [`for_item`](super::for_item) to fill.
    pub has_items: bool,
    /// Whether `{{task}}` is left for [`for_task`](super::for_task) to fill.
    pub has_tasks: bool,
    /// The steps whose results may be named. Those are filled in when a card is about to start.
    pub steps: Vec<String>,
}

impl Values {
    /// The text with its templates filled. A name that has no value is an error.
    pub fn fill(&self, text: &str) -> Result<String> {
        self.fill_with(text, |expression| self.evaluate(expression))
    }

    /// The same for a body, which may well show a template of Obsidian's or of some other tool. A name
    /// that is not ours stays as it is, unless it is one slip away from a param.
    pub fn fill_prose(&self, text: &str) -> Result<String> {
        self.fill_with(text, |expression| {
            let name = expression.split('|').next().unwrap_or_default().trim();
            let is_a_slip_from = |known: &str| {
                strsim::damerau_levenshtein(&name.to_lowercase(), &known.to_lowercase()) <= 1
            };
            let is_meant_for_us = RUN_NAMES.contains(&name)
                || ITEM_NAMES.contains(&name)
                || name.starts_with("params.")
                || step_and_path(name).is_some()
                || self.params.keys().any(|param| {
                    is_a_slip_from(param) || as_known(name, [param.as_str()]) == param
                });
            if is_meant_for_us {
                self.evaluate(expression)
            } else {
                Ok(None)
            }
        })
    }

    fn fill_with(
        &self,
        text: &str,
        value_of: impl FnMut(&str) -> Result<Option<String>>,
    ) -> Result<String> {
        let filled = substitute(text, value_of)?;
        if filled.len() > LONGEST_TEXT {
            let message = "with its templates filled, this text passes the limit of 1 MiB";
            return Err(Error::invalid(message));
        }
        Ok(filled)
    }

    /// Fills a path that starts from `dir`. It may lead out of the workspace by what its author
    /// wrote, or by the file that was watched, but not by a param.
    pub fn fill_path(&self, dir: Option<&str>, path: &str) -> Result<String> {
        let filled = self.fill(path)?;
        let as_written = self.with_harmless_params().fill(path)?;
        let allowed = Reach::of(dir, &as_written);
        // An absolute path is outside already, but must stay under the folder that was written.
        let climbs = filled.matches("..").count() > as_written.matches("..").count();
        if Reach::of(dir, &filled) > allowed || (allowed.is_absolute && climbs) {
            return Err(Error::invalid(format!(
                "a template value makes `{path}` into {filled}, which leads out of the workspace"
            )));
        }
        Ok(filled)
    }

    fn with_harmless_params(&self) -> Self {
        let mut harmless = self.clone();
        for value in harmless.params.values_mut() {
            *value = "x".to_owned();
        }
        harmless
    }

    /// The value of what stands between two pairs of braces, or `None` to leave it as it is.
    fn evaluate(&self, expression: &str) -> Result<Option<String>> {
        let mut parts = expression.split('|').map(str::trim);
        let name = parts.next().unwrap_or_default();
        let is_foreign = !name.starts_with(char::is_alphabetic) || name.contains([' ', ':']);
        if is_foreign {
            return Ok(None);
        }
        if let Some(mut date) = DateValue::named(name, self.date) {
            for filter in parts {
                date.apply(filter)?;
            }
            return date.render().map(Some);
        }
        if parts.next().is_some() {
            let message = format!("filters are for `date`, `yesterday` and `week`, not `{name}`");
            return Err(Error::invalid(message));
        }
        if let Some((step, _)) = step_and_path(name) {
            let known: Vec<_> = self.steps.iter().map(String::as_str).collect();
            return if known.contains(&step) {
                Ok(None)
            } else {
                Err(unknown("step with a `result`", step, &known))
            };
        }
        match name {
            TASK_NAME if self.has_tasks => Ok(None),
            // The engine puts in the run's id, once it has given it one.
            "run" => Ok(Some(RUN_PLACEHOLDER.to_owned())),
            _ if ITEM_NAMES.contains(&name) => self.item_value(name),
            _ if name.starts_with("item.") && self.has_items => Ok(None),
            _ => self.param_value(name).map(Some),
        }
    }

    fn item_value(&self, name: &str) -> Result<Option<String>> {
        if self.has_items {
            return Ok(None);
        }
        let Some(item) = &self.item else {
            let placeholder = in_braces(name);
            let message =
                format!("`{placeholder}` needs `each` on its step, or a file from `watch`");
            return Err(Error::invalid(message).with_hint("by hand, give one with -p item=PATH"));
        };
        Ok(part_of_item(name, item))
    }

    fn param_value(&self, name: &str) -> Result<String> {
        let params = || self.params.keys().map(String::as_str);
        let param = as_known(name.trim_start_matches("params."), params());
        match self.params.get(param) {
            Some(value) => Ok(value.clone()),
            None => {
                let known: Vec<_> = params().chain(RUN_NAMES).chain(ITEM_NAMES).collect();
                Err(unknown("template value", name, &known))
            }
        }
    }
}

/// How far out of the workspace a path leads. A greater one leads further.
#[derive(PartialEq, PartialOrd)]
struct Reach {
    is_absolute: bool,
    levels_up: usize,
}

impl Reach {
    fn of(dir: Option<&str>, path: &str) -> Self {
        let path = join_path(dir, path);
        Self {
            is_absolute: path.starts_with('/'),
            levels_up: path.split('/').take_while(|part| *part == "..").count(),
        }
    }
}

/// A date on its way through the filters.
struct DateValue<'a> {
    date: NaiveDate,
    /// As for `strftime`.
    format: &'a str,
}

impl<'a> DateValue<'a> {
    fn named(name: &str, today: NaiveDate) -> Option<Self> {
        let date = match name {
            "date" | "week" => today,
            "yesterday" => today - TimeDelta::days(1),
            _ => return None,
        };
        let format = if name == "week" { "%G-W%V" } else { "%F" };
        Some(Self { date, format })
    }

    /// Applies one filter, such as `shift(-7)`.
    fn apply(&mut self, filter: &'a str) -> Result<()> {
        let call = filter.trim_end_matches(')');
        let (name, argument) = call.split_once('(').unwrap_or((filter, ""));
        let argument = argument.trim().trim_matches(['"', '\'']);
        match name.trim() {
            "format" => self.format = argument,
            "shift" => {
                let no_number = || Error::invalid("`shift` takes a number of days, like shift(-7)");
                let days: i16 = argument.parse().map_err(|_| no_number())?;
                let shifted = self.date.checked_add_signed(TimeDelta::days(days.into()));
                self.date = shifted.ok_or_else(no_number)?;
            }
            other => return Err(unknown("filter", other, &["shift", "format"])),
        }
        Ok(())
    }

    fn render(&self) -> Result<String> {
        // `to_string` would panic on a format that chrono does not know.
        let mut text = String::new();
        write!(text, "{}", self.date.format(self.format))
            .map_err(|_| Error::invalid(format!("`{}` is not a format for a date", self.format)))?;
        Ok(text)
    }
}

/// Replaces each placeholder for which `value_of` has a value. It stops early once the text is
/// longer than any field may be.
pub fn substitute<E>(
    text: &str,
    mut value_of: impl FnMut(&str) -> Result<Option<String>, E>,
) -> Result<String, E> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((closed, after)) = rest.split_once("}}") {
        // The last opening counts, so that one which is never closed swallows nothing.
        let Some((before, inside)) = closed.rsplit_once("{{") else {
            filled += &rest[..closed.len() + 2];
            rest = after;
            continue;
        };
        let (before, value) = match (before.strip_suffix('\\'), value_of(inside.trim())) {
            (Some(_), Ok(None)) => (before, None),
            (Some(unescaped), _) => (unescaped, None),
            (None, value) => (before, value?),
        };
        filled += before;
        filled += &value.unwrap_or_else(|| in_braces(inside));
        if filled.len() > LONGEST_TEXT {
            return Ok(filled);
        }
        rest = after;
    }
    Ok(filled + rest)
}

/// Whether the text may still hold a placeholder.
pub fn has_placeholder(text: &str) -> bool {
    text.contains("{{")
}

/// The value of one of the [`ITEM_NAMES`] for this file, or of a field if the item is a JSON object.
pub fn part_of_item(name: &str, item: &str) -> Option<String> {
    if let Some(path) = name
        .strip_prefix("item")
        .filter(|path| path.starts_with('.'))
        && let Ok(object @ serde_json::Value::Object(_)) = serde_json::from_str(item)
    {
        return part_of(&object, path).map(as_text);
    }
    let part = match name {
        "item" => return Some(item.to_owned()),
        "item.stem" => Path::new(item).file_stem()?,
        "item.name" => Path::new(item).file_name()?,
        _ => return None,
    };
    Some(part.to_string_lossy().into_owned())
}

fn in_braces(expression: &str) -> String {
    ["{{", expression, "}}"].concat()
}

#[cfg(test)]
mod tests {
    use super::Values;

    fn with_topic(topic: &str) -> Values {
        Values {
            date: "2027-01-03".parse().unwrap(),
            params: [("topic".to_owned(), topic.to_owned())].into(),
            ..Values::default()
        }
    }

    #[test]
    fn dates_take_filters_and_foreign_placeholders_stay() {
        let text = "{{week}} {{ yesterday | shift(-1) | format('%d/%m') }} {{ .Id }} {{Topic}}";
        assert_eq!(
            with_topic("a").fill(text).unwrap(),
            "2026-W53 01/01 {{ .Id }} a"
        );
        for wrong in [
            "{{topic | shift(1)}}",
            "{{date | format(%Q)}}",
            "{{item}}",
            "{{task}}",
        ] {
            assert!(with_topic("a").fill(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_body_keeps_the_braces_that_are_not_ours_and_fills_those_beside_them() {
        let values = with_topic("a");
        let text =
            r"{{title}} {{ x | upper }} }} {{ {{topic}} {{{date}}} \{{date}} \{{item}} \{{time}}";
        let filled = r"{{title}} {{ x | upper }} }} {{ a {2027-01-03} {{date}} {{item}} \{{time}}";
        assert_eq!(values.fill_prose(text).unwrap(), filled);
        assert!(values.fill_prose("{{topci}}").is_err());
    }

    #[test]
    fn a_param_cannot_lead_a_path_further_out() {
        let fills = |path, topic| with_topic(topic).fill_path(None, path).is_ok();
        assert!(fills("../out/{{topic}}", "a/b"));
        assert!(!fills("out/{{topic}}", "../../a"));
        assert!(!fills("{{topic}}", "/a"));
        assert!(!fills("/srv/out/{{topic}}", "../a"));
    }
}
