//! Reads the file of a flow.
//!
//! A key is one of the flow's or the step's own, a card field, or a property that Obsidian adds.
//! Unlike in an agent's file, any other key is an error, because no other tool reads these files.

use std::path::Path;

use chrono_tz::{TZ_VARIANTS, Tz};
use relevo_core::internal::join_path;
use relevo_core::{Error, Result};
use serde_json::Value;

use super::flow::REBOOT;
use super::flow::{Flow, Step};
use super::template::{RUN_NAMES, TASK_NAME};
use super::webhook::Webhook;
use crate::cron::Cron;
use crate::document::{Document, or_at};
use crate::fields::{FIELDS, Fields, Kind, normalise, spelled_right};
use crate::layout::expand_home;
use crate::library::{Definition, Found, is_readme, markdown_in, stem};
use crate::names::{as_known, nearest, unknown};
use crate::properties::is_note_property;
use crate::typed::read;

/// The keys that a flow has besides the fields of a card.
pub const FLOW_KEYS: [&str; 14] = [
    "webhook",
    "name",
    "description",
    "schedule",
    "timezone",
    "params",
    "steps",
    "watch",
    "tasks",
    "parallel",
    "existing",
    "enabled",
    "overlap",
    "catch_up",
];
/// The keys that a step has besides the fields of a card.
pub const STEP_KEYS: [&str; 4] = ["each", "allow_empty", "parallel", "params"];

/// The range of `parallel`.
const PARALLEL: Kind = Kind::Whole(1, 1000);
pub const EXISTING_CHOICES: &[&str] = &["ignore", "process"];
pub const OVERLAP_CHOICES: &[&str] = &["skip", "queue", "allow"];
pub const CATCH_UP_CHOICES: &[&str] = &["latest", "none", "all"];

/// The fields that say who does a card.
const EXECUTORS: [&str; 6] = ["run", "agent", "notify", "queue", "flow", "person"];
/// The fields that hold a shell command.
const COMMANDS: [&str; 3] = ["run", "check", "when"];

impl Definition for Flow {
    const WHAT: &str = "flow";
    const USUAL_FILE: &str = "flows/NAME.md";

    fn files(root: &Path, _toolboxes: &[String]) -> Vec<Found> {
        markdown_in(&root.join("flows"), "")
    }

    fn parse(file: &str, text: &str, _prefix: &str) -> Result<Option<Self>> {
        let Some(document) = Document::split(file, text)? else {
            if is_readme(file) {
                return Ok(None);
            }
            let message = "a flow's file begins with front matter, between two lines of `---`";
            return Err(Error::invalid(message).at(format!("{file}:1")));
        };
        let mut flow = Self {
            name: stem(file),
            file: file.to_owned(),
            text: text.to_owned(),
            body: document.body.to_owned(),
            ..Self::default()
        };
        let fields = spelled_right(document.fields()?, &FLOW_KEYS)
            .map_err(|error| error.at(document.place(&[], None)))?;
        flow.has_blank_watch = fields.get("watch").is_some_and(is_blank);
        for (key, value) in with_values(fields).filter(|(key, _)| !is_note_property(key)) {
            flow.set(&key, value, &document)
                .map_err(|error| or_at(error, || document.place(&[&key], None)))?;
        }
        flow.require_steps_or_executor()?;
        if flow.parallel.is_some() && flow.tasks.is_none() {
            let error = Error::invalid("`parallel` on a flow is for its `tasks`")
        .with_hint("steps that do not wait for each other run at once anyway; a step with `each` takes `parallel` too");
            return Err(flow.locate(error, &["parallel"]));
        }
        flow.doubts = flow.templates_in_commands();
        Ok(Some(flow))
    }

    fn name(&self) -> &str {
        &self.name
    }
}

impl Flow {
    /// A flow that no file defines. It does each task of the plan `tasks` with these fields.
    pub fn over_tasks(name: &str, tasks: &str, fields: Fields) -> Result<Self> {
        let mut flow = Self {
            name: name.to_owned(),
            tasks: Some(tasks.to_owned()),
            ..Self::default()
        };
        for (key, value) in with_values(fields) {
            if key == "key" || key == "after" {
                let message = format!("`{key}` is not for a loop: each task is a new card");
                return Err(Error::invalid(message));
            }
            set_card_field(&mut flow.card, &key, value, &[])?;
        }
        if flow.executor().is_none() {
            return Err(Error::invalid("nobody does the tasks").with_hint("--agent NAME"));
        }
        Ok(flow)
    }

