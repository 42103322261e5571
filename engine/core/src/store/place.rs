use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::error::{Error, Result};

/// Where an open file was found. Writes to it still succeed once it is deleted, and are lost.
pub struct Place {
    pub path: PathBuf,
    inode: u64,
}

impl Place {
    pub fn of(path: PathBuf) -> Result<Self> {
        Ok(Self {
            inode: path
                .metadata()
                .map_err(|error| Error::io("examine", &path, error))?
                .ino(),
            path,
        })
    }

    pub fn is_lost(&self) -> bool {
        !self
            .path
            .metadata()
            .is_ok_and(|file| file.ino() == self.inode)
    }
}
