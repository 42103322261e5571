//! A skill: a folder with a SKILL.md.

use std::path::{Path, PathBuf};

use relevo_core::Result;
use relevo_core::internal::composed;
use serde_json::Value;

use crate::agents::{lenient, read};
use crate::document::Document;
use crate::fields::Kind;
use crate::library::{Definition, Found, TOOLBOXES, folders, walk};
use crate::names::as_known;

pub const SKILL_FILE: &str = "SKILL.md";

#[derive(Debug, Default)]
pub struct Skill {
    pub name: String,
    pub file: String,
    /// With its `when_to_use`, on one line.
    pub description: String,
    pub instructions: String,
    /// `disable-model-invocation`: only a person's card or flow may name it.
    pub for_people_only: bool,
    /// `user-invocable: false`.
    pub for_agents_only: bool,
    /// From `Agent(a, b)` among its `allowed-tools`.
    pub spawns: Option<Vec<String>>,
    pub has_hooks: bool,
}

impl Definition for Skill {
    const WHAT: &str = "skill";
    const USUAL_FILE: &str = "skills/NAME/SKILL.md";

    fn files(root: &Path, toolboxes: &[String]) -> Vec<Found> {
        let mut found = Vec::new();
        for (folder, prefix) in folders("skills", toolboxes) {
            let mut walk = walk(&root.join(folder));
            while let Some(entry) = walk.next() {
                let Some(path) = entry
                    .ok()
                    .filter(|entry| entry.file_type().is_dir())
                    .and_then(|entry| file_in(entry.path()))
                else {
                    continue;
                };
                found.push(Found {
                    path,
                    prefix: prefix.clone(),
                });
                walk.skip_current_dir();
            }
        }
        found
    }

    fn parse(file: &str, text: &str, prefix: &str) -> Result<Option<Self>> {
        let folder = Path::new(file)
            .parent()
            .and_then(Path::file_name)
            .unwrap_or_default()
            .to_string_lossy();
        let mut skill = Self {
            name: composed(&folder),
            file: file.to_owned(),
            instructions: text.trim().to_owned(),
            ..Self::default()
        };
        // A licence in a comment may stand before the front matter.
        let comment = text
            .trim_start()
            .strip_prefix("<!--")
            .and_then(|rest| rest.split_once("-->"));
        let text = comment.map_or_else(
            || text.to_owned(),
            |(comment, rest)| "\n".repeat(comment.matches('\n').count()) + rest,
        );
        if let Some(document) = Document::split(file, &text)? {
            skill.instructions = document.body.to_owned();
            let fields = document
                .fields()
                .or_else(|_| lenient::fields(&document, classify))?;
            for (key, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
                skill
                    .take(meant(&key), value)
                    .map_err(|error| error.at(document.place(&[&key], None)))?;
            }
        }
        Ok(Some(Self {
            name: format!("{prefix}{}", skill.name),
            ..skill
        }))
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn name_by_file(file: &str) -> String {
        composed(file.rsplit('/').nth(1).unwrap_or_default())
    }
}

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

/// A slip in a key that restricts a skill must not leave it open.
fn meant(key: &str) -> &str {
    let restricting = ["disable-model-invocation", "user-invocable"]
        .into_iter()
        .find(|known| strsim::damerau_levenshtein(key, known) <= 3);
    restricting.unwrap_or_else(|| as_known(key, KEYS))
}

fn classify(key: &str) -> lenient::Key {
    match meant(key) {
        "description" | "when-to-use" => lenient::Key::FreeText,
        key if KEYS.contains(&key) => lenient::Key::Yaml,
        _ if key
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte)) =>
        {
            lenient::Key::FreeText
        }
        _ => lenient::Key::None,
    }
}

/// The SKILL.md in this folder, in any letter case.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    let listed = || {
        folder
            .read_dir()
            .ok()?
            .flatten()
            .find(|entry| entry.file_name().eq_ignore_ascii_case(SKILL_FILE))
            .map(|entry| entry.path())
    };
    Some(folder.join(SKILL_FILE))
        .filter(|path| path.is_file())
        .or_else(listed)
}

impl Skill {
    fn take(&mut self, key: &str, value: Value) -> Result<()> {
        match key {
            "name" if value != "" => {
                self.name = composed(read::<String>(key, Kind::Text, value)?.trim())
            }
            "description" | "when-to-use" => {
                let text = value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned);
                let parts = if key == "description" {
                    [&text, &self.description]
                } else {
                    [&self.description, &text]
                };
                self.description = parts
                    .iter()
                    .flat_map(|part| part.split_whitespace())
                    .collect::<Vec<_>>()
                    .join(" ");
            }
            "disable-model-invocation" => self.for_people_only = read(key, Kind::Switch, value)?,
            "user-invocable" => self.for_agents_only = !read::<bool>(key, Kind::Switch, value)?,
            "hooks" => self.has_hooks = true,
            "allowed-tools" | "tools" => {
                let tools = read::<Vec<String>>(key, Kind::List, value)?.join(",");
                let lists = ["Agent(", "Task("]
                    .iter()
                    .flat_map(|opening| tools.split(opening).skip(1))
                    .filter_map(|rest| rest.split(')').next());
                for list in lists {
                    self.spawns.get_or_insert_default().extend(
                        list.split(',')
                            .map(|name| composed(name.trim()))
                            .filter(|name| !name.is_empty()),
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Its folder, from the workspace.
    pub fn folder(&self) -> &str {
        self.file.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// What an agent is given of it.
    pub fn in_full(&self, root: &Path) -> String {
        let folder = root.join(self.folder());
        let toolbox = self
            .name
            .split_once(':')
            .map_or(root.to_owned(), |(name, _)| root.join(TOOLBOXES).join(name));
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
}
