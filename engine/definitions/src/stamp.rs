//! Tells that a file has changed, without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use relevo_core::Time;

/// Two stamps of one path differ if the file was changed or replaced in between.
///
/// It holds the time of the last change of status, because a copy can keep an old time of
/// modification.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
    modified_nanoseconds: i64,
}

impl Stamp {
    /// Returns `None` if the file is not there or cannot be examined.
    pub fn of(path: &Path) -> Option<Self> {
        // To callers both mean that there is nothing to read.
        let file = path.metadata().ok()?;
        Some(Self {
            inode: file.ino(),
            size: file.size(),
            changed_seconds: file.ctime(),
            changed_nanoseconds: file.ctime_nsec(),
            modified_nanoseconds: file
                .mtime()
                .saturating_mul(1_000_000_000)
                .saturating_add(file.mtime_nsec()),
        })
    }

    /// What a rename leaves as it is. The number of an inode alone is used again at once.
    pub fn identity(&self) -> (u64, i64) {
        (self.inode, self.modified_nanoseconds)
    }

    /// Whether the file has no bytes.
    pub fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// When the file was last written, moved or given other permissions.
    pub fn changed(&self) -> Time {
        Time::from_millis(self.changed_seconds * 1000 + self.changed_nanoseconds / 1_000_000)
    }
}
