//! Recorded files, by hash. They live outside the log so that they can be erased.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::SystemTime;

use super::{SyncScope, create_folder_durably, sync, sync_path};

pub trait BlobStore: Send + Sync {
    /// Returns its hash once the content is durable, so that an event may name it.
    fn put(&self, content: &[u8]) -> io::Result<String>;
    /// `None` if it was never kept, has been erased, or no longer matches its hash.
    fn get(&self, hash: &str) -> io::Result<Option<Vec<u8>>>;
    fn hashes(&self) -> io::Result<Vec<blake3::Hash>>;
    /// Erases it unless it was put after `cutoff`. Returns its size if it goes; a dry run only says so.
    fn erase_if_older(
        &self,
        hash: &blake3::Hash,
        cutoff: SystemTime,
        dry_run: bool,
    ) -> io::Result<Option<u64>>;
}

/// In a folder.
#[derive(Clone)]
pub struct Blobs {
    folder: PathBuf,
    /// Held to erase, so that content is never found present and then erased as unused.
    erasing: Arc<RwLock<()>>,
}

impl Blobs {
    pub fn in_store(store: &Path) -> Self {
        Self {
            folder: store.join("blobs"),
            erasing: Arc::default(),
        }
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn path(&self, hash: &blake3::Hash) -> PathBuf {
        let name = hash.to_hex();
        self.folder.join(&name[..2]).join(name.as_str())
    }
}

impl BlobStore for Blobs {
    fn put(&self, content: &[u8]) -> io::Result<String> {
        let (_keeping, hash) = (
            self.erasing.read().unwrap_or_else(PoisonError::into_inner),
            blake3::hash(content),
        );
        let path = self.path(&hash);
        let folder = path.parent().unwrap_or(&self.folder);
        if self.get(hash.to_hex().as_str())?.is_some() {
            File::open(&path)?.set_modified(SystemTime::now())?;
        } else {
            create_folder_durably(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(content)?;
            sync(draft.as_file(), SyncScope::Data)?;
            draft.persist(&path)?;
            sync_path(folder)?;
        }
        Ok(hash.to_string())
    }

    fn get(&self, hash: &str) -> io::Result<Option<Vec<u8>>> {
        let Ok(hash) = hash.parse() else {
            return Ok(None);
        };
        match fs::read(self.path(&hash)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read
                .map(|content| Some(content).filter(|content| blake3::hash(&content[..]) == hash)),
        }
    }

    /// Only what `put` made: no link is followed, and no other name counts.
    fn hashes(&self) -> io::Result<Vec<blake3::Hash>> {
        let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
        let folders =
            entries(&self.folder).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let files = folders.flat_map(move |folder| entries(&folder.path()));
        Ok(files
            .filter(|file| file.file_type().is_ok_and(|kind| kind.is_file()))
            .filter_map(|file| {
                file.file_name()
                    .to_str()?
                    .parse()
                    .ok()
                    .filter(|hash| self.path(hash) == file.path())
            })
            .collect())
    }

    fn erase_if_older(
        &self,
        hash: &blake3::Hash,
        cutoff: SystemTime,
        dry_run: bool,
    ) -> io::Result<Option<u64>> {
        let _erasing = self.erasing.write().unwrap_or_else(PoisonError::into_inner);
        let file = self.path(hash).symlink_metadata()?;
        if file.modified()? > cutoff {
            return Ok(None);
        }
        if !dry_run {
            fs::remove_file(self.path(hash))?;
        }
        Ok(Some(file.len()))
    }
}
