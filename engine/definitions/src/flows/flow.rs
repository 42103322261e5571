//! What a flow's file says, once it has been parsed.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, NaiveDate, Utc};
use chrono_tz::Tz;
use relevo_core::{CardSpec, Error, Time};
use serde::Deserialize;

use super::template::Values;
use super::variables;
use super::webhook::Webhook;
use crate::cron::Cron;
use crate::document::{or_at, place_in};
use crate::fields::Fields;

/// The `schedule` of a flow that starts with the machine.
pub const REBOOT: &str = "@reboot";

/// A template for the card of a run, with the triggers that start one.
#[derive(Debug, Default)]
pub struct Flow {
    /// Its file's name, unless it gives another.
    pub name: String,
    /// From the workspace.
    pub file: String,
    /// What it is for.
    pub description: String,
    /// The whole file, in which errors are located.
    pub(super) text: String,
    /// What follows the front matter.
    pub(super) body: String,
    /// The fields of the run's own card, as they are written.
    pub(super) card: Fields,
    /// In the order of the file.
    pub steps: Vec<Step>,
    /// Each param with its default, if it has one.
    pub params: BTreeMap<String, Option<String>>,
    /// When it starts by itself.
    pub schedule: Option<Cron>,
    /// Whether it starts once each time that the machine has started.
    pub at_reboot: bool,
    /// Set if a signed request can start it.
    pub webhook: Option<Webhook>,
    pub(super) zone: Option<Tz>,
    /// A glob. Each new or changed file starts a run.
    pub watch: Option<String>,
    /// Set if `watch` is there and names nothing, as after it was cleared in an editor.
    pub has_blank_watch: bool,
    /// The path of a plan. A run does the flow once for each open task.
    pub tasks: Option<String>,
    /// How many of those tasks are worked at once.
    pub(super) parallel: Option<u16>,
    /// Whether files that were there before the watch began get a run too.
    pub process_existing: bool,
    /// Its triggers are off, but it can still be started by hand.
    pub disabled: bool,
    /// What a firing does while the last run is open.
    pub overlap: Overlap,
    /// Which missed firings are made up for.
    pub catch_up: CatchUp,
    /// Warnings about templates in commands, which are never filled.
    pub doubts: Vec<Error>,
}

/// One of the shell commands in a flow's file.
pub(crate) struct FlowCommand<'a> {
    pub text: &'a str,
    /// The folder that it runs in, from the workspace.
    pub dir: &'a str,
    pub is_check: bool,
}

/// A template for one card under a run.
#[derive(Debug, Default)]
pub struct Step {
    /// It becomes the card's key.
    pub name: String,
    /// The card's fields, as they are written.
    pub(super) card: Fields,
    /// A glob. Each match gets a card.
    pub(super) each: Option<String>,
    /// Whether an `each` with no match is skipped, instead of failing.
    pub(super) allow_empty: bool,
    /// How many of its items are worked at once.
    pub(super) parallel: Option<u16>,
    /// For the flow that this step starts.
    pub(super) params: BTreeMap<String, String>,
}

/// What a firing does while the flow's last run is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Overlap {
    /// It starts no run.
    #[default]
    Skip,
    /// Its run waits for the earlier ones.
    Queue,
    /// Its run goes on beside the earlier ones.
    Allow,
}

/// Which of the firings that no server ran in time are made up for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CatchUp {
    /// Only the last one.
    #[default]
    Latest,
    /// Not one.
    None,
    /// Every one.
    All,
}

impl fmt::Display for CatchUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Latest => "latest",
            Self::None => "none",
            Self::All => "all",
        })
    }
}

impl Flow {
    /// The commands of the flow itself and of its steps.
    pub(crate) fn commands<'a>(&'a self) -> Vec<FlowCommand<'a>> {
        let text_in = |fields: &'a Fields, name: &str| fields.get(name)?.as_str();
        let mut commands = Vec::new();
        for fields in self.steps.iter().map(|step| &step.card).chain([&self.card]) {
            let dir = text_in(fields, "dir").or(text_in(&self.card, "dir"));
            for name in ["when", "run", "check"] {
                commands.extend(text_in(fields, name).map(|text| FlowCommand {
                    text,
                    dir: dir.unwrap_or_default(),
                    is_check: name == "check",
                }));
            }
        }
        commands
    }
    /// Whether it, or any of its steps, works somewhere else than at the top of the workspace.
    pub fn has_own_folder(&self) -> bool {
        let mut cards = self.steps.iter().map(|step| &step.card).chain([&self.card]);
        cards.any(|card| card.contains_key("dir"))
    }

    /// The zone of its schedule and its dates: its own, or else the machine's.
    pub fn zone(&self) -> Tz {
        self.zone.unwrap_or_else(machine_zone)
    }

    /// The date that it is in the flow's zone at this time.
    pub fn date_at(&self, time: Time) -> NaiveDate {
        DateTime::<Utc>::from(time)
            .with_timezone(&self.zone())
            .date_naive()
    }

    /// The values that a run was started with, from its card's variables.
    pub fn values_in(&self, card: &CardSpec) -> Values {
        let date = match card.env.get(variables::DATE).map(|date| date.parse()) {
            Some(Ok(date)) => date,
            // Somebody has edited the card's variables.
            Some(Err(_)) | None => self.date_at(Time::now()),
        };
        let mut params = BTreeMap::new();
        for name in self.params.keys() {
            if let Some(value) = card.env.get(&variables::for_param(name)) {
                params.insert(name.clone(), value.clone());
            }
        }
        Values {
            date,
            params,
            item: card.env.get(variables::ITEM).cloned(),
            ..Values::default()
        }
    }

    /// `file:line:column` of the entry that these keys lead to, or of `quote` within that entry.
    pub fn place(&self, keys: &[&str], quote: Option<&str>) -> String {
        place_in(&self.file, &self.text, keys, quote)
    }

    /// Places an error at this entry, unless it has a place already.
    pub(super) fn locate(&self, error: Error, keys: &[&str]) -> Error {
        or_at(error, || self.place(keys, None))
    }
}

/// It is UTC if the machine does not say, or names a zone that is not in the database.
pub fn machine_zone() -> Tz {
    let name = std::env::var("TZ")
        .or_else(|_| iana_time_zone::get_timezone())
        .unwrap_or_default();
    name.trim_start_matches(':').parse().unwrap_or(Tz::UTC)
}
