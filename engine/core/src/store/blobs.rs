//! Recorded files, by hash. They live outside the log so that they can be erased.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct Blobs(PathBuf);

impl Blobs {
    pub fn in_store(store: &Path) -> Self {
        Self(store.join("blobs"))
    }

    /// Returns once the content is durable, so that an event may name it.
    pub fn put(&self, content: &[u8]) -> io::Result<String> {
        let hash = blake3::hash(content).to_string();
        let folder = self.0.join(&hash[..2]);
        let path = folder.join(&hash);
        if !path.exists() {
            if !folder.exists() {
                fs::create_dir_all(&folder)?;
                File::open(&self.0)?.sync_all()?;
            }
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(content)?;
            draft.as_file().sync_data()?;
            draft.persist(&path)?;
            File::open(&folder)?.sync_all()?;
        }
        Ok(hash)
    }
}
