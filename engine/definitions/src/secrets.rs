//! Secret values: where each comes from, and a short-lived memory of what it was.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use relevo_core::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::helper::run_briefly;
use crate::settings::{SETTINGS_FILE, Settings, own_variables};
use crate::workspace::expand_home;

const UNSAVED: &str = "not saved: ";
const COMMAND_LIMIT: Duration = Duration::from_secs(20);
const QUICK_LIMIT: Duration = Duration::from_secs(2);
const ANSWER_LASTS: Duration = Duration::from_secs(300);
const FAILURE_LASTS: Duration = Duration::from_secs(10);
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

type Answer = Result<String, String>;

pub struct Secrets {
    root: PathBuf,
    answers: Mutex<HashMap<String, (Instant, Answer)>>,
    seen: Mutex<Vec<String>>,
}

impl Secrets {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            answers: Mutex::default(),
            seen: Mutex::default(),
        }
    }

    /// The error says why not, and never holds any of the value.
    pub fn value(&self, source: &SecretSource) -> Answer {
        self.read(source, true)
    }

    /// For redaction, which must not hold up a request: a command is asked only once, and briefly.
    pub fn last_value(&self, source: &SecretSource) -> Option<String> {
        self.read(source, false).ok()
    }

    /// For a harness's `env`, where most written-out values are no secret and must not be masked.
    pub fn variable(&self, name: &str, source: &SecretSource) -> Answer {
        match source {
            SecretSource::Text(text) if text.starts_with(UNSAVED) => self.recover(text),
            SecretSource::Text(text) if !looks_secret(name, text) => Ok(text.clone()),
            _ => self.value(source),
        }
    }

    /// Every value that this process has seen: an attempt may still hold one that has since been replaced.
    pub fn known(&self, settings: &Settings) -> Vec<String> {
        let configured = settings
            .all_secrets()
            .filter_map(|(_, source)| self.last_value(source));
        let of_harnesses = settings
            .harnesses
            .values()
            .flat_map(|harness| &harness.env)
            .filter_map(|(name, source)| {
                self.variable(name, source)
                    .ok()
                    .filter(|value| looks_secret(name, value))
            });
        let configured: Vec<_> = configured.chain(of_harnesses).collect();
        let earlier = self
            .seen
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        configured
            .into_iter()
            .chain(earlier)
            .chain(in_environment(settings))
            .collect()
    }

    fn read(&self, source: &SecretSource, fresh: bool) -> Answer {
        let value = match source {
            SecretSource::Text(text) if text.starts_with(UNSAVED) => self.recover(text),
            SecretSource::Text(text) => Ok(text.clone()),
            SecretSource::Env { env } => {
                std::env::var(env).map_err(|_| format!("the variable {env} is not set"))
            }
            SecretSource::File { file } => {
                std::fs::read_to_string(self.root.join(expand_home(file)))
                    .map_err(|error| format!("{file}: {error}"))
            }
            SecretSource::Command { command } => self.answer(command, fresh),
        }?;
        let value = value.trim_start_matches('\u{feff}').trim().to_owned();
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

    fn answer(&self, command: &str, fresh: bool) -> Answer {
        let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let last = answers().get(command).cloned();
        if let Some((_, answer)) = last.filter(|(until, _)| !fresh || Instant::now() < *until) {
            return answer;
        }
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", command])
            .current_dir(&self.root)
            .stdin(Stdio::null());
        let answer = run_briefly(&mut shell, if fresh { COMMAND_LIMIT } else { QUICK_LIMIT })
            .map_err(|cause| format!("its command {cause}"));
        let lasts = if answer.is_ok() {
            ANSWER_LASTS
        } else if fresh {
            FAILURE_LASTS
        } else {
            Duration::ZERO
        };
        answers().insert(command.to_owned(), (Instant::now() + lasts, answer.clone()));
        answer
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
