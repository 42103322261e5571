//! A flow: one Markdown file that is a template for a card, and for the cards under it.

mod cron;
mod instance;
mod schema;
mod template;
mod wiring;

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{DateTime, NaiveDate, Utc};
use chrono_tz::Tz;
use relevo_core::internal::join_path;
use relevo_core::{CardSpec, Error, Result, Time};
use serde_json::Value;

use crate::agents::read;
use crate::document::Document;
use crate::fields::{FIELDS, Fields, Kind, normalise, spelled_right};
use crate::library::{Definition, Found, markdown_in, stem};
use crate::names::{as_known, unknown};
use crate::workspace::expand_home;

pub use cron::Cron;
pub use instance::{Instantiator, Need, size_of_card, within_run_limit};
pub use schema::schema;
pub use template::{Values, for_item, for_task};
pub use wiring::{reads, writes};

const FLOW_KEYS: [&str; 12] = [
    "name",
    "description",
    "schedule",
    "timezone",
    "params",
    "steps",
    "watch",
    "tasks",
    "existing",
    "enabled",
    "overlap",
    "catch_up",
];
const STEP_KEYS: [&str; 3] = ["each", "allow_empty", "params"];

#[derive(Debug, Default)]
pub struct Flow {
    pub name: String,
    pub file: String,
    pub description: String,
    text: String,
    body: String,
    card: Fields,
    pub steps: Vec<Step>,
    /// `None` for one that has no default.
    pub params: BTreeMap<String, Option<String>>,
    pub schedule: Option<Cron>,
    zone: Option<Tz>,
    pub watch: Option<String>,
    pub tasks: Option<String>,
    pub process_existing: bool,
    pub disabled: bool,
    pub overlap: String,
    pub catch_up: String,
    /// Templates in commands, which are never filled.
    pub doubts: Vec<Error>,
}

#[derive(Debug, Default)]
pub struct Step {
    pub name: String,
    card: Fields,
    each: Option<String>,
    allow_empty: bool,
    params: BTreeMap<String, String>,
}

fn card_field(card: &mut Fields, key: &str, value: Value, own_keys: &[&str]) -> Result<()> {
    if !FIELDS.iter().any(|field| field.name == key) {
        return Err(unknown(
            "field",
            key,
            &FIELDS
                .iter()
                .map(|field| field.name)
                .chain(own_keys.iter().copied())
                .collect::<Vec<_>>(),
        ));
    }
    // Checked now, and read again for each run: `at: 2h` counts from then.
    normalise(key, value.clone()).map(|_| drop(card.insert(key.to_owned(), value)))
}

fn entries(key: &str, value: Value) -> Result<Fields> {
    if let Value::Object(entries) = value {
        Ok(entries)
    } else {
        Err(Error::invalid(format!(
            "`{key}` must be a map of `name: value`"
        )))
    }
}

impl Definition for Flow {
    const WHAT: &str = "flow";
    const USUAL_FILE: &str = "flows/NAME.md";

    fn files(root: &Path, _: &[String]) -> Vec<Found> {
        markdown_in(&root.join("flows"), "")
    }

    fn parse(file: &str, text: &str, _: &str) -> Result<Option<Self>> {
        let Some(document) = Document::split(file, text)? else {
            let error = Error::invalid(
                "a flow's file begins with front matter, between two lines of `---`",
            )
            .at(format!("{file}:1"));
            return if stem(file).chars().all(|c| !c.is_lowercase()) {
                Ok(None)
            } else {
                Err(error)
            };
        };
        let (overlap, catch_up) = ("skip".to_owned(), "latest".to_owned());
        let mut flow = Self {
            name: stem(file),
            file: file.to_owned(),
            text: text.to_owned(),
            body: document.body.to_owned(),
            overlap,
            catch_up,
            ..Self::default()
        };
        for (key, value) in spelled_right(document.fields()?, &FLOW_KEYS)
            .map_err(|error| error.at(document.place(&[], None)))?
            .into_iter()
            .filter(|(_, value)| !value.is_null())
        {
            flow.take(&key, value, &document).map_err(|error| {
                if error.place().is_some() {
                    error
                } else {
                    error.at(document.place(&[&key], None))
                }
            })?;
        }
        let doers: Vec<_> = ["run", "agent", "notify", "queue", "flow"]
            .into_iter()
            .filter(|doer| flow.card.contains_key(*doer))
            .collect();
        match (doers.first(), flow.steps.is_empty()) {
            (Some(doer), false) => {
                return Err(
                    Error::invalid(format!("a flow takes `steps` or `{doer}`, not both"))
                        .at(document.place(&[doer], None)),
                );
            }
            (None, true) => {
                return Err(Error::invalid("this flow does nothing")
                    .at(document.place(&[], None))
                    .with_hint("give it `steps`, an `agent` or a `run`"));
            }
            (None, false) if flow.card.contains_key("isolation") => {
                return Err(Error::invalid("`isolation` goes on a step")
                    .at(document.place(&["isolation"], None)));
            }
            _ => {}
        }
        flow.doubts = flow.templates_in_commands(&document);
        Ok(Some(flow))
    }

