//! Secret values: where each comes from, and a short-lived memory of what it was.
//!
//! Text, variables and plain files are read on the spot. A command or a named pipe can be slow or hang, so it is
//! fetched on a thread of its own, and each caller says with a [`Patience`] how long it can wait for that.

mod fetcher;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::fetcher::Patience;
use self::fetcher::{Answer, Fetcher, Origin, Reuse};
use crate::settings::{SETTINGS_FILE, Settings, own_variables};
use crate::workspace::expand_home;

const UNSAVED: &str = "not saved: ";
const MOST_REMEMBERED: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a secret is text, { env = \"NAME\" }, { file = \"PATH\" } or { command = \"...\" }"
)]
pub enum SecretSource {
    Text(String),
    Env {
        #[serde(alias = "Env", alias = "ENV")]
        env: String,
    },
    File {
        #[serde(alias = "File", alias = "FILE")]
        file: String,
    },
    Command {
        #[serde(alias = "Command", alias = "COMMAND")]
        command: String,
    },
}

impl std::fmt::Debug for SecretSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("SecretSource")
    }
}

/// The secrets of one workspace. A clone shares what has been read.
#[derive(Clone)]
pub struct Secrets {
    root: PathBuf,
    fetcher: Fetcher,
    seen: Arc<Mutex<Vec<String>>>,
}

/// The values to mask.
pub struct Known {
    /// Every value that this process has seen: an attempt may still hold one that has since been replaced.
    pub values: Vec<String>,
    /// False if more patience could bring more values.
    pub is_complete: bool,
}

