//! Noticing that an open file was deleted or replaced. Writes to it still succeed, and are lost.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::error::{Error, Result};

/// Where an open file was found.
pub struct Place {
    pub path: PathBuf,
    inode: u64,
}

impl Place {
    /// Remembers which file is at this path now.
    pub fn of(path: PathBuf) -> Result<Self> {
        let metadata = path
            .metadata()
            .map_err(|error| Error::io("examine", &path, error))?;
        Ok(Self {
            path,
            inode: metadata.ino(),
        })
    }

    /// Whether the path no longer leads to that file.
    pub fn is_lost(&self) -> bool {
        match self.path.metadata() {
            Ok(metadata) => metadata.ino() != self.inode,
            // Whatever the cause, the next process could not open it either.
            Err(_) => true,
        }
    }
}
