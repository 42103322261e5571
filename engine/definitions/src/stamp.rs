use std::os::unix::fs::MetadataExt;
use std::path::Path;

use relevo_core::Time;

/// Enough about a file to tell that it has changed, without reading it. Copies keep old modification times.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().map(|file| Self {
            inode: file.ino(),
            size: file.size(),
            changed: (file.ctime(), file.ctime_nsec()),
        })
    }

    pub fn changed(&self) -> Time {
        Time::from_millis(self.changed.0 * 1000 + self.changed.1 / 1_000_000)
    }
}