impl Secrets {
    /// Files and commands start from `root`.
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            fetcher: Fetcher::default(),
            seen: Arc::default(),
        }
    }

    /// Waits for it. The error says why not, and never holds any of the value.
    pub fn value(&self, source: &SecretSource) -> Answer {
        self.read(source, Reuse::WhileFresh, Patience::Full)
            .unwrap_or_else(|| Err(fetcher::too_slow()))
    }

    /// Whether [`Self::value`] would answer at once. If not, the fetch is now under way.
    pub fn is_at_hand(&self, source: &SecretSource) -> bool {
        self.read(source, Reuse::WhileFresh, Patience::None)
            .is_some()
    }

    /// What it was last, however long ago.
    pub fn last_value(&self, source: &SecretSource, patience: Patience) -> Option<String> {
        self.read(source, Reuse::Always, patience)?.ok()
    }

    /// For a harness's `env`, where most written-out values are no secret and must not be masked.
    pub fn variable(&self, name: &str, source: &SecretSource) -> Answer {
        match source {
            SecretSource::Text(text) if text.starts_with(UNSAVED) => self.recover(text),
            SecretSource::Text(text) if !looks_secret(name, text) => Ok(text.clone()),
            _ => self.value(source),
        }
    }

    /// Starts to fetch those that have never been read, or that failed a while ago. An attempt calls this as it
    /// begins: its work may come by a value that we could not, as when a vault has been unlocked since.
    pub fn fetch_missing(&self, settings: &Settings) {
        for source in self.masked_sources(settings) {
            self.read(&source, Reuse::UnlessFailed, Patience::None);
        }
    }

    /// The values to mask in a request or a pass, which a slow secret may hold up only briefly.
    pub fn known(&self, settings: &Settings) -> Vec<String> {
        self.known_with(settings, Patience::Brief).values
    }

    /// The values to mask, as far as they can be had with this patience.
    pub fn known_with(&self, settings: &Settings, patience: Patience) -> Known {
        // All are started before any is waited for, so that their times do not add up.
        let mut awaited = self.masked_sources(settings);
        let mut values = Vec::new();
        for patience in [Patience::None, patience] {
            awaited.retain(|source| match self.read(source, Reuse::Always, patience) {
                Some(answer) => {
                    // One that cannot be read has no value to mask. `doctor` and the cards that need it report it.
                    values.extend(answer);
                    false
                }
                None => true,
            });
        }
        values.extend(
            self.seen
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .iter()
                .cloned(),
        );
        values.extend(in_environment(settings));
        Known {
            values,
            is_complete: awaited.is_empty(),
        }
    }

    fn masked_sources(&self, settings: &Settings) -> Vec<SecretSource> {
        let mut sources: Vec<_> = settings
            .all_secrets()
            .map(|(_, source)| source.clone())
            .collect();
        for (name, source) in settings.harnesses.values().flat_map(|harness| &harness.env) {
            let is_plain = matches!(source, SecretSource::Text(_))
                && !self
                    .variable(name, source)
                    .is_ok_and(|value| looks_secret(name, &value));
            if !is_plain {
                sources.push(source.clone());
            }
        }
        sources
    }

    /// `None` if it is still being fetched.
    fn read(&self, source: &SecretSource, reuse: Reuse, patience: Patience) -> Option<Answer> {
        let answer = match source {
            SecretSource::Text(text) if text.starts_with(UNSAVED) => self.recover(text),
            SecretSource::Text(text) => Ok(text.clone()),
            SecretSource::Env { env } => {
                std::env::var(env).map_err(|_| format!("the variable {env} is not set"))
            }
            SecretSource::File { file } => {
                let path = self.root.join(expand_home(file));
                let content = if path.metadata().is_ok_and(|found| !found.is_file()) {
                    self.fetcher.answer(Origin::Pipe(path), reuse, patience)?
                } else {
                    std::fs::read_to_string(path).map_err(|error| error.to_string())
                };
                content.map_err(|cause| format!("{file}: {cause}"))
            }
            SecretSource::Command { command } => {
                let origin = Origin::Command {
                    line: command.clone(),
                    dir: self.root.clone(),
                };
                self.fetcher.answer(origin, reuse, patience)?
            }
        };
        Some(answer.and_then(|text| self.remember(&text)))
    }

    fn remember(&self, text: &str) -> Answer {
        let value = text.trim_start_matches('\u{feff}').trim().to_owned();
        if value.is_empty() || value.contains('\0') {
            return Err("it is empty, or not text".to_owned());
        }
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if !seen.contains(&value) {
            seen.truncate(MOST_REMEMBERED);
            seen.insert(0, value.clone());
        }
        Ok(value)
    }

    /// A broken file most likely still holds the value between quotes, where its hash finds it.
    fn recover(&self, stand_in: &str) -> Answer {
        let text = std::fs::read_to_string(self.root.join(SETTINGS_FILE)).unwrap_or_default();
        let found = text
            .split(['"', '\''])
            .find(|quoted| unsaved(quoted) == stand_in);
        found
            .map(str::to_owned)
            .ok_or_else(|| "it was written in relevo.toml, which is broken".to_owned())
    }
}

/// What stands for a written-out secret in the saved copy of the settings.
pub(crate) fn unsaved(value: &str) -> String {
    format!("{UNSAVED}{}", blake3::hash(value.as_bytes()))
}

/// The secrets among this process's own variables: a worker has those that it was given under their names.
pub fn in_environment(settings: &Settings) -> impl Iterator<Item = String> {
    let of_clients = own_variables().filter(|(name, _)| {
        name.ends_with("_API_KEY")
            || ["ANTHROPIC_", "CLAUDE_"]
                .iter()
                .any(|prefix| name.starts_with(prefix))
    });
    let passed = settings
        .passed_variables()
        .into_iter()
        .chain(of_clients.cloned())
        .filter(|(name, value)| looks_secret(name, value));
    settings
        .secrets
        .keys()
        .filter_map(|name| std::env::var(name).ok())
        .chain(passed.map(|(_, value)| value))
}

/// Keys often reach cards through `pass_env`, where nobody has said that they are secret.
fn looks_secret(name: &str, value: &str) -> bool {
    let is_secret_word = |word: &str| {
        ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD"]
            .iter()
            .any(|ending| word.ends_with(ending))
    };
    value.len() >= 8
        && !value.starts_with('/')
        && name.to_uppercase().split('_').any(is_secret_word)
}
