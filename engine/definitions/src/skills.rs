//! A skill: a folder with a SKILL.md.
//!
//! Skills are often written for other tools, so the file is read leniently. It needs no front
//! matter, and keys that mean nothing here are ignored.

use std::path::{Path, PathBuf};

use relevo_core::Result;
use relevo_core::internal::composed;
use serde_json::Value;

use crate::document::Document;
use crate::fields::Kind;
use crate::lenient::{self, Key};
use crate::library::{Definition, Found, TOOLBOXES, folders, list};
use crate::names::as_known;
use crate::typed::read;

/// The file that makes a folder a skill.
pub const SKILL_FILE: &str = "SKILL.md";

const KEYS: [&str; 8] = [
    "name",
    "description",
    "when-to-use",
    "allowed-tools",
    "tools",
    "disable-model-invocation",
    "user-invocable",
    "hooks",
];
const RESTRICTING_KEYS: [&str; 2] = ["disable-model-invocation", "user-invocable"];
const MOST_TYPOS: usize = 3;

/// Instructions that an agent can load when it needs them.
#[derive(Debug, Default)]
pub struct Skill {
    /// With its toolbox's prefix.
    pub name: String,
    /// Its SKILL.md, from the workspace.
    pub file: String,
    /// With its `when_to_use`, on one line.
    pub description: String,
    /// What follows the front matter.
    pub instructions: String,
    /// `disable-model-invocation`: only a person's card or flow may name it.
    pub for_people_only: bool,
    /// `user-invocable: false`.
    pub for_agents_only: bool,
    /// From `Agent(a, b)` among its `allowed-tools`.
    pub spawns: Option<Vec<String>>,
    /// Whether its front matter has `hooks`.
    pub has_hooks: bool,
}

impl Definition for Skill {
    const WHAT: &str = "skill";
    const USUAL_FILE: &str = "skills/NAME/SKILL.md";

    fn files(root: &Path, toolboxes: &[String]) -> Vec<Found> {
        let mut found = Vec::new();
        for folder in folders(root, "skills", toolboxes) {
            let listing = list(&folder.path);
            let mut last_skill: Option<&Path> = None;
            for inner in &listing.folders {
                // Whatever is further down in a skill's folder belongs to that skill.
                if last_skill.is_none_or(|skill| !inner.starts_with(skill))
                    && let Some(path) = file_in(inner)
                {
                    let prefix = folder.prefix.clone();
                    found.push(Found { path, prefix });
                    last_skill = Some(inner);
                }
            }
            // A skill that cannot be had shows as broken.
            for gap in listing.gaps {
                let is_in_a_skill = |skill: &Found| {
                    skill
                        .path
                        .parent()
                        .is_some_and(|own| gap.path.starts_with(own))
                };
                if !found.iter().any(is_in_a_skill) {
                    let folder_of_skill = if gap.path.is_dir() {
                        &gap.path
                    } else {
                        gap.path.parent().unwrap_or(&gap.path)
                    };
                    found.push(Found {
                        path: folder_of_skill.join("SKILL.md"),
                        prefix: folder.prefix.clone(),
                    });
                }
            }
        }
        found
    }

