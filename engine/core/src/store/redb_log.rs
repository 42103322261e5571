//! The log in a redb file.

use std::fs::File;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

use redb::{Database, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition};
use uuid::Uuid;

use super::backend::LogFile;
use super::guard::guarded;
use super::place::Place;
use super::{EventLog, Head, codec};
use crate::error::{Error, Result};
use crate::model::Seq;

// Integer keys and byte values only: redb has changed its other encodings between versions.
const FRAMES: TableDefinition<u64, &[u8]> = TableDefinition::new("frames");
const META: TableDefinition<u64, &[u8]> = TableDefinition::new("meta");
const IDENTITY: u64 = 1;
/// This row exists while the journal may hold commits that this file lacks.
const JOURNAL_IN_USE: u64 = 2;
const FORMAT: u32 = 1;
/// Appends touch only the tree's right edge, so a larger cache buys nothing.
const CACHE_BYTES: usize = 1 << 20;

pub struct RedbLog {
    database: RwLock<Option<Database>>,
    open: Box<dyn Fn() -> Result<Database> + Send + Sync>,
    board_id: Uuid,
    /// `None` on a simulated disk.
    place: Option<Place>,
}

impl RedbLog {
    pub(super) fn create(path: &Path, board: Uuid) -> Result<()> {
        let file = File::create_new(path).map_err(|error| Error::io("create", path, error))?;
        Self::create_on(LogFile::new(file), board)
    }

    pub fn create_on(backend: impl StorageBackend, board: Uuid) -> Result<()> {
        fill_new(open_on(backend)?, board)
    }

    pub(super) fn open(path: PathBuf) -> Result<Self> {
        Self::opened_by(
            Some(Place::of(path.clone())?),
            Box::new(move || open_database(&path)),
        )
    }

    pub fn on_backend(backend: impl StorageBackend + Clone) -> Result<Self> {
        Self::opened_by(None, Box::new(move || open_on(backend.clone())))
    }

    fn opened_by(
        place: Option<Place>,
        open: Box<dyn Fn() -> Result<Database> + Send + Sync>,
    ) -> Result<Self> {
        let mut log = Self {
            database: RwLock::new(Some(open()?)),
            open,
            board_id: Uuid::nil(),
            place,
        };
        let identity = log.with(|db| {
            Ok(db
                .begin_read()?
                .open_table(META)?
                .get(IDENTITY)?
                .map(|v| v.value().to_vec()))
        })?;
        match identity.and_then(|bytes| codec::unseal(&bytes)) {
            Some((FORMAT, id)) => log.board_id = Uuid::from_bytes(id),
            Some((format, _)) => return Err(codec::newer(&format!("format {format},"))),
            None => return Err(Error::damaged("it does not say which format it has")),
        }
        Ok(log)
    }

    /// Whether the journal may hold commits that this file lacks.
    pub(super) fn needs_journal(&self) -> Result<bool> {
        self.with(|database| {
            let meta = database.begin_read()?.open_table(META)?;
            Ok(meta.get(JOURNAL_IN_USE)?.is_some())
        })
    }

    pub(super) fn set_needs_journal(&self, needs_journal: bool) -> Result<()> {
        self.with(|database| {
            let write = database.begin_write()?;
            let mut meta = write.open_table(META)?;
            if needs_journal {
                meta.insert(JOURNAL_IN_USE, &[][..])?;
            } else {
                meta.remove(JOURNAL_IN_USE)?;
            }
            drop(meta);
            Ok(write.commit()?)
        })
    }

    fn with<T>(&self, call: impl FnOnce(&Database) -> Result<T, redb::Error>) -> Result<T> {
        let database = self.database.read().unwrap_or_else(PoisonError::into_inner);
        guarded(|| call(database.as_ref().ok_or(redb::Error::DatabaseClosed)?))
    }
}

/// The board's id, from the raw bytes of a file that redb may not open.
pub fn find_board_id(file: &[u8]) -> Option<Uuid> {
    let sample = codec::seal(&(FORMAT, Uuid::nil().into_bytes()));
    let mut rows = file.windows(sample.len()).filter(|row| row[0] == sample[0]);
    rows.find_map(codec::unseal::<(u32, [u8; 16])>)
        .map(|(_, id)| Uuid::from_bytes(id))
}

fn open_database(path: &Path) -> Result<Database> {
    let file = File::options()
        .read(true)
        .write(true)
        .open(path)
        .map_err(|error| Error::io("open", path, error))?;
    // redb would turn a file cut to nothing into an empty database.
    if file.metadata().is_ok_and(|file| file.len() == 0) {
        return Err(Error::damaged("its log is an empty file"));
    }
    open_on(LogFile::new(file))
}

fn open_on(backend: impl StorageBackend) -> Result<Database> {
    guarded(|| {
        Ok(Database::builder()
            .set_cache_size(CACHE_BYTES)
            .create_with_backend(backend)?)
    })
}

fn fill_new(database: Database, board: Uuid) -> Result<()> {
    guarded(|| {
        let write = database.begin_write()?;
        write.open_table(FRAMES)?;
        write
            .open_table(META)?
            .insert(IDENTITY, &codec::seal(&(FORMAT, board.into_bytes()))[..])?;
        write.commit()?;
        Ok(database.close()?)
    })
}

/// Closing writes to the file, so it can panic on damage like any other call.
fn close_database(database: Option<Database>) {
    if let Err(error) = guarded(|| Ok(database.map(Database::close).transpose()?)) {
        tracing::debug!(%error, "the store was not closed cleanly");
    }
}

impl EventLog for RedbLog {
    fn board_id(&self) -> Uuid {
        self.board_id
    }

    fn append(&self, frames: &[(Seq, Vec<u8>)], _: Head) -> Result<()> {
        self.with(|database| {
            let write = database.begin_write()?;
            {
                let mut table = write.open_table(FRAMES)?;
                let mut end = table.upper_bound_mut(Bound::<u64>::Unbounded)?;
                for (first, bytes) in frames {
                    end.insert_before(first, &bytes[..])?;
                }
                end.close()?;
            }
            Ok(write.commit()?)
        })
    }

    fn frame_at(&self, seq: Seq) -> Result<Option<(Seq, Vec<u8>)>> {
        self.with(|database| {
            let table = database.begin_read()?.open_table(FRAMES)?;
            let row = table.range(..=seq)?.next_back().transpose()?;
            Ok(row.map(|(key, bytes)| (key.value(), bytes.value().to_vec())))
        })
    }

    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Vec<(Seq, Vec<u8>)>> {
        self.with(|database| {
            let table = database.begin_read()?.open_table(FRAMES)?;
            let rows = table.range(seq..)?.take(limit);
            Ok(rows
                .map(|row| row.map(|(key, bytes)| (key.value(), bytes.value().to_vec())))
                .collect::<Result<_, _>>()?)
        })
    }

    fn reopen(&self) -> Result<()> {
        self.check_in_place()?;
        let mut database = self
            .database
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        close_database(database.take());
        *database = Some((self.open)()?);
        Ok(())
    }

    fn check_in_place(&self) -> Result<()> {
        self.place
            .as_ref()
            .filter(|place| place.is_lost())
            .map_or(Ok(()), |place| {
                Err(
                    Error::damaged("its log was deleted or replaced while in use")
                        .at(place.path.display().to_string()),
                )
            })
    }

    fn close(&self) {
        close_database(
            self.database
                .write()
                .unwrap_or_else(PoisonError::into_inner)
                .take(),
        );
    }
}

impl Drop for RedbLog {
    fn drop(&mut self) {
        self.close();
    }
}
