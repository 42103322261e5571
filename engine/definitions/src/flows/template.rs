//! `{{name | filter(argument)}}`. A value is put in once, and never read as a template itself.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use chrono::{NaiveDate, TimeDelta};
use relevo_core::internal::{RUN_PLACEHOLDER, join_path};
use relevo_core::{CardSpec, Error, Result};

use crate::names::{as_known, unknown};
use crate::search::slug;

const LONGEST_TEXT: usize = 1 << 20;
pub const ITEM_NAMES: [&str; 3] = ["item", "item.stem", "item.name"];
pub const OTHER_NAMES: [&str; 4] = ["date", "yesterday", "week", "run"];

#[derive(Clone, Default)]
pub struct Values {
    pub date: NaiveDate,
    pub params: BTreeMap<String, String>,
    pub item: Option<String>,
    /// Whether `{{task}}` is left for `for_task` to fill.
    pub has_tasks: bool,
}

/// Replaces each placeholder for which `value` has one. It stops once the text is longer than any field may be.
fn substitute(text: &str, mut value: impl FnMut(&str) -> Result<Option<String>>) -> Result<String> {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, (inside, after))) = rest
        .split_once("{{")
        .and_then(|(before, open)| Some((before, open.split_once("}}")?)))
    {
        out += before;
        out += &value(inside.trim())?.unwrap_or_else(|| format!("{{{{{inside}}}}}"));
        rest = after;
        if out.len() > LONGEST_TEXT {
            return Ok(out);
        }
    }
    Ok(out + rest)
}

fn item_value(name: &str, item: &str) -> Option<String> {
    let part = match name {
        "item" => Some(item.as_ref()),
        "item.stem" => Path::new(item).file_stem(),
        "item.name" => Path::new(item).file_name(),
        _ => None,
    };
    part.map(|part| part.to_string_lossy().into_owned())
}

impl Values {
    /// With `later`, the item is left for `for_item` to fill.
    pub fn fill(&self, text: &str, later: bool) -> Result<String> {
        let filled = substitute(text, |expression| {
            let mut parts = expression.split('|').map(str::trim);
            let name = parts.next().unwrap_or_default();
            let (date, format) = match (
                name,
                self.params.get(as_known(
                    name.trim_start_matches("params."),
                    self.params.keys().map(String::as_str),
                )),
            ) {
                // Not one of ours, but text in some other template language.
                _ if !name.starts_with(char::is_alphabetic) || name.contains([' ', ':']) => {
                    return Ok(None);
                }
                ("date", _) => (self.date, "%F"),
                ("yesterday", _) => (self.date - TimeDelta::days(1), "%F"),
                ("week", _) => (self.date, "%G-W%V"),
                _ if name != expression => {
                    return Err(Error::invalid(format!(
                        "filters are for `date`, `yesterday` and `week`, not `{name}`"
                    )));
                }
                ("task", _) if self.has_tasks => return Ok(None),
                ("run", _) => return Ok(Some(RUN_PLACEHOLDER.to_owned())),
                _ if ITEM_NAMES.contains(&name) && later => return Ok(None),
                _ if ITEM_NAMES.contains(&name) => {
                    let no_item = || {
                        Error::invalid(format!(
                            "`{{{{{name}}}}}` needs `each` on its step, or a file from `watch`"
                        ))
                        .with_hint("by hand, give one with -p item=PATH")
                    };
                    return self
                        .item
                        .as_deref()
                        .ok_or_else(no_item)
                        .map(|item| item_value(name, item));
                }
                (_, Some(value)) => return Ok(Some(value.clone())),
                _ => {
                    return Err(unknown(
                        "template value",
                        name,
                        &self
                            .params
                            .keys()
                            .map(String::as_str)
                            .chain(OTHER_NAMES)
                            .chain(ITEM_NAMES)
                            .collect::<Vec<_>>(),
                    ));
                }
            };
            let (date, format) = parts.try_fold((date, format), filter)?;
            let mut text = String::new();
            write!(text, "{}", date.format(format))
                .map(|()| Some(text))
                .map_err(|_| Error::invalid(format!("`{format}` is not a format for a date")))
        })?;
        if filled.len() > LONGEST_TEXT {
            return Err(Error::invalid(
                "with its templates filled, this text passes the limit of 1 MiB",
            ));
        }
        Ok(filled)
    }

