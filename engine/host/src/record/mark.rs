//! The file that says that an attempt's record is open, and where.

use std::path::{Path, PathBuf};
use std::{fs, io};

use relevo_core::Time;
use relevo_core::internal::{
    Attempt, create_folder_in, replace_file, replace_private_file_durably,
};
use relevo_record::Root;
use serde::{Deserialize, Serialize};

use super::scope::Extent;

const FOLDER: &str = "record/open";

/// An open record.
#[derive(Serialize, Deserialize)]
pub struct Mark {
    pub attempt: Attempt,
    /// A restored log can hand out an attempt's number again, but not at the same time.
    pub claimed: Time,
    pub extent: Extent,
    pub roots: Vec<Root>,
    /// Set once every root has been looked at. The work starts only then.
    pub is_ready: bool,
}

impl Mark {
    /// The mark of this attempt, if its record is open.
    pub fn of(store: &Path, attempt: Attempt) -> Option<Self> {
        Self::read(&file_of(store, attempt))
    }

    /// The marks of all open records.
    pub fn all_in(store: &Path) -> Vec<Self> {
        // There is no such folder before the first record.
        let entries = store
            .join(FOLDER)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        entries
            .filter_map(|entry| Self::read(&entry.path()))
            .collect()
    }

    /// Whether this attempt's record is open.
    pub fn exists(store: &Path, attempt: Attempt) -> bool {
        file_of(store, attempt).exists()
    }

    pub fn write(&self, store: &Path) -> io::Result<()> {
        create_folder_in(store, &store.join(FOLDER))?;
        let file = file_of(store, self.attempt);
        let json = serde_json::to_vec(self)?;
        if self.is_ready {
            replace_private_file_durably(&file, &json)
        } else {
            replace_file(&file, &json)
        }
    }

    /// The ledgers forget the attempt at their next looks.
    pub fn remove(&self, store: &Path) -> io::Result<()> {
        match fs::remove_file(file_of(store, self.attempt)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// Only one that was not ready can be torn, and no work was done under that.
    fn read(file: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(file).ok()?).ok()
    }
}

fn file_of(store: &Path, attempt: Attempt) -> PathBuf {
    store
        .join(FOLDER)
        .join(format!("{}.{}", attempt.card, attempt.number))
}
