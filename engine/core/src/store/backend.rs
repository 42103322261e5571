//! A file of the store, as redb and the journal see it.
//!
//! redb grows a file by leaving a hole. Syncing a write into a hole also commits the file system's
//! journal, which about doubles its cost. So the first write into a stretch fills the whole stretch
//! with zeros, but only if this very handle added the stretch to the file. The system is never
//! asked where the holes are: macOS and network shares answer differently from Linux, and a wrong
//! answer would put zeros over the log.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use redb::{BackendError, StorageBackend};
use roaring::RoaringTreemap;

use super::sync::{SyncScope, sync};

/// How many bytes are filled with zeros at a time.
const STRETCH: u64 = 512 << 10;

/// A backend for redb that takes no lock on its file, because the store's folder has one.
#[derive(Debug)]
pub struct LogFile {
    file: File,
    /// The stretches that `set_len` added whole, and that nothing has written to since.
    blank: Mutex<RoaringTreemap>,
}

impl LogFile {
    /// Wraps a file that is open for reading and writing.
    pub fn new(file: File) -> Self {
        Self {
            file,
            blank: Mutex::default(),
        }
    }

    fn blank(&self) -> MutexGuard<'_, RoaringTreemap> {
        self.blank.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fill_with_zeros(&self, stretch: u64) -> Result<(), BackendError> {
        let start = stretch * STRETCH;
        let length = self.len()?.saturating_sub(start).min(STRETCH);
        Ok(self.file.write_all_at(&vec![0; length as usize], start)?)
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
        let mut blank = self.blank();
        let old_length = self.len()?;
        self.file.set_len(length)?;
        let end = length.div_ceil(STRETCH);
        blank.remove_range(end..);
        for stretch in old_length.div_ceil(STRETCH)..end {
            blank.insert(stretch);
        }
        Ok(())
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
        let mut blank = self.blank();
        let end = offset + data.len() as u64;
        for stretch in offset / STRETCH..end.div_ceil(STRETCH) {
            if blank.remove(stretch) {
                // Only speed depends on this. On a full disk the real write reports the trouble.
                let _ = self.fill_with_zeros(stretch);
            }
        }
        Ok(self.file.write_all_at(data, offset)?)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn growing_cutting_and_reopening_never_change_a_written_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let file = tempfile::tempfile().unwrap();
        let reopen = || LogFile::new(file.try_clone().unwrap());
        let mut log = reopen();
        let mut expected = Vec::new();
        for step in 0..400 {
            let offset = random.u64(..4 * STRETCH);
            match random.u8(..8) {
                0 => log = reopen(),
                1 | 2 => {
                    log.set_len(offset).unwrap();
                    expected.resize(offset as usize, 0);
                }
                _ => {
                    let data = vec![random.u8(1..); random.usize(1..100_000)];
                    log.write(offset, &data).unwrap();
                    let end = offset as usize + data.len();
                    expected.resize(expected.len().max(end), 0);
                    expected[offset as usize..end].copy_from_slice(&data);
                }
            }
            let mut found = vec![0; log.len().unwrap() as usize];
            log.read(0, &mut found).unwrap();
            assert!(found == expected, "the file differs after step {step}");
        }
    }

    #[test]
    fn the_first_write_into_added_room_allocates_its_stretch() {
        let log = LogFile::new(tempfile::tempfile().unwrap());
        log.set_len(4 * STRETCH).unwrap();
        log.write(STRETCH + 1, b"x").unwrap();
        assert!(log.file.metadata().unwrap().blocks() * 512 >= STRETCH);
    }
}