    fn set(&mut self, key: &str, value: Value, document: &Document) -> Result<()> {
        // Obsidian makes a list of any property that is a list in some other note.
        let text = |value| match value {
            Value::Array(mut items) if items.len() == 1 => {
                read::<String>(key, Kind::Text, items.remove(0))
            }
            value => read(key, Kind::Text, value),
        };
        match key {
            "name" => self.name = text(value)?,
            "description" => self.description = text(value)?,
            "schedule" => match text(value)? {
                schedule if schedule.trim().eq_ignore_ascii_case(REBOOT) => self.at_reboot = true,
                schedule => self.schedule = Some(Cron::parse(&schedule)?),
            },
            "webhook" => self.webhook = Some(Webhook::parse(value)?),
            "timezone" => self.zone = Some(parse_zone(&text(value)?)?),
            "watch" => self.watch = Some(normal_path(&text(value)?)),
            "tasks" => self.tasks = Some(normal_path(&text(value)?)),
            "parallel" => self.parallel = read(key, PARALLEL, value)?,
            "existing" => {
                let choice: String = read(key, Kind::Choice(EXISTING_CHOICES), value)?;
                self.process_existing = choice == "process";
            }
            "enabled" => self.disabled = !read::<bool>(key, Kind::Switch, value)?,
            "overlap" => self.overlap = read(key, Kind::Choice(OVERLAP_CHOICES), value)?,
            "catch_up" => self.catch_up = read(key, Kind::Choice(CATCH_UP_CHOICES), value)?,
            "params" => {
                for (name, default) in entries(key, value)? {
                    check_param_name(&name)?;
                    let default = match default {
                        Value::Null => None,
                        Value::Array(items)
                            if items.len() != 1 || is_fanned_out(&name, document) =>
                        {
                            Some(Value::Array(items).to_string())
                        }
                        given => Some(text(given)?),
                    };
                    self.params.insert(name, default);
                }
            }
            "steps" => {
                for (name, fields) in entries(key, value)? {
                    self.steps.push(Step::parse(&name, fields, document)?);
                }
            }
            "key" | "after" => {
                let message = format!("`{key}` is for steps: each run of a flow is a new card");
                return Err(Error::invalid(message));
            }
            _ => set_card_field(&mut self.card, key, value, &FLOW_KEYS)?,
        }
        Ok(())
    }

    /// The field that says who does the flow's own card.
    fn executor(&self) -> Option<&'static str> {
        EXECUTORS
            .into_iter()
            .find(|field| self.card.contains_key(*field))
    }

    fn require_steps_or_executor(&self) -> Result<()> {
        let has_steps = !self.steps.is_empty();
        match self.executor() {
            Some(executor) if has_steps => {
                let message = format!("a flow takes `steps` or `{executor}`, not both");
                Err(self.locate(Error::invalid(message), &[executor]))
            }
            None if !has_steps => {
                let error = Error::invalid("this flow does nothing")
                    .with_hint("give it `steps`, an `agent` or a `run`");
                Err(self.locate(error, &[]))
            }

            _ => Ok(()),
        }
    }

    /// Commands are never filled, so that no value can become shell code. Whoever writes a template
    /// in one is told which variables to read instead.
    fn templates_in_commands(&self) -> Vec<Error> {
        const HINT: &str = "read \"$RELEVO_DATE\", \"$RELEVO_ITEM\", \"$RELEVO_PARAM_NAME\" \
                            or \"$RELEVO_OUTPUT\" instead";
        let mut doubts = Vec::new();
        let mut examine = |card: &Fields, keys: &[&str]| {
            for field in COMMANDS {
                let command = card.get(field).and_then(Value::as_str);
                if command.is_some_and(|command| self.has_template(command)) {
                    let doubt = Error::invalid("templates are not filled in commands");
                    doubts.push(self.locate(doubt.with_hint(HINT), &[keys, &[field]].concat()));
                }
            }
        };
        examine(&self.card, &[]);
        for step in &self.steps {
            examine(&step.card, &["steps", &step.name]);
        }
        doubts
    }

    /// Only our own names count, since commands like `docker inspect` have templates of theirs.
    fn has_template(&self, command: &str) -> bool {
        let command = command.replace("{{ ", "{{");
        let params = self.params.keys().map(String::as_str);
        let mut names = built_in_names().chain(params);
        names.any(|name| command.contains(&("{{".to_owned() + name)))
    }
}

