//! A file that says until when an attempt's processes may run.
//!
//! The engine extends it whenever it renews its lease. The keeper reads it at every tick, so the
//! processes end in time even if their engine is frozen or dead.
//!
//! The file holds one deadline by two clocks, each in milliseconds as a little-endian `i64`. Only
//! the wall clock runs while the machine sleeps, and only the awake clock cannot be set back.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use relevo_core::internal::{Time, awake_ms};

/// Ending a process takes up to the keeper's grace and a tick.
const TIME_TO_END_MS: i64 = 4000;

/// The lease file at this path.
pub struct LeaseFile(pub PathBuf);

impl LeaseFile {
    /// Lets the processes run on, provided that they are gone by this time of the awake clock.
    pub fn extend(&self, gone_by: u64) -> io::Result<()> {
        let awake_deadline = gone_by as i64 - TIME_TO_END_MS;
        let time_left = awake_deadline - awake_ms() as i64;
        let wall_deadline = Time::now().millis() + time_left;
        let deadlines = [awake_deadline.to_le_bytes(), wall_deadline.to_le_bytes()];
        // Written in place, which works on a full disk too. A keeper would take a truncated file
        // for a lapsed lease.
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&self.0)?;
        file.write_all_at(deadlines.as_flattened(), 0)
    }

    /// Whether the processes must be ended now. A lease that cannot be read has lapsed.
    pub fn has_lapsed(&self) -> bool {
        let Ok(bytes) = fs::read(&self.0) else {
            return true;
        };
        let [awake_deadline, wall_deadline] = bytes.as_chunks().0 else {
            return true;
        };
        awake_ms() as i64 >= i64::from_le_bytes(*awake_deadline)
            || Time::now().millis() >= i64::from_le_bytes(*wall_deadline)
    }
}
