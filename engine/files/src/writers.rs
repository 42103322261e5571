//! Finding the files that some program is still writing.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The bit that Linux sets on a descriptor's link if that is open for writing.
const OPEN_FOR_WRITING: u32 = 0o200;

/// The real paths of the files that processes have open for writing, as far as this user may know.
/// Only Linux tells, so elsewhere it is empty.
pub fn open_for_writing() -> HashSet<PathBuf> {
    let mut files = HashSet::new();
    // Processes and descriptors come and go meanwhile, and those of other users are closed to us.
    for process in Path::new("/proc")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
    {
        for descriptor in process
            .path()
            .join("fd")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
        {
            if descriptor
                .metadata()
                .is_ok_and(|link| link.mode() & OPEN_FOR_WRITING != 0)
            {
                files.extend(descriptor.path().read_link());
            }
        }
    }
    files
}
