//! A file of the store, as redb and the journal see it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use redb::{BackendError, StorageBackend};

use super::sync::{SyncScope, sync};

/// A backend for redb that takes no lock on its file, because the store's folder has one.
#[derive(Debug)]
pub struct LogFile {
    file: File,
}

impl LogFile {
    /// Wraps a file that is open for reading and writing.
    pub fn new(file: File) -> Self {
        Self { file }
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
        let synced = sync(&self.file, SyncScope::Data);
        // Linux marks the pages that it failed to write as clean, and would go on showing what is
        // not on the disk.
        #[cfg(target_os = "linux")]
        if synced.is_err() {
            // The failed sync is the error to report, whether or not the pages can be dropped.
            let _ = rustix::fs::fadvise(&self.file, 0, None, rustix::fs::Advice::DontNeed);
        }
        Ok(synced?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.file.write_all_at(data, offset)?)
    }
}