    fn name(&self) -> &str {
        &self.name
    }
}

impl Flow {
    /// One that no file defines, and that does each task of a plan with these fields.
    pub fn over_tasks(name: &str, tasks: &str, fields: Fields) -> Result<Self> {
        let mut flow = Self {
            name: name.to_owned(),
            tasks: Some(tasks.to_owned()),
            ..Self::default()
        };
        for (key, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
            if ["key", "after"].contains(&key.as_str()) {
                return Err(Error::invalid(format!(
                    "`{key}` is not for a loop: each task is a new card"
                )));
            }
            card_field(&mut flow.card, &key, value, &[])?;
        }
        if !["run", "agent", "notify", "queue", "flow"]
            .iter()
            .any(|doer| flow.card.contains_key(*doer))
        {
            return Err(Error::invalid("nobody does the tasks").with_hint("--agent NAME"));
        }
        Ok(flow)
    }

    fn take(&mut self, key: &str, value: Value, document: &Document) -> Result<()> {
        let text = |value| read::<String>(key, Kind::Text, value);
        match key {
            "name" => self.name = text(value)?,
            "description" => self.description = text(value)?,
            "schedule" => self.schedule = Some(Cron::parse(&text(value)?)?),
            "timezone" => self.zone = Some(text(value).and_then(|name| parse_zone(&name))?),
            "watch" => {
                self.watch = Some(join_path(
                    None,
                    &expand_home(&text(value)?).to_string_lossy(),
                ))
            }
            "existing" => {
                self.process_existing =
                    read::<String>(key, Kind::Choice(&["ignore", "process"]), value)? == "process"
            }
            "enabled" => self.disabled = !read::<bool>(key, Kind::Switch, value)?,
            "overlap" => {
                self.overlap = read(key, Kind::Choice(&["skip", "queue", "allow"]), value)?
            }
            "catch_up" => {
                self.catch_up = read(key, Kind::Choice(&["latest", "none", "all"]), value)?
            }
            "params" => {
                for (name, default) in entries(key, value)? {
                    if template::OTHER_NAMES.contains(&&*name)
                        || name == "item"
                        || name == "task"
                        || !name
                            .chars()
                            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
                    {
                        return Err(Error::invalid(format!("a param cannot be called `{name}`"))
                            .with_hint("use letters, digits and `_`, and not a built-in name"));
                    }
                    self.params.insert(
                        name,
                        Some(default)
                            .filter(|default| !default.is_null())
                            .map(text)
                            .transpose()?,
                    );
                }
            }
            "steps" => {
                self.steps = entries(key, value)?
                    .into_iter()
                    .map(|(name, fields)| Step::parse(name, fields, document))
                    .collect::<Result<_>>()?
            }
            "tasks" => {
                self.tasks = Some(join_path(
                    None,
                    &expand_home(&text(value)?).to_string_lossy(),
                ))
            }
            "key" | "after" => {
                return Err(Error::invalid(format!(
                    "`{key}` is for steps: each run of a flow is a new card"
                )));
            }
            _ => card_field(&mut self.card, key, value, &FLOW_KEYS)?,
        }
        Ok(())
    }

