//! A file of the log, as redb and the journal see it.
//!
//! redb grows a file by leaving a hole, and syncing a write into a hole also commits the file system's journal, which
//! about doubles its cost. So the first write into a stretch fills the whole stretch with the zeros it already reads as.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, PoisonError};

use redb::{BackendError, StorageBackend};
use roaring::RoaringTreemap;
use rustix::fs::{SeekFrom, seek};

use crate::error::Result;

const STRETCH: u64 = 512 << 10;

/// It takes no lock: the store's folder has one.
#[derive(Debug)]
pub struct LogFile {
    file: File,
    visited: Mutex<RoaringTreemap>,
}

impl LogFile {
    pub fn new(file: File) -> Self {
        Self {
            file,
            visited: Mutex::default(),
        }
    }

    fn fill_if_hole(&self, start: u64) {
        let is_hole = match seek(&self.file, SeekFrom::Data(start)) {
            Ok(data) => data >= start + STRETCH,
            Err(error) => error == rustix::io::Errno::NXIO,
        };
        if is_hole && let Ok(length) = self.len() {
            // Only speed depends on this. On a full disk the real write reports the trouble.
            let _ = self.file.write_all_at(
                &vec![0; length.saturating_sub(start).min(STRETCH) as usize],
                start,
            );
        }
    }
}

impl StorageBackend for LogFile {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.file.metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.file.read_exact_at(out, offset)?)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        Ok(self.file.set_len(length)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        let synced = self.file.sync_data();
        // Linux marks the pages that it failed to write as clean, and would go on showing what is not on the disk.
        #[cfg(target_os = "linux")]
        if synced.is_err() {
            let _ = rustix::fs::fadvise(&self.file, 0, None, rustix::fs::Advice::DontNeed);
        }
        Ok(synced?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut visited = self.visited.lock().unwrap_or_else(PoisonError::into_inner);
        for stretch in offset / STRETCH..(offset + data.len() as u64).div_ceil(STRETCH) {
            if visited.insert(stretch) {
                self.fill_if_hole(stretch * STRETCH);
            }
        }
        Ok(self.file.write_all_at(data, offset)?)
    }
}
