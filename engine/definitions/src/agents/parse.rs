//! Finds the files of agents, and reads them.
//!
//! A key is Relevo's own, one of Claude Code's that has no effect here, or a card field that
//! becomes a default. Any other key is ignored, since the file may be shared with other tools. If
//! it looks like a typo, it is noted as a doubt.

use std::collections::BTreeMap;
use std::path::Path;

use relevo_core::{Error, Result};
use serde_json::Value;

use super::agent::Agent;
use crate::document::Document;
use crate::fields::{FIELDS, Kind, normalise};
use crate::lenient::{self, Key};
use crate::library::{Definition, Found, folders, is_readme, markdown_in, stem};
use crate::names::{as_known, nearest};
use crate::skills::Skill;
use crate::text::read_definition;
use crate::typed::read;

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
const PERMISSION_MODE: Kind = Kind::Choice(&[
    "default",
    "manual",
    "acceptEdits",
    "auto",
    "dontAsk",
    "bypassPermissions",
    "plan",
]);
const POSITIVE: Kind = Kind::Whole(1, u32::MAX as i64);
/// From 0 to 1. An unknown key that is this much like a known one is taken for a typo.
const TYPO_LIKENESS: f64 = 0.7;

impl Definition for Agent {
    const WHAT: &str = "agent";
    const USUAL_FILE: &str = "agents/NAME.md";

    fn files(root: &Path, toolboxes: &[String]) -> Vec<Found> {
        let mut found = Vec::new();
        for folder in folders(root, "agents", toolboxes) {
            found.extend(markdown_in(&folder.path, &folder.prefix));
        }
        for skill in Skill::files(root, toolboxes) {
            found.extend(private_agents(&skill));
        }
        found
    }

    fn parse(file: &str, text: &str, prefix: &str) -> Result<Option<Self>> {
        let mut agent = Self {
            name: stem(file),
            file: file.to_owned(),
            text: text.to_owned(),
            ..Self::default()
        };
        let is_private_to_skill = prefix.ends_with('/');
        match Document::split(file, text)? {
            Some(document) => agent.read_document(&document)?,
            None if is_readme(file) => return Ok(None),
            // Skills keep their agents as bare prompts.
            None if is_private_to_skill => agent.instructions = text.trim().to_owned(),
            None => {
                let hint = "start it with `---`, `description: ...` and `---`, \
                            each on its own line";
                return Err(Error::invalid("an agent's file begins with front matter")
                    .at(format!("{file}:1"))
                    .with_hint(hint));
            }
        }
        agent.name.insert_str(0, prefix);
        Ok(Some(agent))
    }

    fn name(&self) -> &str {
        &self.name
    }
}

impl Agent {
    fn read_document(&mut self, document: &Document) -> Result<()> {
        self.instructions = document.body.to_owned();
        for (written, value) in lenient::fields(document, classify)? {
            let place = document.place(&[&written], None);
            let key = as_known(&written, known_keys());
            if is_known(key) {
                self.set(key, value).map_err(|error| error.at(place))?;
            } else if let Some(doubt) = doubt_about(key) {
                self.doubts.push(doubt.at(place));
            }
        }
        if self.name.contains('/') {
            let error = Error::invalid("an agent's name cannot hold `/`");
            return Err(error.at(document.place(&["name"], None)));
        }
        Ok(())
    }

    fn set(&mut self, key: &str, value: Value) -> Result<()> {
        match key {
            "name" => self.name = read::<String>(key, Kind::Text, value)?.trim().to_owned(),
            "description" => {
                self.description = match value {
                    Value::String(text) => text.trim().to_owned(),
                    other => other.to_string(),
                };
            }
            "version" => self.version = read(key, Kind::Text, value)?,
            "harness" => self.harnesses = names(key, value)?,
            "model" if value.is_object() => {
                self.model_by_harness = read(key, Kind::Variables, value)?;
            }
            "model" => {
                let model: Option<String> = read(key, Kind::Text, value)?;
                self.model = model.filter(|model| model != "inherit");
            }
            "tools" => self.set_tools(names(key, value)?),
            "disallowedTools" => self.disallowed_tools = names(key, value)?,
            "permissionMode" => self.permission_mode = read(key, PERMISSION_MODE, value)?,
            "maxTurns" => self.max_turns = read(key, POSITIVE, value)?,
            "mcpServers" => self.mcp_servers = mcp_servers(value)?,
            "hooks" => self.hooks = hooks(value)?,
            "spawns" => self.spawns.extend(names(key, value)?),
            "concurrency" => self.concurrency = read(key, POSITIVE, value)?,
            "usd_per_day" => self.usd_per_day = read(key, Kind::Dollars, value)?,
            "attempts_per_day" => self.attempts_per_day = read(key, POSITIVE, value)?,
            // The items of a list may be paths with commas in them.
            "skills" if value.is_array() => self.skills = read(key, Kind::List, value)?,
            "skills" => self.skills = names(key, value)?,
            "available_skills" => {
                let skills = names(key, value)?;
                self.available_skills = (skills != ["all"]).then_some(skills);
            }
            _ if OTHER_KEYS.contains(&key) => {}
            _ => {
                let default = normalise(key, value)?;
                self.card_defaults.insert(key.to_owned(), default);
            }
        }
        Ok(())
    }

