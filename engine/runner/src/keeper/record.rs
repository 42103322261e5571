//! A step's record: lines with checksums instead of syncs, in a file whose lock proves that its keeper lives.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;

use relevo_core::internal::{Step, StepEnd};
use serde::{Deserialize, Serialize};

use super::processes::Group;
use crate::AttemptFolder;

const CHECKSUM_DIGITS: usize = 16;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// Written before the process exists, so that a keeper killed at any moment leaves a trace.
    Starting,
    Started(Group),
    Ended(StepEnd),
}

impl AttemptFolder {
    /// Whether a keeper holds the step's record now.
    pub(crate) fn is_kept(&self, step: Step) -> bool {
        File::open(self.record_of(step))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Whether the step's record shows a beginning and no end. It does not wait for a keeper.
    pub(crate) fn has_unfinished(&self, step: Step) -> bool {
        File::open(self.record_of(step))
            .is_ok_and(|file| !matches!(StepRecord(file).last(), Ok(None | Some(Entry::Ended(_)))))
    }
}

pub struct StepRecord(File);

impl StepRecord {
    /// Waits for as long as another keeper has it.
    pub fn lock(path: &Path) -> io::Result<Self> {
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)?;
        file.lock()?;
        Ok(Self(file))
    }

    pub fn last(&mut self) -> io::Result<Option<Entry>> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes)?;
        let last = String::from_utf8_lossy(&bytes)
            .lines()
            .rev()
            .find_map(|line| {
                let (sum, json) = line.split_once(' ')?;
                (sum == checksum(json)).then(|| serde_json::from_str(json).ok())?
            });
        // Something was written, so the step may have begun.
        Ok(last.or((!bytes.is_empty()).then_some(Entry::Starting)))
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let json = serde_json::to_string(entry)?;
        // The line end comes first, to cut off whatever a full disk left of the line before.
        self.0
            .write_all(format!("\n{} {json}", checksum(&json)).as_bytes())
    }
}

fn checksum(json: &str) -> String {
    blake3::hash(json.as_bytes()).to_hex()[..CHECKSUM_DIGITS].to_owned()
}