    fn parse(file: &str, text: &str, prefix: &str) -> Result<Option<Self>> {
        let mut skill = Self {
            name: Self::name_by_file(file),
            file: file.to_owned(),
            instructions: text.trim().to_owned(),
            ..Self::default()
        };
        let text = without_leading_comment(text);
        if let Some(document) = Document::split(file, &text)? {
            skill.instructions = document.body.to_owned();
            for (key, value) in lenient::fields(&document, classify)? {
                skill
                    .set(intended_key(&key), value)
                    .map_err(|error| error.at(document.place(&[&key], None)))?;
            }
        }
        skill.name.insert_str(0, prefix);
        Ok(Some(skill))
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn name_by_file(file: &str) -> String {
        let folder = Path::new(file).parent().and_then(Path::file_name);
        composed(&folder.unwrap_or_default().to_string_lossy())
    }
}

impl Skill {
    /// Its folder, from the workspace.
    pub fn folder(&self) -> &str {
        self.file.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// The text that an agent is given when the skill is loaded.
    pub fn in_full(&self, root: &Path) -> String {
        let folder = root.join(self.folder());
        let toolbox = match self.name.split_once(':') {
            Some((toolbox, _skill)) => root.join(TOOLBOXES).join(toolbox),
            None => root.to_owned(),
        };
        let text = self
            .instructions
            .replace("${CLAUDE_SKILL_DIR}", &folder.to_string_lossy())
            .replace("${CLAUDE_PLUGIN_ROOT}", &toolbox.to_string_lossy());
        format!(
            "## Skill: {}\n\nIts other files are in {}\n\n{text}",
            self.name,
            folder.display()
        )
    }

    fn set(&mut self, key: &str, value: Value) -> Result<()> {
        match key {
            "name" if value != "" => {
                let name: String = read(key, Kind::Text, value)?;
                self.name = composed(name.trim());
            }
            // The description comes first, whichever of the two is written first.
            "description" => self.description = one_line(&as_text(value), &self.description),
            "when-to-use" => self.description = one_line(&self.description, &as_text(value)),
            "disable-model-invocation" => self.for_people_only = read(key, Kind::Switch, value)?,
            "user-invocable" => self.for_agents_only = !read::<bool>(key, Kind::Switch, value)?,
            "hooks" => self.has_hooks = true,
            "allowed-tools" | "tools" => {
                let tools: Vec<String> = read(key, Kind::List, value)?;
                self.add_spawns(&tools.join(","));
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes the names in each `Agent(a, b)`, which Claude Code also calls `Task(a, b)`.
    fn add_spawns(&mut self, tools: &str) {
        for opening in ["Agent(", "Task("] {
            for after_opening in tools.split(opening).skip(1) {
                let list = after_opening.split(')').next().unwrap_or_default();
                let names = list.split(',').map(|name| composed(name.trim()));
                let spawns = self.spawns.get_or_insert_default();
                spawns.extend(names.filter(|name| !name.is_empty()));
            }
        }
    }
}

/// The SKILL.md in this folder, in any letter case.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    let usual = folder.join(SKILL_FILE);
    if usual.is_file() {
        return Some(usual);
    }
    // A folder that cannot be listed holds no skill that could be used.
    let mut entries = folder.read_dir().ok()?.flatten();
    let found = entries.find(|entry| entry.file_name().eq_ignore_ascii_case(SKILL_FILE))?;
    Some(found.path())
}

/// A licence in a comment may stand before the front matter. Its lines are left empty, so that
/// errors still have the right line numbers.
fn without_leading_comment(text: &str) -> String {
    let opened = text.trim_start().strip_prefix("<!--");
    match opened.and_then(|rest| rest.split_once("-->")) {
        Some((comment, rest)) => "\n".repeat(comment.matches('\n').count()) + rest,
        None => text.to_owned(),
    }
}

/// Unknown keys are ignored, so a typo in a key that restricts a skill would leave the skill open.
/// Those keys are therefore recognised even when they are misspelled.
fn intended_key(key: &str) -> &str {
    RESTRICTING_KEYS
        .into_iter()
        .find(|known| strsim::damerau_levenshtein(key, known) <= MOST_TYPOS)
        .unwrap_or_else(|| as_known(key, KEYS))
}

fn classify(key: &str) -> Key {
    let is_key_byte = |byte: u8| byte.is_ascii_lowercase() || b"-_".contains(&byte);
    match intended_key(key) {
        "description" | "when-to-use" => Key::FreeText,
        known if KEYS.contains(&known) => Key::Yaml,
        // It looks like a key of some other tool.
        _ if key.bytes().all(is_key_byte) => Key::FreeText,
        _ => Key::None,
    }
}

fn as_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn one_line(first: &str, second: &str) -> String {
    let words = first.split_whitespace().chain(second.split_whitespace());
    words.collect::<Vec<_>>().join(" ")
}
