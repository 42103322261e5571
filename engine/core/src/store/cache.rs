//! The snapshot and the key index, in a redb file of their own so that they cost a commit of the
//! log nothing.
//!
//! A damaged redb file can lose a row or serve an old one without an error. So only the root is
//! taken on its own word. Every other row is asked for by number, together with the checksum that
//! the root, or a row under it, has for it.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bincode::{Decode, Encode};
use redb::{ReadableTable, TableDefinition, WriteTransaction};

use super::background::Background;
use super::guard::guarded_cache;
use super::redb_file::RedbFile;
use crate::codec;
use crate::error::Result;

const ROWS: TableDefinition<u64, &[u8]> = TableDefinition::new("rows");
/// The number of the root's row.
const ROOT: u64 = u64::MAX;
/// Room for the upper levels of the tree. The state keeps the rows that it uses, and the system
/// caches the file, so a larger cache would only hold a third copy.
const CACHE_BYTES: usize = 256 << 10;

/// The first bytes of a row's hash.
pub type Checksum = [u8; 4];

/// The rows that have changed since the last snapshot.
#[derive(Default)]
pub struct Snapshot {
    rows: BTreeMap<u64, Vec<u8>>,
}

impl Snapshot {
    /// Adds a row, and returns the checksum that is needed to read it back.
    pub fn put(&mut self, number: u64, bytes: Vec<u8>) -> Checksum {
        let sum = checksum(&bytes);
        self.rows.insert(number, bytes);
        sum
    }

    /// Adds the root, which carries its own checksum.
    pub fn put_root(&mut self, root: &impl Encode) {
        self.rows.insert(ROOT, codec::seal(root));
    }
}

/// The file of snapshots. It can be deleted whenever it is closed, and is then rebuilt.
pub struct Cache {
    /// This field is first, so that the write is waited for before the file is closed.
    saving: Mutex<Option<Background>>,
    file: Arc<CacheFile>,
    /// Whether a row's older versions stay, so that every snapshot ever saved can still be read.
    keeps_versions: bool,
}

/// What the thread that writes a snapshot needs too.
struct CacheFile {
    path: Arc<Path>,
    database: RedbFile,
    /// The rows that are being saved, or could not be.
    unsaved: Mutex<Arc<Snapshot>>,
}

impl Cache {
    /// Opens the file, creating it if there is none.
    pub fn open(path: &Path) -> Result<Self> {
        let database = guarded_cache(path.into(), || open_database(path))?;
        let file = CacheFile {
            path: path.into(),
            database,
            unsaved: Mutex::default(),
        };
        Ok(Self {
            saving: Mutex::default(),
            file: Arc::new(file),
            keeps_versions: false,
        })
    }

    /// Opens a file in which no row but the root is ever replaced.
    pub fn keeping_versions(path: &Path) -> Result<Self> {
        Ok(Self {
            keeps_versions: true,
            ..Self::open(path)?
        })
    }

    /// The root of the last snapshot, unless there is none or it is damaged.
    pub fn root<T: Decode<()>>(&self) -> Option<T> {
        codec::unseal(&self.read(ROOT)?)
    }

    /// The row with this number and checksum. `None` means that the cache is damaged.
    pub fn row(&self, number: u64, sum: Checksum) -> Option<Vec<u8>> {
        self.read(self.place_of(number, sum))
            .filter(|bytes| checksum(bytes) == sum)
    }

    /// Starts to write the snapshot in the background. Its rows can be read at once. An error is
    /// that of the snapshot before.
    pub fn save(&self, mut snapshot: Snapshot) -> Result<()> {
        if self.keeps_versions {
            let rows = snapshot.rows.into_iter();
            snapshot.rows = rows
                .map(|(number, bytes)| (self.place_of(number, checksum(&bytes)), bytes))
                .collect();
        }
        let mut saving = lock(&self.saving);
        Background::finish_any(&mut saving)?;
        *lock(&self.file.unsaved) = Arc::new(snapshot);
        let file = self.file.clone();
        let write = move || {
            file.write_unsaved()
                .inspect_err(|error| tracing::warn!(%error, "cannot write a snapshot"))
        };
        *saving = Some(Background::start(write)?);
        Ok(())
    }

    /// The key under which this version of a row is stored.
    fn place_of(&self, number: u64, sum: Checksum) -> u64 {
        if !self.keeps_versions || number == ROOT {
            return number;
        }
        number.rotate_left(u32::BITS) ^ u64::from(u32::from_le_bytes(sum))
    }

    fn read(&self, number: u64) -> Option<Vec<u8>> {
        if let Some(row) = lock(&self.file.unsaved).rows.get(&number) {
            return Some(row.clone());
        }
        // Whatever keeps a row from being read, the remedy is to rebuild the cache from the log.
        self.file.read(number).ok()?
    }
}

impl CacheFile {
    fn read(&self, number: u64) -> Result<Option<Vec<u8>>> {
        self.guarded(|database| {
            database.read(|read| {
                Ok(read
                    .open_table(ROWS)?
                    .get(number)?
                    .map(|row| row.value().to_vec()))
            })
        })
    }

    fn write_unsaved(&self) -> Result<()> {
        let snapshot = lock(&self.unsaved).clone();
        self.guarded(|database| database.write(|write| write_rows(write, &snapshot)))
            .map_err(|error| error.at(self.path.display().to_string()))?;
        *lock(&self.unsaved) = Arc::default();
        Ok(())
    }

    fn guarded<T>(&self, call: impl FnOnce(&RedbFile) -> Result<T, redb::Error>) -> Result<T> {
        guarded_cache(self.path.clone(), || call(&self.database))
    }
}

impl Drop for CacheFile {
    fn drop(&mut self) {
        if let Err(error) = self.guarded(RedbFile::close) {
            // The next opening repairs the file, or rebuilds it from the log.
            tracing::debug!(%error, "the snapshot was not closed cleanly");
        }
    }
}

fn open_database(path: &Path) -> Result<RedbFile, redb::Error> {
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    let database = RedbFile::in_file(file, CACHE_BYTES);
    database.open()?;
    Ok(database)
}

fn write_rows(write: &WriteTransaction, snapshot: &Snapshot) -> Result<(), redb::Error> {
    let mut rows = write.open_table(ROWS)?;
    for (number, bytes) in &snapshot.rows {
        rows.insert(number, &bytes[..])?;
    }
    Ok(())
}

fn checksum(bytes: &[u8]) -> Checksum {
    let hash = blake3::hash(bytes);
    *hash.as_bytes().first_chunk().expect("a hash has 32 bytes")
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
