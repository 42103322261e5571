//! Reads secrets from their sources, and remembers each value that it has seen.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::environment::{in_environment, looks_secret};
use super::fetcher::{Answer, Fetcher, Origin, Patience, Reuse, too_slow};
use crate::layout::{SETTINGS_FILE, expand_home};
use crate::settings::{SecretSource, Settings, is_stand_in, stand_in_for};
use crate::text::decode_verbatim;

const MOST_REMEMBERED: usize = 256;

/// The secrets of one workspace. A clone shares what has been read.
#[derive(Clone)]
pub struct Secrets {
    root: PathBuf,
    fetcher: Fetcher,
    /// The newest comes first.
    seen: Arc<Mutex<Vec<String>>>,
}

/// The values to mask.
pub struct Known {
    /// Old values are among them, because an attempt may still hold one that has been replaced.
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

    /// Waits for the value. The error says why there is none, and never holds any of it.
    pub fn value(&self, source: &SecretSource) -> Answer {
        let answer = self.read(source, Reuse::WhileFresh, Patience::Full);
        answer.unwrap_or_else(|| Err(too_slow()))
    }

    /// Whether [`Self::value`] would answer at once. If not, the fetch is now under way.
    pub fn is_at_hand(&self, source: &SecretSource) -> bool {
        self.read(source, Reuse::WhileFresh, Patience::None)
            .is_some()
    }

    /// The value that it last had, however long ago. [`Self::value`] can say why there is none.
    pub fn last_value(&self, source: &SecretSource, patience: Patience) -> Option<String> {
        self.read(source, Reuse::Always, patience)?.ok()
    }

    /// The value of a variable in a harness's `env`. Most that are written out there are no secret,
    /// and must not be masked.
    pub fn variable(&self, name: &str, source: &SecretSource) -> Answer {
        match source {
            SecretSource::Text(text) if is_stand_in(text) => self.recover(text),
            SecretSource::Text(text) if !looks_secret(name, text) => Ok(text.clone()),
            _ => self.value(source),
        }
    }

    /// Starts to fetch those that have never been read, or that failed a while ago.
    ///
    /// An attempt calls this as it begins. Its work may come by a value that we could not get
    /// before, as when a vault has been unlocked since, and that value must be masked.
    pub fn fetch_missing(&self, settings: &Settings) {
        for source in self.masked_sources(settings) {
            self.read(source, Reuse::UnlessFailed, Patience::None);
        }
    }

    /// The values to mask in a request or a pass, which a slow secret may hold up only briefly.
    pub fn known(&self, settings: &Settings) -> Vec<String> {
        self.known_with(settings, Patience::Brief).values
    }

    /// The values to mask, as far as they can be had with this patience.
    pub fn known_with(&self, settings: &Settings, patience: Patience) -> Known {
        let mut values = Vec::new();
        let mut awaited = self.masked_sources(settings);
        // Every fetch is started before any is waited for, so that their times do not add up.
        for patience in [Patience::None, patience] {
            for source in std::mem::take(&mut awaited) {
                match self.read(source, Reuse::Always, patience) {
                    Some(Ok(value)) => values.push(value),
                    // There is nothing to mask. `doctor` and the cards that need it report this.
                    Some(Err(_)) => {}
                    None => awaited.push(source),
                }
            }
        }
        values.extend(self.seen().iter().cloned());
        values.extend(in_environment(settings));
        Known {
            values,
            is_complete: awaited.is_empty(),
        }
    }

    fn masked_sources<'a>(&self, settings: &'a Settings) -> Vec<&'a SecretSource> {
        let mut sources: Vec<_> = settings.all_secrets().map(|(_, source)| source).collect();
        for harness in settings.harnesses.values() {
            for (name, source) in &harness.env {
                if self.is_secret_variable(name, source) {
                    sources.push(source);
                }
            }
        }
        sources
    }

    fn is_secret_variable(&self, name: &str, source: &SecretSource) -> bool {
        if !matches!(source, SecretSource::Text(_)) {
            return true;
        }
        self.variable(name, source)
            .is_ok_and(|value| looks_secret(name, &value))
    }

    /// Returns `None` if it is still being fetched.
    fn read(&self, source: &SecretSource, reuse: Reuse, patience: Patience) -> Option<Answer> {
        let answer = match source {
            SecretSource::Text(text) if is_stand_in(text) => self.recover(text),
            SecretSource::Text(text) => Ok(text.clone()),
            SecretSource::Env { env } => {
                std::env::var(env).map_err(|_| format!("the variable {env} is not set"))
            }
            SecretSource::File { file } => {
                let path = self.root.join(expand_home(file));
                let may_block = path.metadata().is_ok_and(|found| !found.is_file());
                let content = if may_block {
                    self.fetcher.answer(Origin::Pipe(path), reuse, patience)?
                } else {
                    fs::read_to_string(path).map_err(|error| error.to_string())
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

    /// Returns the value in the text, without what an editor or a command puts around it.
    fn remember(&self, text: &str) -> Answer {
        let value = decode_verbatim(text.as_bytes()).trim().to_owned();
        if value.is_empty() || value.contains('\0') {
            return Err("it is empty, or not text".to_owned());
        }
        let mut seen = self.seen();
        if !seen.contains(&value) {
            seen.truncate(MOST_REMEMBERED);
            seen.insert(0, value.clone());
        }
        Ok(value)
    }

    /// Finds the value behind a stand-in, while the saved copy of the settings is in force. The
    /// broken file most likely still holds it between quotes.
    fn recover(&self, stand_in: &str) -> Answer {
        // A file that cannot be read holds nothing, and gives the error below.
        let text = fs::read_to_string(self.root.join(SETTINGS_FILE)).unwrap_or_default();
        let mut quoted = text.split(['"', '\'']);
        match quoted.find(|candidate| stand_in_for(candidate) == stand_in) {
            Some(value) => Ok(value.to_owned()),
            None => Err("it was written in relevo.toml, which is broken".to_owned()),
        }
    }

    fn seen(&self) -> MutexGuard<'_, Vec<String>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