impl Step {
    fn parse(name: &str, fields: Value, document: &Document) -> Result<Self> {
        let place = |key: &str| document.place(&["steps", name, key], None);
        let fields = entries(name, fields)
            .and_then(|fields| spelled_right(fields, &STEP_KEYS))
            .map_err(|error| error.at(place("")))?;
        let mut step = Self {
            name: name.to_owned(),
            ..Self::default()
        };
        for (key, value) in with_values(fields) {
            step.set(&key, value)
                .map_err(|error| error.at(place(&key)))?;
        }
        if step.parallel.is_some() && step.each.is_none() {
            return Err(
                Error::invalid("`parallel` on a step is for its `each`").at(place("parallel"))
            );
        }
        Ok(step)
    }

    fn set(&mut self, key: &str, value: Value) -> Result<()> {
        match key {
            "each" if value.is_array() => self.each = Some(value.to_string()),
            "each" => self.each = read(key, Kind::Text, value)?,
            "allow_empty" => self.allow_empty = read(key, Kind::Switch, value)?,
            "parallel" => self.parallel = read(key, PARALLEL, value)?,
            "params" => self.params = read(key, Kind::Variables, value)?,
            "key" => return Err(Error::invalid("a step's key is its name")),
            _ => set_card_field(&mut self.card, key, value, &STEP_KEYS)?,
        }
        Ok(())
    }
}

/// Whether this param is a step's whole `each`, and so is meant as a list even if it has one element.
fn is_fanned_out(param: &str, document: &Document) -> bool {
    // Front matter that cannot be read has been refused by now.
    let fields = document.fields().unwrap_or_default();
    let mut steps = fields
        .get("steps")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(Fields::values);
    steps.any(|step| {
        step["each"].as_str().is_some_and(|each| {
            each.trim_matches(['{', '}', ' '])
                .trim_start_matches("params.")
                == param
        })
    })
}

/// `other_keys` are suggested too, if `key` is no field.
fn set_card_field(card: &mut Fields, key: &str, value: Value, other_keys: &[&str]) -> Result<()> {
    if !FIELDS.iter().any(|field| field.name == key) {
        let mut known: Vec<_> = FIELDS.iter().map(|field| field.name).collect();
        known.extend(other_keys);
        return Err(unknown("field", key, &known));
    }
    // It is checked now but kept as it is written, because `at: 2h` counts from each run.
    normalise(key, value.clone())?;
    card.insert(key.to_owned(), value);
    Ok(())
}

/// A key with no value counts as not written, which is how an editor leaves one that was cleared.
fn with_values(fields: Fields) -> impl Iterator<Item = (String, Value)> {
    // An empty list of a step's says that it inherits none, and a blank command is a mistake.
    let says_something = |key: &str| !FLOW_KEYS.contains(&key);
    fields
        .into_iter()
        .filter(move |(key, value)| !value.is_null() && (says_something(key) || !is_blank(value)))
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.iter().all(is_blank),
        _ => false,
    }
}

fn entries(key: &str, value: Value) -> Result<Fields> {
    match value {
        Value::Object(entries) => Ok(entries),
        _ => Err(Error::invalid(format!(
            "`{key}` must be a map of `name: value`"
        ))),
    }
}

fn built_in_names<'a>() -> impl Iterator<Item = &'a str> {
    RUN_NAMES.into_iter().chain(["item", TASK_NAME])
}

fn check_param_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if !name.chars().all(is_allowed) || built_in_names().any(|built_in| built_in == name) {
        return Err(Error::invalid(format!("a param cannot be called `{name}`"))
            .with_hint("use letters, digits and `_`, and not a built-in name"));
    }
    Ok(())
}

fn normal_path(written: &str) -> String {
    join_path(None, &expand_home(written).to_string_lossy())
}

fn parse_zone(name: &str) -> Result<Tz> {
    let known = || TZ_VARIANTS.iter().map(|zone| zone.name());
    as_known(name, known()).parse().map_err(|_| {
        let example = nearest(name, known()).unwrap_or("Europe/Madrid");
        Error::invalid(format!("unknown time zone `{name}`"))
            .with_hint(format!("write it like {example}"))
    })
}
