//! The snapshot and the key index, in a redb file of their own so that they cost a commit of the log nothing.
//!
//! A damaged redb file can lose a row or serve an old one without an error. So only the root is taken on its own word;
//! every other row is asked for by number, with the checksum that the root, or a row under it, has for it.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bincode::{Decode, Encode};
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

use super::backend::LogFile;
use super::background::Background;
use super::codec;
use super::guard::guarded_cache;
use crate::error::Result;

const ROWS: TableDefinition<u64, &[u8]> = TableDefinition::new("rows");
const ROOT: u64 = u64::MAX;
const CACHE_BYTES: usize = 2 << 20;

pub type Checksum = [u8; 4];

/// The rows that have changed since the last snapshot.
#[derive(Default)]
pub struct Snapshot(BTreeMap<u64, Vec<u8>>);

impl Snapshot {
    pub fn put(&mut self, number: u64, bytes: Vec<u8>) -> Checksum {
        let sum = checksum(&bytes);
        self.0.insert(number, bytes);
        sum
    }

    pub fn put_root(&mut self, root: &impl Encode) {
        self.0.insert(ROOT, codec::seal(root));
    }
}

fn checksum(bytes: &[u8]) -> Checksum {
    *blake3::hash(bytes)
        .as_bytes()
        .first_chunk()
        .expect("a hash has 32 bytes")
}

pub struct Cache {
    /// First, so that it is waited for before the file is closed.
    saving: Mutex<Option<Background>>,
    file: Arc<CacheFile>,
}

struct CacheFile {
    path: Arc<Path>,
    database: Option<Database>,
    /// The rows that are being saved, or could not be.
    unsaved: Mutex<Arc<Snapshot>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    pub fn open(path: &Path) -> Result<Self> {
        let database = guarded_cache(Some(path.into()), || {
            let file = File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(path)?;
            // redb's own backend would sync in a way that network shares refuse.
            Ok(Database::builder()
                .set_cache_size(CACHE_BYTES)
                .create_with_backend(LogFile::new(file))?)
        })?;
        let file = CacheFile {
            path: path.into(),
            database: Some(database),
            unsaved: Mutex::default(),
        };
        Ok(Self {
            saving: Mutex::default(),
            file: file.into(),
        })
    }

    pub fn root<T: Decode<()>>(&self) -> Option<T> {
        codec::unseal(&self.read(ROOT)?)
    }

    /// `None` means damage.
    pub fn row(&self, number: u64, sum: Checksum) -> Option<Vec<u8>> {
        self.read(number).filter(|bytes| checksum(bytes) == sum)
    }

    /// Its rows can be read at once, and are written in the background. An error is that of the snapshot before.
    pub fn save(&self, snapshot: Snapshot) -> Result<()> {
        let (mut saving, file) = (lock(&self.saving), self.file.clone());
        saving.take().map_or(Ok(()), Background::finish)?;
        *lock(&file.unsaved) = snapshot.into();
        *saving = Some(Background::start(move || {
            file.write()
                .inspect_err(|error| tracing::warn!(%error, "cannot write a snapshot"))
        })?);
        Ok(())
    }

    fn read(&self, number: u64) -> Option<Vec<u8>> {
        let unsaved = lock(&self.file.unsaved).0.get(&number).cloned();
        let stored = |db: &Database| {
            Ok(db
                .begin_read()?
                .open_table(ROWS)?
                .get(number)?
                .map(|row| row.value().to_vec()))
        };
        unsaved.or_else(|| self.file.with(stored).ok()?)
    }
}

impl CacheFile {
    fn write(&self) -> Result<()> {
        let snapshot = lock(&self.unsaved).clone();
        let written = self.with(|database| {
            let write = database.begin_write()?;
            {
                let mut rows = write.open_table(ROWS)?;
                for (number, bytes) in &snapshot.0 {
                    rows.insert(number, &bytes[..])?;
                }
            }
            Ok(write.commit()?)
        });
        written
            .map(|()| *lock(&self.unsaved) = Arc::default())
            .map_err(|error| error.at(self.path.display().to_string()))
    }

    fn with<T>(&self, call: impl FnOnce(&Database) -> Result<T, redb::Error>) -> Result<T> {
        guarded_cache(Some(self.path.clone()), || {
            call(self.database.as_ref().ok_or(redb::Error::DatabaseClosed)?)
        })
    }
}

impl Drop for CacheFile {
    fn drop(&mut self) {
        let _ = guarded_cache(Some(self.path.clone()), || {
            Ok(self.database.take().map(Database::close).transpose()?)
        });
    }
}
