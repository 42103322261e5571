//! An agent: one Markdown file. Any Claude Code subagent file is one.

pub(crate) mod lenient;
mod lessons;

use std::collections::BTreeMap;
use std::path::Path;

use relevo_core::{Error, Result};
use serde_json::Value;

use crate::document::Document;
use crate::fields::{FIELDS, Fields, Kind, convert, normalise};
use crate::library::{Definition, Found, folders, markdown_in, stem};
use crate::names::{as_known, nearest};
use crate::skills::Skill;
use crate::text::read_definition;

pub use lessons::add_lesson;

const OWN_KEYS: [&str; 16] = [
    "name",
    "description",
    "version",
    "harness",
    "model",
    "tools",
    "disallowedTools",
    "permissionMode",
    "maxTurns",
    "mcpServers",
    "hooks",
    "spawns",
    "available_skills",
    "concurrency",
    "usd_per_day",
    "attempts_per_day",
];
/// Claude Code has these too. They have no effect here.
const OTHER_KEYS: [&str; 6] = [
    "memory",
    "background",
    "effort",
    "color",
    "initialPrompt",
    "tags",
];
/// These say what a card is, not how it is done, so an agent has no default for them.
const NOT_DEFAULTS: [&str; 10] = [
    "title",
    "body",
    "body_file",
    "run",
    "agent",
    "notify",
    "flow",
    "queue",
    "key",
    "after",
];
const PERMISSION_MODES: &[&str] = &[
    "default",
    "manual",
    "acceptEdits",
    "auto",
    "dontAsk",
    "bypassPermissions",
    "plan",
];

#[derive(Debug, Default)]
pub struct Agent {
    pub name: String,
    pub file: String,
    pub description: String,
    pub version: Option<String>,
    /// The whole file.
    pub text: String,
    pub instructions: String,
    /// In fallback order; empty leaves it to the settings.
    pub harnesses: Vec<String>,
    pub model: Option<String>,
    pub model_by_harness: BTreeMap<String, String>,
    pub tools: Option<Vec<String>>,
    pub disallowed_tools: Vec<String>,
    pub permission_mode: Option<String>,
    pub max_turns: Option<u32>,
    pub mcp_servers: BTreeMap<String, Value>,
    pub hooks: Option<Value>,
    pub spawns: Vec<String>,
    pub concurrency: Option<usize>,
    pub usd_per_day: Option<f64>,
    pub attempts_per_day: Option<u32>,
    /// Preloaded, by name or path.
    pub skills: Vec<String>,
    /// `None` offers all.
    pub available_skills: Option<Vec<String>>,
    pub card_defaults: Fields,
    /// Keys that look like mistakes for known ones.
    pub doubts: Vec<Error>,
}

fn known_keys() -> impl Iterator<Item = &'static str> + Clone {
    OWN_KEYS.into_iter().chain(OTHER_KEYS).chain(
        FIELDS
            .iter()
            .map(|field| field.name)
            .filter(|name| !NOT_DEFAULTS.contains(name)),
    )
}

fn classify(key: &str) -> lenient::Key {
    match as_known(key, known_keys().map(|known| known as &str)) {
        "description" => lenient::Key::FreeText,
        key if known_keys().any(|known| known == key) => lenient::Key::Yaml,
        _ => lenient::Key::None,
    }
}

impl Definition for Agent {
    const WHAT: &str = "agent";
    const USUAL_FILE: &str = "agents/NAME.md";

    fn files(root: &Path, toolboxes: &[String]) -> Vec<Found> {
        let shared = folders("agents", toolboxes)
            .into_iter()
            .flat_map(|(folder, prefix)| markdown_in(&root.join(folder), &prefix));
        let of_skill = |Found { path, prefix }: Found| {
            let (folder, file) = (
                Some(path.with_file_name("agents")).filter(|folder| folder.is_dir())?,
                path.to_string_lossy(),
            );
            let skill =
                Skill::parse(&file, &read_definition(&path, &file).ok()?, &prefix).ok()??;
            Some(markdown_in(&folder, &format!("{}/", skill.name)))
        };
        shared
            .chain(
                Skill::files(root, toolboxes)
                    .into_iter()
                    .filter_map(of_skill)
                    .flatten(),
            )
            .collect()
    }

    fn parse(file: &str, text: &str, prefix: &str) -> Result<Option<Self>> {
        let Some(document) = Document::split(file, text)? else {
            // Skills keep their agents as bare prompts.
            if prefix.ends_with('/') && stem(file).chars().any(char::is_lowercase) {
                let (name, file, instructions) = (
                    format!("{prefix}{}", stem(file)),
                    file.to_owned(),
                    text.trim().to_owned(),
                );
                return Ok(Some(Self {
                    name,
                    file,
                    instructions,
                    text: text.to_owned(),
                    ..Self::default()
                }));
            }
            let error =
                Error::invalid("an agent's file begins with front matter").at(format!("{file}:1"));
            let is_readme = stem(file).chars().all(|c| !c.is_lowercase());
            return if is_readme {
                Ok(None)
            } else {
                Err(error.with_hint(
                    "start it with `---`, `description: ...` and `---`, each on its own line",
                ))
            };
        };
        let (text, instructions) = (text.to_owned(), document.body.to_owned());
        let mut agent = Self {
            name: stem(file),
            file: file.to_owned(),
            text,
            instructions,
            ..Self::default()
        };
        for (key, value) in document
            .fields()
            .or_else(|_| lenient::fields(&document, classify))?
            .into_iter()
            .filter(|(_, value)| !value.is_null())
        {
            let (place, key) = (
                document.place(&[&key], None),
                as_known(&key, known_keys().map(|known| known as &str)).to_owned(),
            );
            if !known_keys().any(|known| known == key) {
                let meant = nearest(&key, known_keys())
                    .filter(|known| strsim::normalized_damerau_levenshtein(&key, known) >= 0.7);
                agent.doubts.extend(meant.map(|known| {
                    Error::invalid(format!("`{key}` is ignored"))
                        .at(&place)
                        .with_hint(format!("did you mean `{known}`?"))
                }));
                continue;
            }
            agent.take(&key, value).map_err(|error| error.at(place))?;
        }
        if agent.name.contains('/') {
            return Err(Error::invalid("an agent's name cannot hold `/`")
                .at(document.place(&["name"], None)));
        }
        Ok(Some(Self {
            name: format!("{prefix}{}", agent.name),
            ..agent
        }))
    }

