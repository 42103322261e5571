//! Recorded files, by hash. They live outside the log so that they can be erased.
//!
//! In a store each is one file, named by its hash, in a folder named by the hash's first two
//! digits. Content is checked against its hash whenever it is read.

use std::fs::{self, DirEntry, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::SystemTime;

use tempfile::NamedTempFile;

use super::layout::BLOBS;
use super::sync::{SyncScope, create_folder_durably, sync, sync_path};

/// A place that keeps content under its hash.
pub trait BlobStore: Send + Sync {
    /// Returns the hash once the content is durable, so that an event may name it.
    fn put(&self, content: &[u8]) -> io::Result<String>;

    /// Returns `None` if the content was never kept, has been erased, or no longer matches its
    /// hash.
    fn get(&self, hash: &str) -> io::Result<Option<Vec<u8>>>;

    /// The hashes of all that is kept.
    fn hashes(&self) -> io::Result<Vec<blake3::Hash>>;

    /// Erases the content unless it was put after `cutoff`, and returns its size if it goes. A dry
    /// run gives the same answer and erases nothing.
    fn erase_if_older(
        &self,
        hash: &blake3::Hash,
        cutoff: SystemTime,
        dry_run: bool,
    ) -> io::Result<Option<u64>>;
}

/// The recorded files in a store's folder.
#[derive(Clone)]
pub struct Blobs {
    folder: PathBuf,
    /// Shared to put and exclusive to erase, so that content is never found present and then
    /// erased as unused.
    erasing: Arc<RwLock<()>>,
}

impl Blobs {
    /// The recorded files of the store in this folder.
    pub fn in_store(store: &Path) -> Self {
        Self {
            folder: store.join(BLOBS),
            erasing: Arc::default(),
        }
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where the content with this hash is, or would be.
    pub fn path(&self, hash: &blake3::Hash) -> PathBuf {
        let name = hash.to_hex();
        self.folder.join(&name[..2]).join(name.as_str())
    }

    /// The hash that this entry holds the content for, if it is a file that `put` made.
    fn hash_of(&self, entry: &DirEntry) -> Option<blake3::Hash> {
        if !entry.file_type().is_ok_and(|kind| kind.is_file()) {
            return None;
        }
        // A name that is no hash belongs to a draft, or to somebody else.
        let hash = entry.file_name().to_str()?.parse().ok()?;
        (self.path(&hash) == entry.path()).then_some(hash)
    }
}

impl BlobStore for Blobs {
    fn put(&self, content: &[u8]) -> io::Result<String> {
        let _keeping = self.erasing.read().unwrap_or_else(PoisonError::into_inner);
        let hash = blake3::hash(content);
        let path = self.path(&hash);
        if self.get(hash.to_hex().as_str())?.is_some() {
            // `gc` spares files that were stored lately.
            File::open(&path)?.set_modified(SystemTime::now())?;
        } else {
            let folder = path.parent().unwrap_or(&self.folder);
            create_folder_durably(folder)?;
            // `replace_private_file_durably` would list the folder and make a scratch folder for
            // each file, and sync more than is needed here.
            let mut draft = NamedTempFile::new_in(folder)?;
            draft.write_all(content)?;
            sync(draft.as_file(), SyncScope::Data)?;
            draft.persist(&path)?;
            sync_path(folder)?;
        }
        Ok(hash.to_string())
    }

    fn get(&self, hash: &str) -> io::Result<Option<Vec<u8>>> {
        // Nothing was ever kept under a name that is no hash.
        let Ok(hash) = hash.parse() else {
            return Ok(None);
        };
        match fs::read(self.path(&hash)) {
            Ok(content) if blake3::hash(&content) == hash => Ok(Some(content)),
            Ok(_) => Ok(None),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Lists only what `put` made: no link is followed, and no other name counts.
    fn hashes(&self) -> io::Result<Vec<blake3::Hash>> {
        let mut hashes = Vec::new();
        for folder in readable_entries(&self.folder) {
            if folder.file_type().is_ok_and(|kind| kind.is_dir()) {
                let files = readable_entries(&folder.path());
                hashes.extend(files.filter_map(|file| self.hash_of(&file)));
            }
        }
        Ok(hashes)
    }

    fn erase_if_older(
        &self,
        hash: &blake3::Hash,
        cutoff: SystemTime,
        dry_run: bool,
    ) -> io::Result<Option<u64>> {
        let _erasing = self.erasing.write().unwrap_or_else(PoisonError::into_inner);
        let path = self.path(hash);
        let metadata = path.symlink_metadata()?;
        if metadata.modified()? > cutoff {
            return Ok(None);
        }
        if !dry_run {
            fs::remove_file(path)?;
        }
        Ok(Some(metadata.len()))
    }
}

/// The folder does not exist before the first `put`, and an entry can be erased while it is listed.
/// So what cannot be read counts as not kept, as it does for a reader of its content.
fn readable_entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}
