//! A file that says until when processes may run. Their keeper ends them by it, whatever has become of its engine.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use relevo_core::internal::{Time, awake_ms};

/// Ending a process takes up to the keeper's grace and a tick.
pub const TIME_TO_END_MS: u64 = 4000;

pub struct LeaseFile(pub PathBuf);

impl LeaseFile {
    /// They are to be gone by this awake time. It is noted by both clocks, since only the wall clock runs during sleep.
    pub fn extend(&self, gone_by: u64) -> io::Result<()> {
        let awake = gone_by as i64 - TIME_TO_END_MS as i64;
        let deadlines =
            [awake, Time::now().millis() + awake - awake_ms() as i64].map(i64::to_le_bytes);
        File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&self.0)?
            .write_all_at(deadlines.as_flattened(), 0)
    }

    pub fn has_lapsed(&self) -> bool {
        let bytes = fs::read(&self.0).unwrap_or_default();
        let [awake, wall] = bytes.as_chunks().0 else {
            return true;
        };
        awake_ms() as i64 >= i64::from_le_bytes(*awake)
            || Time::now().millis() >= i64::from_le_bytes(*wall)
    }
}
