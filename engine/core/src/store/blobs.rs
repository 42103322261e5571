//! Recorded files, by hash. They live outside the log so that they can be erased.
//!
//! In a store each is one file, named by its hash, in a folder named by the hash's first two
//! digits. Content is checked against its hash whenever it is read.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, DirEntry, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::SystemTime;

use tempfile::NamedTempFile;

use super::clone::clone_into;
use super::layout::BLOBS;
use super::sync::{SyncScope, create_folder_durably, sync, sync_many, sync_path};

/// A place that keeps content under its hash.
pub trait BlobStore: Send + Sync {
    /// Returns the hash once the content is durable, so that an event may name it.
    fn put(&self, content: &[u8]) -> io::Result<String>;

    /// For many files at once: the content is durable only after [`Self::sync`]. `original` is a
    /// file that holds it, and whose blocks may be shared.
    fn put_unsynced(&self, content: &[u8], _original: Option<&File>) -> io::Result<blake3::Hash> {
        self.put(content)?;
        Ok(blake3::hash(content))
    }

    /// Makes durable what [`Self::put_unsynced`] was given.
    fn sync(&self, _hashes: &[blake3::Hash]) -> io::Result<()> {
        Ok(())
    }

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
    /// What is in place and may not be on the disk yet.
    unsynced: Arc<Mutex<HashSet<blake3::Hash>>>,
}

impl Blobs {
    /// The recorded files of the store in this folder.
    pub fn in_store(store: &Path) -> Self {
        Self {
            folder: store.join(BLOBS),
            erasing: Arc::default(),
            unsynced: Arc::default(),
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

    /// A file that a loss of power has torn does not match its hash, and so counts as not kept.
    fn touch_if_kept(&self, hash: &blake3::Hash) -> io::Result<bool> {
        let is_kept = self.get(hash.to_hex().as_str())?.is_some();
        if is_kept {
            // `gc` spares files that were stored lately.
            File::open(self.path(hash))?.set_modified(SystemTime::now())?;
        }
        Ok(is_kept)
    }

    fn make_folder_for<'a>(&'a self, file: &'a Path) -> io::Result<&'a Path> {
        let folder = file.parent().unwrap_or(&self.folder);
        create_folder_durably(folder)?;
        Ok(folder)
    }

    fn unsynced(&self) -> MutexGuard<'_, HashSet<blake3::Hash>> {
        self.unsynced.lock().unwrap_or_else(PoisonError::into_inner)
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
        if !self.touch_if_kept(&hash)? {
            let folder = self.make_folder_for(&path)?;
            // `replace_private_file_durably` would list the folder and make a scratch folder for
            // each file, and sync more than is needed here.
            let mut draft = NamedTempFile::new_in(folder)?;
            draft.write_all(content)?;
            sync(draft.as_file(), SyncScope::Data)?;
            draft.persist(&path)?;
            sync_path(folder)?;
        } else if self.unsynced().contains(&hash) {
            self.sync(&[hash])?;
        }
        Ok(hash.to_string())
    }

    fn put_unsynced(&self, content: &[u8], original: Option<&File>) -> io::Result<blake3::Hash> {
        let _keeping = self.erasing.read().unwrap_or_else(PoisonError::into_inner);
        let hash = blake3::hash(content);
        let path = self.path(&hash);
        if self.touch_if_kept(&hash)? {
            return Ok(hash);
        }
        let folder = self.make_folder_for(&path)?;
        self.unsynced().insert(hash);
        // Most file systems cannot clone, and the original may have changed since it was read.
        if let Some(Ok(clone)) = original.map(|original| clone_into(folder, original))
            && fs::read(&clone)? == content
        {
            clone.persist(&path)?;
            return Ok(hash);
        }
        let mut draft = NamedTempFile::new_in(folder)?;
        draft.write_all(content)?;
        draft.persist(&path)?;
        Ok(hash)
    }

    fn sync(&self, hashes: &[blake3::Hash]) -> io::Result<()> {
        let mut paths: Vec<_> = hashes.iter().map(|hash| self.path(hash)).collect();
        let folders = paths.iter().filter_map(|path| path.parent());
        let folders: BTreeSet<_> = folders.map(Path::to_owned).collect();
        paths.extend(folders);
        sync_many(&paths)?;
        let mut unsynced = self.unsynced();
        for hash in hashes {
            unsynced.remove(hash);
        }
        unsynced.shrink_to_fit();
        Ok(())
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
