//! The settings that are in force.
//!
//! The file's stamp is compared on each use, so an edit takes effect at once. A broken file leaves
//! the last good settings in force. Those are also saved as a copy, so that a server that restarts
//! on a broken file still knows its hooks, its store and whom to tell.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use relevo_core::internal::replace_file;
use relevo_core::{Error, Result};

use super::copies::without_secrets;
use super::file::Settings;
use super::secret_source::stand_in_for;
use crate::layout::SETTINGS_FILE;
use crate::stamp::Stamp;
use crate::text::read_definition;

const COPY_FILE: &str = "last-good.toml";

/// Follows one workspace's `relevo.toml`.
pub struct LiveSettings {
    file: PathBuf,
    copy: PathBuf,
    loaded: Mutex<Loaded>,
}

struct Loaded {
    /// The file's, when it was last read.
    stamp: Option<Stamp>,
    /// The last settings that were valid.
    good: Arc<Settings>,
    /// Their text, until the copy has been saved.
    unsaved_text: Option<String>,
    /// What was wrong with the file when it was last read.
    problem: Option<Error>,
}

impl LiveSettings {
    /// Fails only if the file is broken and there never was a good one.
    pub fn load(root: &Path, own_folder: &Path) -> Result<Self> {
        let file = root.join(SETTINGS_FILE);
        let copy = own_folder.join(COPY_FILE);
        let stamp = Stamp::of(&file);
        let loaded = match Loaded::read(&file, &copy, stamp) {
            Ok(loaded) => loaded,
            Err(problem) => {
                let Some(saved) = read_copy(&copy) else {
                    return Err(problem);
                };
                Loaded {
                    stamp,
                    good: Arc::new(saved),
                    unsaved_text: None,
                    problem: Some(problem),
                }
            }
        };
        Ok(Self {
            file,
            copy,
            loaded: Mutex::new(loaded),
        })
    }

    /// The defaults, which no file changes.
    pub(crate) fn defaults() -> Self {
        Self {
            file: PathBuf::new(),
            copy: PathBuf::new(),
            loaded: Mutex::new(Loaded {
                stamp: None,
                good: Arc::default(),
                unsaved_text: None,
                problem: None,
            }),
        }
    }

    /// The settings as the file has them now, or the last good ones.
    pub fn current(&self) -> Arc<Settings> {
        self.refreshed().good.clone()
    }

    /// What is wrong with the file, while older settings are in force.
    pub fn problem(&self) -> Option<Error> {
        self.refreshed().problem.clone()
    }

    /// The settings in the saved copy.
    pub fn last_saved(&self) -> Option<Settings> {
        read_copy(&self.copy)
    }

    /// Saves a copy of the last good settings, without the secrets that are written out in them.
    pub fn save_if_good(&self) -> Result<()> {
        let Some(text) = self.lock().unsaved_text.clone() else {
            return Ok(());
        };
        let copy = without_secrets(&text, &stand_in_for);
        let is_saved = fs::read_to_string(&self.copy).is_ok_and(|saved| saved == copy);
        if !is_saved {
            replace_file(&self.copy, copy.as_bytes())
                .map_err(|error| Error::io("write", &self.copy, error))?;
        }
        // The file may have been edited again meanwhile, and then that text is still to be saved.
        self.lock().unsaved_text.take_if(|latest| *latest == text);
        Ok(())
    }

    fn refreshed(&self) -> MutexGuard<'_, Loaded> {
        let mut loaded = self.lock();
        let stamp = Stamp::of(&self.file);
        if stamp == loaded.stamp {
            return loaded;
        }
        // With the copy gone too, the whole workspace is. The channels must stay, to be told so.
        if stamp.is_none() && !self.copy.exists() {
            return loaded;
        }
        match Loaded::read(&self.file, &self.copy, stamp) {
            Ok(fresh) => *loaded = fresh,
            Err(problem) => {
                loaded.stamp = stamp;
                loaded.problem = Some(problem);
            }
        }
        loaded
    }

    fn lock(&self) -> MutexGuard<'_, Loaded> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Loaded {
    fn read(file: &Path, copy: &Path, stamp: Option<Stamp>) -> Result<Self> {
        let mut text = String::new();
        // While an agent runs, a socket stands in for a missing file, so that it cannot make one.
        if file
            .symlink_metadata()
            .is_ok_and(|found| !found.file_type().is_socket())
        {
            text = read_definition(file, SETTINGS_FILE)?;
        }
        // A sync or a save that went wrong must not quietly switch off the hooks and the channels.
        if text.trim().is_empty() && copy.metadata().is_ok_and(|copy| copy.len() > 0) {
            let hint = "put it back, or start from .relevo/last-good.toml, which lacks only its \
                        secrets; to go back to the defaults, leave only a comment in it";
            let error = Error::invalid("the file is gone or empty");
            return Err(error.at(SETTINGS_FILE).with_hint(hint));
        }
        Ok(Self {
            stamp,
            good: Arc::new(Settings::parse(&text)?),
            unsaved_text: Some(text),
            problem: None,
        })
    }
}

/// A copy that cannot be used counts as none. It is written again once the file is good.
fn read_copy(copy: &Path) -> Option<Settings> {
    let text = fs::read_to_string(copy).ok()?;
    Settings::parse(&text).ok()
}
