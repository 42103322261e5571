//! Secret values: where each comes from, and a short-lived memory of what it was.

use std::collections::HashMap;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::settings::Settings;
use crate::workspace::expand_home;

/// Stands for a written-out secret in the saved copy of the settings.
pub(crate) const UNSAVED: &str = "(not saved)";
const COMMAND_LIMIT: Duration = Duration::from_secs(20);
/// How long a command's answer is used before it is asked again, after success and after failure.
const FRESH_FOR: [Duration; 2] = [Duration::from_secs(300), Duration::from_secs(10)];

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a secret is text, { env = \"NAME\" }, { file = \"PATH\" } or { command = \"...\" }"
)]
pub enum SecretSource {
    Text(String),
    Env { env: String },
    File { file: String },
    Command { command: String },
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
}

impl Secrets {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), answers: Mutex::default() }
    }

    /// The error says why not, and never holds any of the value.
    pub fn value(&self, source: &SecretSource) -> Result<String, String> {
        let value = match source {
            SecretSource::Text(text) if text == UNSAVED => {
                Err("it is written in relevo.toml, which is broken".to_owned())
            }
            SecretSource::Text(text) => Ok(text.clone()),
            SecretSource::Env { env } => std::env::var(env).map_err(|_| format!("the variable {env} is not set")),
            SecretSource::File { file } => {
                std::fs::read_to_string(self.root.join(expand_home(file))).map_err(|error| format!("{file}: {error}"))
            }
            SecretSource::Command { command } => self.answer(command),
        }?;
        let value = value.trim_start_matches('\u{feff}').trim();
        if value.is_empty() || value.contains('\0') {
            Err("it is empty, or not text".to_owned())
        } else {
            Ok(value.to_owned())
        }
    }

    /// Every value that can be found, with its name in the settings.
    pub fn known(&self, settings: &Settings) -> Vec<(String, String)> {
        let configured = settings.all_secrets().filter_map(|(name, source)| Some((name, self.value(source).ok()?)));
        // A worker that calls Relevo while no server is up has its secrets under their own names only.
        let given = settings.secrets.keys().filter_map(|name| Some((name.clone(), std::env::var(name).ok()?)));
        let passed = settings.passed_variables().into_iter().filter(|(name, value)| looks_secret(name, value));
        configured.chain(given).chain(passed).collect()
    }

    fn answer(&self, command: &str) -> Result<String, String> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        match answers.get(command) {
            Some((asked, answer)) if asked.elapsed() < FRESH_FOR[usize::from(answer.is_err())] => answer.clone(),
            _ => {
                let answer = run_briefly(
                    Command::new("/bin/sh").args(["-c", command]).current_dir(&self.root).stdin(Stdio::null()),
                    COMMAND_LIMIT,
                );
                let answer = answer.map_err(|cause| format!("its command {cause}"));
                answers.insert(command.to_owned(), (Instant::now(), answer.clone()));
                answer
            }
        }
    }
}

/// Keys often reach cards through `pass_env`, where nobody has said that they are secret.
fn looks_secret(name: &str, value: &str) -> bool {
    let is_secret_word =
        |word: &str| ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD"].iter().any(|ending| word.ends_with(ending));
    value.len() >= 8 && !value.starts_with('/') && name.to_uppercase().split('_').any(is_secret_word)
}

/// Runs a helper of the engine's own, and returns what it printed. Past the limit, its whole group is killed.
pub fn run_briefly(command: &mut Command, limit: Duration) -> Result<String, String> {
    let spawned = command.stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0).spawn();
    let mut child = spawned.map_err(|error| format!("cannot be started: {error}"))?;
    let (group, (sender, result)) = (rustix::process::Pid::from_child(&child), mpsc::channel());
    std::thread::spawn(move || {
        let mut printed = Vec::new();
        let _ = child.stdout.take().map(|stdout| stdout.take(1 << 20).read_to_end(&mut printed));
        let _ = sender.send((child.wait(), printed));
    });
    match result.recv_timeout(limit) {
        Ok((Ok(status), printed)) if status.success() => Ok(String::from_utf8_lossy(&printed).into_owned()),
        Ok((Ok(status), _)) => Err(format!("ended with {status}")),
        Ok((Err(error), _)) => Err(format!("was lost: {error}")),
        Err(_) => {
            // The thread has not reaped the leader, so the id is still this group's.
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
            Err(format!("did not end within {} seconds", limit.as_secs()))
        }
    }
}