    fn templates_in_commands(&self, document: &Document) -> Vec<Error> {
        let cards = [(vec![], &self.card)].into_iter().chain(
            self.steps
                .iter()
                .map(|step| (vec!["steps", &step.name], &step.card)),
        );
        let commands = cards.flat_map(|(keys, card)| {
            ["run", "check", "when"]
                .into_iter()
                .filter_map(move |field| {
                    Some(([&keys[..], &[field]].concat(), card.get(field)?.as_str()?))
                })
        });
        let names = || {
            self.params
                .keys()
                .map(String::as_str)
                .chain(template::OTHER_NAMES)
                .chain(["item", "task"])
        };
        let doubtful = commands.filter(|(_, command)| {
            names().any(|name| {
                command
                    .replace("{{ ", "{{")
                    .contains(&format!("{{{{{name}"))
            })
        });
        let hint = "read \"$RELEVO_DATE\", \"$RELEVO_ITEM\", \"$RELEVO_PARAM_NAME\" or \"$RELEVO_OUTPUT\" instead";
        doubtful
            .map(|(keys, _)| {
                Error::invalid("templates are not filled in commands")
                    .at(document.place(&keys, None))
                    .with_hint(hint)
            })
            .collect()
    }

    /// Its own, or the machine's.
    pub fn zone(&self) -> Tz {
        let of_machine = || {
            std::env::var("TZ")
                .ok()
                .or_else(|| iana_time_zone::get_timezone().ok())?
                .trim_start_matches(':')
                .parse()
                .ok()
        };
        self.zone.or_else(of_machine).unwrap_or(Tz::UTC)
    }

    /// The values of a run, from its card's variables.
    pub fn values_in(&self, card: &CardSpec) -> Values {
        let given = |name: &String| {
            Some((
                name.clone(),
                card.env.get(&instance::param_variable(name))?.clone(),
            ))
        };
        let date = card
            .env
            .get("RELEVO_DATE")
            .and_then(|date| date.parse().ok())
            .unwrap_or_else(|| self.date_at(Time::now()));
        Values {
            date,
            params: self.params.keys().filter_map(given).collect(),
            item: card.env.get("RELEVO_ITEM").cloned(),
            ..Values::default()
        }
    }

    pub fn date_at(&self, time: Time) -> NaiveDate {
        DateTime::<Utc>::from(time)
            .with_timezone(&self.zone())
            .date_naive()
    }

    pub fn place(&self, keys: &[&str], text: Option<&str>) -> String {
        Document::split(&self.file, &self.text)
            .ok()
            .flatten()
            .map_or_else(|| self.file.clone(), |document| document.place(keys, text))
    }
}

fn parse_zone(name: &str) -> Result<Tz> {
    as_known(
        name,
        chrono_tz::TZ_VARIANTS
            .iter()
            .map(|zone| zone.name() as &str),
    )
    .parse()
    .map_err(|_| {
        let nearest =
            crate::names::nearest(name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()))
                .unwrap_or("Europe/Madrid");
        Error::invalid(format!("unknown time zone `{name}`"))
            .with_hint(format!("write it like {nearest}"))
    })
}

impl Step {
    fn parse(name: String, fields: Value, document: &Document) -> Result<Self> {
        let place = |key: &str| document.place(&["steps", &name, key], None);
        let mut step = Self::default();
        for (key, value) in entries(&name, fields)
            .and_then(|fields| spelled_right(fields, &STEP_KEYS))
            .map_err(|error| error.at(place("")))?
            .into_iter()
            .filter(|(_, value)| !value.is_null())
        {
            let taken = match key.as_str() {
                "each" => read(&key, Kind::Text, value).map(|each| step.each = each),
                "allow_empty" => {
                    read(&key, Kind::Switch, value).map(|allowed| step.allow_empty = allowed)
                }
                "params" => read(&key, Kind::Variables, value).map(|params| step.params = params),
                "key" => Err(Error::invalid("a step's key is its name")),
                _ => card_field(&mut step.card, &key, value, &STEP_KEYS),
            };
            taken.map_err(|error| error.at(place(&key)))?;
        }
        Ok(Self { name, ..step })
    }
}
