//! The snapshot and the key index, in a redb file of their own so that they cost a commit of the log nothing.

use std::path::{Path, PathBuf};

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

use super::guard::guarded;
use crate::error::Result;

const PAGES: TableDefinition<u64, &[u8]> = TableDefinition::new("pages");
const INDEX: TableDefinition<&[u8], &[u8]> = TableDefinition::new("index");
const ROOT: u64 = u64::MAX;
const CACHE_BYTES: usize = 2 << 20;

/// What has changed since the last snapshot.
pub struct Snapshot {
    pub root: Vec<u8>,
    pub pages: Vec<(u64, Vec<u8>)>,
    /// Sorted. `None` removes the entry.
    pub index: Vec<(Vec<u8>, Option<Vec<u8>>)>,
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

    pub fn root(&self) -> Result<Option<Vec<u8>>> {
        self.page(ROOT)
    }

    pub fn page(&self, number: u64) -> Result<Option<Vec<u8>>> {
        self.with(|db| Ok(db.begin_read()?.open_table(PAGES)?.get(number)?.map(|row| row.value().to_vec())))
    }

    pub fn lookup(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.with(|db| Ok(db.begin_read()?.open_table(INDEX)?.get(key)?.map(|row| row.value().to_vec())))
    }

    pub fn save(&self, snapshot: &Snapshot) -> Result<()> {
        let saved = self.with(|database| {
            let write = database.begin_write()?;
            {
                let (mut pages, mut index) = (write.open_table(PAGES)?, write.open_table(INDEX)?);
                for (number, bytes) in &snapshot.pages {
                    pages.insert(number, &bytes[..])?;
                }
                pages.insert(ROOT, &snapshot.root[..])?;
                for (key, value) in &snapshot.index {
                    match value {
                        Some(value) => index.insert(&key[..], &value[..])?,
                        None => index.remove(&key[..])?,
                    };
                }
            }
            Ok(write.commit()?)
        });
        saved.map_err(|error| error.at(self.path.display().to_string()))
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