    /// A path may lead out of the workspace only by what its author wrote, or by the file that was watched.
    pub fn fill_path(&self, dir: Option<&str>, path: &str, later: bool) -> Result<String> {
        let harmless = Self {
            params: self
                .params
                .keys()
                .map(|name| (name.clone(), "x".to_owned()))
                .collect(),
            ..self.clone()
        };
        let (filled, written) = (self.fill(path, later)?, harmless.fill(path, later)?);
        let way_out = |path: &str| {
            let path = join_path(dir, path);
            (
                path.starts_with('/'),
                path.split('/').take_while(|part| *part == "..").count(),
            )
        };
        let climbs =
            way_out(&written).0 && filled.matches("..").count() > written.matches("..").count();
        if way_out(&filled) > way_out(&written) || climbs {
            return Err(Error::invalid(format!(
                "a template value makes `{path}` into {filled}, which leads out of the workspace"
            )));
        }
        Ok(filled)
    }
}

fn filter<'a>((date, format): (NaiveDate, &'a str), call: &'a str) -> Result<(NaiveDate, &'a str)> {
    let (name, argument) = call
        .trim_end_matches(')')
        .split_once('(')
        .unwrap_or((call, ""));
    let argument = argument.trim().trim_matches(['"', '\'']);
    match name.trim() {
        "format" => Ok((date, argument)),
        "shift" => {
            let shifted = argument
                .parse::<i16>()
                .ok()
                .and_then(|days| date.checked_add_signed(TimeDelta::days(days.into())));
            shifted
                .map(|date| (date, format))
                .ok_or_else(|| Error::invalid("`shift` takes a number of days, like shift(-7)"))
        }
        other => Err(unknown("filter", other, &["shift", "format"])),
    }
}

/// The texts of a card that take templates, each with its field and whether it is a path. Commands are not among them.
pub fn templated(card: &mut CardSpec) -> Vec<(&'static str, &mut String, bool)> {
    let CardSpec {
        title,
        body,
        body_file,
        dir,
        inputs,
        outputs,
        derives_from,
        locks,
        labels,
        env,
        each,
        ..
    } = card;
    let single = [
        ("dir", dir, true),
        ("body", body, false),
        ("body_file", body_file, true),
        ("each", each, true),
    ];
    let lists = [
        ("inputs", inputs, true),
        ("outputs", outputs, true),
        ("derives_from", derives_from, true),
        ("locks", locks, false),
        ("labels", labels, false),
    ];
    let single = single
        .into_iter()
        .filter_map(|(field, text, is_path)| Some((field, text.as_mut()?, is_path)));
    let lists = lists.into_iter().flat_map(|(field, texts, is_path)| {
        texts.iter_mut().map(move |text| (field, text, is_path))
    });
    single
        .chain(lists)
        .chain(env.values_mut().map(|text| ("env", text, false)))
        .chain([("title", title, false)])
        .collect()
}

/// One card of an `each`.
pub fn for_item(template: &CardSpec, item: &str) -> CardSpec {
    let mut card = template.clone();
    for (_, text, _) in templated(&mut card) {
        *text = substitute(text, |name| Ok(item_value(name, item))).unwrap_or_default();
    }
    if card.each.is_none() {
        card.steps = card.steps.iter().map(|step| for_item(step, item)).collect();
    }
    card.env.insert("RELEVO_ITEM".to_owned(), item.to_owned());
    card
}

/// The card of one task of a plan. Every card of it is told the task; a path gets a few safe words of it.
pub fn for_task(template: &CardSpec, task: &str, details: &str) -> CardSpec {
    let mut card = template.clone();
    for (field, text, is_path) in templated(&mut card) {
        let value = if is_path {
            slug(task)
        } else {
            task[..task.floor_char_boundary(if field == "body" { task.len() } else { 300 })]
                .to_owned()
        };
        *text = substitute(text, |name| Ok((name == "task").then(|| value.clone())))
            .unwrap_or_default();
    }
    card.env.extend(
        [("RELEVO_TASK", task), ("RELEVO_TASK_DETAILS", details)]
            .map(|(name, value)| (name.to_owned(), value.to_owned())),
    );
    if card.body_file.is_none() && card.notify.is_none() {
        card.body = card.with_its_task(card.body.clone());
    }
    card.steps = card
        .steps
        .iter()
        .map(|step| for_task(step, task, details))
        .collect();
    card
}

/// The glob that takes in a path for any item of `each`.
pub fn for_any_item(path: &str, each: &str) -> String {
    substitute(path, |name| {
        Ok(ITEM_NAMES
            .contains(&name)
            .then(|| if name == "item" { each } else { "*" }.to_owned()))
    })
    .unwrap_or_default()
}
