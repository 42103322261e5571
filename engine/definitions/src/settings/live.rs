//! The settings in force. An edit takes effect at the next use; a broken one leaves the last good settings in place.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use relevo_core::{Error, Result};

use super::Settings;
use crate::secrets::unsaved;
use crate::stamp::Stamp;
use crate::text::read_definition;

pub const SETTINGS_FILE: &str = "relevo.toml";

pub struct LiveSettings {
    file: PathBuf,
    /// So that a server that restarts on a broken file still knows its hooks, its store and whom to tell.
    copy: PathBuf,
    loaded: Mutex<Loaded>,
}

struct Loaded {
    stamp: Option<Stamp>,
    good: Arc<Settings>,
    text: Option<String>,
    problem: Option<Error>,
}

impl LiveSettings {
    /// Fails only if the file is broken and there never was a good one.
    pub fn load(root: &Path, own_folder: &Path) -> Result<Self> {
        let (file, copy) = (root.join(SETTINGS_FILE), own_folder.join("last-good.toml"));
        let stamp = Stamp::of(&file);
        let loaded = match read(&file, &copy) {
            Ok((good, text)) => Loaded {
                stamp,
                good: good.into(),
                text: Some(text),
                problem: None,
            },
            Err(problem) => Loaded {
                stamp,
                good: read_copy(&copy).ok_or_else(|| problem.clone())?.into(),
                text: None,
                problem: Some(problem),
            },
        };
        Ok(Self {
            file,
            copy,
            loaded: Mutex::new(loaded),
        })
    }

    pub fn current(&self) -> Arc<Settings> {
        self.refreshed().0
    }

    /// What is wrong with the file, while older settings are in force.
    pub fn problem(&self) -> Option<Error> {
        self.refreshed().1
    }

    pub fn last_saved(&self) -> Option<Settings> {
        read_copy(&self.copy)
    }

    /// Keeps a copy of the file if it is good, without the secrets that are written out in it.
    pub fn save_if_good(&self) -> Result<()> {
        let loaded = || self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(unsaved) = loaded().text.clone() else {
            return Ok(());
        };
        // It has parsed as settings already.
        let mut table: toml::Table = unsaved.parse().unwrap_or_default();
        remove_secrets(&mut table, false);
        let text = table.to_string();
        if !std::fs::read_to_string(&self.copy).is_ok_and(|saved| saved == text) {
            relevo_core::internal::replace_file(&self.copy, text.as_bytes())
                .map_err(|error| Error::io("write", &self.copy, error))?;
        }
        // The file may have been edited again meanwhile.
        loaded().text.take_if(|text| *text == unsaved);
        Ok(())
    }

    fn refreshed(&self) -> (Arc<Settings>, Option<Error>) {
        let (mut loaded, stamp) = (
            self.loaded.lock().unwrap_or_else(PoisonError::into_inner),
            Stamp::of(&self.file),
        );
        // With the copy gone too, the whole workspace is, and the channels must still be told of that.
        let is_all_gone = stamp.is_none() && !self.copy.exists();
        if !is_all_gone && std::mem::replace(&mut loaded.stamp, stamp) != stamp {
            match read(&self.file, &self.copy) {
                Ok((good, text)) => {
                    (loaded.good, loaded.text, loaded.problem) = (good.into(), Some(text), None)
                }
                Err(problem) => loaded.problem = Some(problem),
            }
        }
        (loaded.good.clone(), loaded.problem.clone())
    }
}

fn read(file: &Path, copy: &Path) -> Result<(Settings, String)> {
    let text = if file.symlink_metadata().is_ok() {
        read_definition(file, SETTINGS_FILE)?
    } else {
        String::new()
    };
    // A sync or a save that went wrong must not quietly switch off the hooks and the channels.
    if text.trim().is_empty() && copy.metadata().is_ok_and(|copy| copy.len() > 0) {
        let error = Error::invalid("the file is gone or empty").at(SETTINGS_FILE);
        return Err(
            error.with_hint("put it back, or start from .relevo/last-good.toml, which lacks only its secrets; to go back to the defaults, leave only a comment in it")
        );
    }
    Ok((Settings::parse(&text)?, text))
}

fn read_copy(copy: &Path) -> Option<Settings> {
    Settings::parse(&std::fs::read_to_string(copy).ok()?).ok()
}

fn remove_secrets(table: &mut toml::Table, all_secret: bool) {
    let is_harness = table.get("kind").and_then(toml::Value::as_str) == Some("openai");
    for (key, value) in table.iter_mut() {
        let key = key.to_lowercase();
        match value {
            toml::Value::String(text)
                if all_secret
                    || ["token", "api_key", "canary_url"].contains(&key.as_str())
                    || (key == "url" && !is_harness) =>
            {
                *text = unsaved(text)
            }
            toml::Value::Table(inner) if !all_secret => {
                remove_secrets(inner, key == "secrets" || key == "env")
            }
            _ => {}
        }
    }
}
