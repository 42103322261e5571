//! The snapshot and the key index, in a redb file of their own so that they cost a commit of the log nothing.
//!
//! A damaged redb file can lose a row or serve an old one without an error. So only the root is taken on its own word;
//! every other row is asked for by number, with the checksum that the root, or a row under it, has for it.

use std::path::{Path, PathBuf};

use bincode::{Decode, Encode};
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

use super::codec;
use super::guard::guarded;
use crate::error::Result;

const ROWS: TableDefinition<u64, &[u8]> = TableDefinition::new("rows");
const ROOT: u64 = u64::MAX;
const CACHE_BYTES: usize = 2 << 20;

pub type Checksum = [u8; 4];

/// The rows that have changed since the last snapshot.
#[derive(Default)]
pub struct Snapshot(Vec<(u64, Vec<u8>)>);

impl Snapshot {
    pub fn put(&mut self, number: u64, bytes: Vec<u8>) -> Checksum {
        let sum = checksum(&bytes);
        self.0.push((number, bytes));
        sum
    }

    pub fn put_root(&mut self, root: &impl Encode) {
        self.0.push((ROOT, codec::seal(root)));
    }
}

fn checksum(bytes: &[u8]) -> Checksum {
    *blake3::hash(bytes).as_bytes().first_chunk().expect("a hash has 32 bytes")
}

pub struct Cache {
    path: PathBuf,
    database: Option<Database>,
}

impl Cache {
    pub fn open(path: &Path) -> Result<Self> {
        let database = guarded(|| Ok(Database::builder().set_cache_size(CACHE_BYTES).create(path)?))?;
        Ok(Self { path: path.to_owned(), database: Some(database) })
    }

    pub fn root<T: Decode<()>>(&self) -> Option<T> {
        codec::unseal(&self.read(ROOT)?)
    }

    /// `None` means damage.
    pub fn row(&self, number: u64, sum: Checksum) -> Option<Vec<u8>> {
        self.read(number).filter(|bytes| checksum(bytes) == sum)
    }

    pub fn save(&self, snapshot: &Snapshot) -> Result<()> {
        let saved = self.with(|database| {
            let write = database.begin_write()?;
            {
                let mut rows = write.open_table(ROWS)?;
                for (number, bytes) in &snapshot.0 {
                    rows.insert(number, &bytes[..])?;
                }
            }
            Ok(write.commit()?)
        });
        saved.map_err(|error| error.at(self.path.display().to_string()))
    }

    fn read(&self, number: u64) -> Option<Vec<u8>> {
        self.with(|db| Ok(db.begin_read()?.open_table(ROWS)?.get(number)?.map(|row| row.value().to_vec()))).ok()?
    }

    fn with<T>(&self, call: impl FnOnce(&Database) -> Result<T, redb::Error>) -> Result<T> {
        guarded(|| call(self.database.as_ref().ok_or(redb::Error::DatabaseClosed)?))
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        let _ = guarded(|| Ok(self.database.take().map(Database::close).transpose()?));
    }
}
