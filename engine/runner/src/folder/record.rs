//! A step's record, which says how far the step got.
//!
//! Its keeper appends a line for each [`Entry`]. A line has a checksum in place of a sync, so a
//! torn one is passed over. The keeper also holds the file's lock, which proves that it is alive.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use relevo_core::internal::{Step, StepEnd};
use serde::{Deserialize, Serialize};

use super::layout::AttemptFolder;
use crate::processes::Group;

const CHECKSUM_DIGITS: usize = 16;

/// How often a keeper touches its record. If it is killed, the record's time says about when.
pub const HEARTBEAT_MS: u64 = 500;

/// Every step but the work. These may run more than once.
pub(super) const STEPS_AROUND_WORK: [Step; 5] = [
    Step::Setup,
    Step::When,
    Step::BeforeAttempt,
    Step::Check,
    Step::BeforeClose,
];

/// One line of a record.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// Written before the process exists, so that a keeper killed at any moment leaves a trace.
    Starting,
    /// The process runs, as the leader of this group.
    Started(Group),
    /// The process and all that it started are gone.
    Ended(StepEnd),
}

/// An open record.
pub struct StepRecord(File);

impl StepRecord {
    /// Opens it for a keeper. This waits for as long as another keeper has it.
    pub fn lock(path: &Path) -> io::Result<Self> {
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)?;
        file.lock()?;
        Ok(Self(file))
    }

    /// The last whole entry, or `None` if the step has never begun. Call it once, before `append`.
    pub fn last(&mut self) -> io::Result<Option<Entry>> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes)?;
        if bytes.is_empty() {
            return Ok(None);
        }
        let text = String::from_utf8_lossy(&bytes);
        let last = text.lines().rev().find_map(parse_line);
        // Something was written, so the step may have begun.
        Ok(Some(last.unwrap_or(Entry::Starting)))
    }

    /// Adds an entry, with one write.
    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let json = serde_json::to_string(entry)?;
        // The line end comes first, to cut off whatever a full disk left of the line before.
        let line = format!("\n{} {json}", checksum(&json));
        self.0.write_all(line.as_bytes())
    }

    /// Notes that the step is still running.
    pub fn touch(&self) -> io::Result<()> {
        self.0.set_modified(SystemTime::now())
    }
}

/// `None` if the line is torn, or holds an entry that this version does not know.
fn parse_line(line: &str) -> Option<Entry> {
    let (sum, json) = line.split_once(' ')?;
    if sum != checksum(json) {
        return None;
    }
    serde_json::from_str(json).ok()
}

fn checksum(json: &str) -> String {
    blake3::hash(json.as_bytes()).to_hex()[..CHECKSUM_DIGITS].to_owned()
}

/// What the records show without waiting for a keeper. A step that has no record has not begun.
impl AttemptFolder {
    /// Whether a keeper holds one of these very files, which proves that they are no copies.
    pub(super) fn has_keeper(&self) -> bool {
        let mut steps = STEPS_AROUND_WORK.into_iter().chain([Step::Work]);
        steps.any(|step| self.is_locked(step))
    }

    fn is_locked(&self, step: Step) -> bool {
        let Ok(file) = File::open(self.record_file(step)) else {
            return false;
        };
        matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
    }

    /// Whether the step may have begun, and is not known to have ended.
    pub(super) fn is_unfinished(&self, step: Step) -> bool {
        let Ok(file) = File::open(self.record_file(step)) else {
            return false;
        };
        !matches!(StepRecord(file).last(), Ok(None | Some(Entry::Ended(_))))
    }
}