    fn name(&self) -> &str {
        &self.name
    }
}

/// The skill that an agent of this name is private to.
pub fn owning_skill(agent: &str) -> Option<&str> {
    agent.rsplit_once('/').map(|(skill, _)| skill)
}

impl Agent {
    /// Where this key stands in its file.
    pub fn place(&self, key: &str) -> String {
        Document::split(&self.file, &self.text)
            .ok()
            .flatten()
            .map_or_else(
                || self.file.clone(),
                |document| document.place(&[key], None),
            )
    }

    fn take(&mut self, key: &str, value: Value) -> Result<()> {
        const POSITIVE: Kind = Kind::Whole(1, u32::MAX as i64);
        match key {
            "name" => self.name = read::<String>(key, Kind::Text, value)?.trim().to_owned(),
            "description" => {
                self.description = value
                    .as_str()
                    .map_or_else(|| value.to_string(), |text| text.trim().to_owned())
            }
            "version" => self.version = read(key, Kind::Text, value)?,
            "harness" => self.harnesses = names(key, value)?,
            "model" if value.is_object() => {
                self.model_by_harness = read(key, Kind::Variables, value)?
            }
            "model" => {
                self.model = read::<Option<String>>(key, Kind::Text, value)?
                    .filter(|model| model != "inherit")
            }
            "tools" => self.take_tools(names(key, value)?),
            "disallowedTools" => self.disallowed_tools = names(key, value)?,
            "permissionMode" => {
                self.permission_mode = read(key, Kind::Choice(PERMISSION_MODES), value)?
            }
            "maxTurns" => self.max_turns = read(key, POSITIVE, value)?,
            "mcpServers" => self.mcp_servers = mcp_servers(value)?,
            "hooks" if value.is_object() => {
                self.hooks = Some(value)
                    .filter(|hooks| hooks.as_object().is_some_and(|hooks| !hooks.is_empty()))
            }
            "hooks" => {
                return Err(Error::invalid(
                    "`hooks` must be a map of events, as in Claude Code's settings",
                ));
            }
            "spawns" => self.spawns.extend(names(key, value)?),
            "concurrency" => self.concurrency = read(key, POSITIVE, value)?,
            "usd_per_day" => self.usd_per_day = read(key, Kind::Dollars, value)?,
            "attempts_per_day" => self.attempts_per_day = read(key, POSITIVE, value)?,
            "skills" => {
                self.skills = if value.is_array() {
                    read(key, Kind::List, value)?
                } else {
                    names(key, value)?
                }
            }
            "available_skills" => {
                self.available_skills = Some(names(key, value)?).filter(|list| list != &["all"])
            }
            _ if OTHER_KEYS.contains(&key) => {}
            _ => drop(
                self.card_defaults
                    .insert(key.to_owned(), normalise(key, value)?),
            ),
        }
        Ok(())
    }

    /// `Agent(a, b)` is Claude Code's way to say what may be spawned. Here those are cards, not subagents.
    fn take_tools(&mut self, tools: Vec<String>) {
        let (spawning, tools): (Vec<_>, Vec<_>) = tools
            .into_iter()
            .partition(|tool| matches!(tool.split('(').next(), Some("Agent" | "Task")));
        let listed = spawning
            .iter()
            .filter_map(|tool| tool.split_once('(')?.1.strip_suffix(')'));
        self.spawns.extend(
            listed
                .flat_map(|list| list.split(','))
                .map(|name| name.trim().to_owned()),
        );
        self.tools = Some(tools).filter(|tools| !tools.iter().any(|tool| tool == "*"));
    }
}

pub(crate) fn read<T: serde::de::DeserializeOwned>(
    key: &str,
    kind: Kind,
    value: Value,
) -> Result<T> {
    serde_json::from_value(convert(key, kind, value)?)
        .map_err(|error| Error::invalid(format!("`{key}`: {error}")))
}

/// A list, or one text with commas. A comma between brackets belongs to its name.
fn names(key: &str, value: Value) -> Result<Vec<String>> {
    let (joined, mut depth) = (read::<Vec<String>>(key, Kind::List, value)?.join(","), 0);
    let separates = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth <= 0
    };
    Ok(joined
        .split(separates)
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect())
}

fn mcp_servers(value: Value) -> Result<BTreeMap<String, Value>> {
    let mut servers = BTreeMap::new();
    for item in if let Value::Array(items) = value {
        items
    } else {
        vec![value]
    } {
        match item {
            Value::String(name) => servers.extend(
                name.split(',')
                    .map(|name| (name.trim().to_owned(), Value::Null)),
            ),
            Value::Object(map)
                if map
                    .values()
                    .all(|server| server["command"].is_string() || server["url"].is_string()) =>
            {
                servers.extend(map)
            }
            _ => {
                return Err(Error::invalid(
                    "each of `mcpServers` is a name, or a name with a `command` or a `url`",
                ));
            }
        }
    }
    Ok(servers)
}
