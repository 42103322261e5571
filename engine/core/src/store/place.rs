//! Noticing that an open file was deleted or replaced. Writes to it still succeed, and are lost.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// Where an open file was found.
pub struct Place {
    pub path: PathBuf,
    inode: u64,
}

impl Place {
    /// Remembers which file is at this path now.
    pub fn of(path: PathBuf) -> Result<Self> {
        let inode = inode_at(&path).map_err(|error| Error::io("examine", &path, error))?;
        Ok(Self { path, inode })
    }

    /// Whether the path no longer leads to that file.
    pub fn is_lost(&self) -> bool {
        match inode_at(&self.path) {
            Ok(inode) => inode != self.inode,
            // Whatever the cause, the next process could not open it either.
            Err(_) => true,
        }
    }
}

fn inode_at(path: &Path) -> io::Result<u64> {
    // Once a file's times have been asked for, Linux gives its next write a new time, and the sync
    // after that must write the inode too. That makes a commit take half as long again.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
        if let Ok(file) = statx(CWD, path, AtFlags::empty(), StatxFlags::INO) {
            return Ok(file.stx_ino);
        }
    }
    Ok(path.metadata()?.ino())
}