    /// `Agent(a, b)` is Claude Code's way to say what may be spawned. Here those are cards and not
    /// subagents, so the names go to `spawns` and the tool is dropped.
    fn set_tools(&mut self, listed: Vec<String>) {
        let mut tools = Vec::new();
        for tool in listed {
            let (name, arguments) = tool.split_once('(').unwrap_or((&tool, ""));
            if name != "Agent" && name != "Task" {
                tools.push(tool);
            } else if let Some(agents) = arguments.strip_suffix(')') {
                let agents = agents.split(',').map(|agent| agent.trim().to_owned());
                self.spawns.extend(agents);
            }
        }
        let allows_all = tools.iter().any(|tool| tool == "*");
        self.tools = if allows_all { None } else { Some(tools) };
    }
}

/// The files in the `agents` folder beside a skill's SKILL.md.
fn private_agents(skill: &Found) -> Vec<Found> {
    let folder = skill.path.with_file_name("agents");
    if !folder.is_dir() {
        return Vec::new();
    }
    let file = skill.path.to_string_lossy();
    let text = read_definition(&skill.path, &file);
    match text.and_then(|text| Skill::parse(&file, &text, &skill.prefix)) {
        Ok(Some(skill)) => markdown_in(&folder, &format!("{}/", skill.name)),
        // The library of skills reports a broken one. Until it is mended, it has no name to lend.
        Ok(None) | Err(_) => Vec::new(),
    }
}

fn known_keys() -> impl Iterator<Item = &'static str> {
    let fields = FIELDS.iter().map(|field| field.name);
    let defaults = fields.filter(|name| !NOT_DEFAULTS.contains(name));
    OWN_KEYS.into_iter().chain(OTHER_KEYS).chain(defaults)
}

fn is_known(key: &str) -> bool {
    known_keys().any(|known| known == key)
}

fn classify(key: &str) -> Key {
    match as_known(key, known_keys()) {
        "description" => Key::FreeText,
        key if is_known(key) => Key::Yaml,
        _ => Key::None,
    }
}

fn doubt_about(key: &str) -> Option<Error> {
    let known = nearest(key, known_keys())?;
    if strsim::normalized_damerau_levenshtein(key, known) < TYPO_LIKENESS {
        return None;
    }
    let doubt = Error::invalid(format!("`{key}` is ignored"));
    Some(doubt.with_hint(format!("did you mean `{known}`?")))
}

/// Reads a list, or one text with commas. A comma between brackets belongs to its name.
fn names(key: &str, value: Value) -> Result<Vec<String>> {
    let joined = read::<Vec<String>>(key, Kind::List, value)?.join(",");
    let mut depth = 0;
    let is_separator = |character| {
        match character {
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => {}
        }
        character == ',' && depth <= 0
    };
    let names = joined.split(is_separator).map(str::trim);
    Ok(names
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect())
}

fn hooks(value: Value) -> Result<Option<Value>> {
    match &value {
        Value::Object(events) if events.is_empty() => Ok(None),
        Value::Object(_) => Ok(Some(value)),
        _ => Err(Error::invalid(
            "`hooks` must be a map of events, as in Claude Code's settings",
        )),
    }
}

fn mcp_servers(value: Value) -> Result<BTreeMap<String, Value>> {
    let items = match value {
        Value::Array(items) => items,
        single => vec![single],
    };
    let is_defined = |server: &Value| server["command"].is_string() || server["url"].is_string();
    let mut servers = BTreeMap::new();
    for item in items {
        match item {
            Value::String(names) => {
                for name in names.split(',') {
                    servers.insert(name.trim().to_owned(), Value::Null);
                }
            }
            Value::Object(defined) if defined.values().all(is_defined) => servers.extend(defined),
            _ => {
                return Err(Error::invalid(
                    "each of `mcpServers` is a name, or a name with a `command` or a `url`",
                ));
            }
        }
    }
    Ok(servers)
}
