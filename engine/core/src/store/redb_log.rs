//! The log in a redb file.
//!
//! One table holds the frames under their first sequence numbers. Another holds the format, the
//! board's id, and whether the journal is in use. Every call into redb is guarded, because redb
//! panics on many kinds of damage.

use std::fs::File;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};

use redb::{Database, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition};
use uuid::Uuid;

use super::backend::LogFile;
use super::event_log::EventLog;
use super::frame::{Frames, Head, KeyedFrame};
use super::guard::guarded;
use super::place::Place;
use crate::codec;
use crate::error::{Error, Result};
use crate::model::Seq;

// The tables have only integer keys and byte values, because redb has changed its other encodings
// between versions.
const FRAMES: TableDefinition<u64, &[u8]> = TableDefinition::new("frames");
const META: TableDefinition<u64, &[u8]> = TableDefinition::new("meta");
/// The row of `META` that holds the format and the board's id.
const IDENTITY: u64 = 1;
/// The row of `META` that exists while the journal may hold commits that this file lacks.
const JOURNAL_IN_USE: u64 = 2;
const FORMAT: u32 = 1;
/// Appends touch only the tree's right edge, so a larger cache buys nothing.
const CACHE_BYTES: usize = 1 << 20;

/// Opens the same file each time that it is called.
type Opener = Box<dyn Fn() -> Result<Database> + Send + Sync>;

/// A log in one redb file.
pub struct RedbLog {
    /// `None` once closed, and after a reopening that failed.
    database: RwLock<Option<Database>>,
    opener: Opener,
    board_id: Uuid,
    /// `None` on a simulated disk.
    place: Option<Place>,
}

/// Whether the journal may hold commits that the redb file lacks.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum JournalUse {
    #[default]
    Unneeded,
    Needed,
}

impl RedbLog {
    /// Creates an empty log in a new file.
    pub(super) fn create(path: &Path, board: Uuid) -> Result<()> {
        let file = File::create_new(path).map_err(|error| Error::io("create", path, error))?;
        Self::create_on(LogFile::new(file), board)
    }

    /// Creates an empty log on this backend, and closes it.
    pub fn create_on(backend: impl StorageBackend, board: Uuid) -> Result<()> {
        let database = open_on(backend)?;
        let identity = seal_identity(board);
        guarded(|| {
            let write = database.begin_write()?;
            write.open_table(FRAMES)?;
            write.open_table(META)?.insert(IDENTITY, &identity[..])?;
            write.commit()?;
            Ok(database.close()?)
        })
    }

    /// Opens the log in an existing file.
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let place = Place::of(path.clone())?;
        Self::opened_by(Box::new(move || open_file(&path)), Some(place))
    }

    /// Opens the log on a simulated disk.
    pub fn on_backend(backend: impl StorageBackend + Clone) -> Result<Self> {
        Self::opened_by(Box::new(move || open_on(backend.clone())), None)
    }

    fn opened_by(opener: Opener, place: Option<Place>) -> Result<Self> {
        // The value exists before the id is read, so that a failure closes the file under guard.
        let mut log = Self {
            database: RwLock::new(Some(opener()?)),
            opener,
            board_id: Uuid::nil(),
            place,
        };
        log.board_id = log.read_board_id()?;
        Ok(log)
    }

    /// Refuses a file of another format.
    fn read_board_id(&self) -> Result<Uuid> {
        let identity = self.meta_row(IDENTITY)?;
        match identity.and_then(|bytes| codec::unseal(&bytes)) {
            Some((FORMAT, id)) => Ok(Uuid::from_bytes(id)),
            Some((format, _)) => Err(codec::newer(&format!("format {format},"))),
            None => Err(Error::damaged("it does not say which format it has")),
        }
    }

    pub(super) fn journal_use(&self) -> Result<JournalUse> {
        match self.meta_row(JOURNAL_IN_USE)? {
            Some(_) => Ok(JournalUse::Needed),
            None => Ok(JournalUse::Unneeded),
        }
    }

    pub(super) fn set_journal_use(&self, journal_use: JournalUse) -> Result<()> {
        self.with_database(|database| {
            let write = database.begin_write()?;
            let mut meta = write.open_table(META)?;
            match journal_use {
                JournalUse::Needed => meta.insert(JOURNAL_IN_USE, &[][..])?,
                JournalUse::Unneeded => meta.remove(JOURNAL_IN_USE)?,
            };
            drop(meta);
            Ok(write.commit()?)
        })
    }

    fn meta_row(&self, key: u64) -> Result<Option<Vec<u8>>> {
        self.with_database(|database| {
            let meta = database.begin_read()?.open_table(META)?;
            Ok(meta.get(key)?.map(|row| row.value().to_vec()))
        })
    }

    fn with_database<T>(
        &self,
        call: impl FnOnce(&Database) -> Result<T, redb::Error>,
    ) -> Result<T> {
        let database = self.database.read().unwrap_or_else(PoisonError::into_inner);
        guarded(|| call(database.as_ref().ok_or(redb::Error::DatabaseClosed)?))
    }

    fn database_mut(&self) -> RwLockWriteGuard<'_, Option<Database>> {
        self.database
            .write()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl EventLog for RedbLog {
    fn board_id(&self) -> Uuid {
        self.board_id
    }

    fn append(&self, frames: &[KeyedFrame], _head: Head) -> Result<()> {
        self.with_database(|database| {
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

    fn frame_at(&self, seq: Seq) -> Result<Option<KeyedFrame>> {
        self.with_database(|database| {
            let table = database.begin_read()?.open_table(FRAMES)?;
            let Some(row) = table.range(..=seq)?.next_back() else {
                return Ok(None);
            };
            let (first, bytes) = row?;
            Ok(Some((first.value(), bytes.value().to_vec())))
        })
    }

    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Frames> {
        self.with_database(|database| {
            let table = database.begin_read()?.open_table(FRAMES)?;
            let mut frames = Frames::new();
            for row in table.range(seq..)?.take(limit) {
                let (first, bytes) = row?;
                frames.push((first.value(), bytes.value().to_vec()));
            }
            Ok(frames)
        })
    }

    fn reopen(&self) -> Result<()> {
        self.check_in_place()?;
        let mut database = self.database_mut();
        close_database(&mut database);
        *database = Some((self.opener)()?);
        Ok(())
    }

    fn check_in_place(&self) -> Result<()> {
        if let Some(place) = &self.place
            && place.is_lost()
        {
            let error = Error::damaged("its log was deleted or replaced while in use");
            return Err(error.at(place.path.display().to_string()));
        }
        Ok(())
    }

    fn close(&self) {
        close_database(&mut self.database_mut());
    }
}

impl Drop for RedbLog {
    fn drop(&mut self) {
        self.close();
    }
}

/// Finds the board's id in the raw bytes of a file that redb may not open.
pub fn find_board_id(file: &[u8]) -> Option<Uuid> {
    let sample = seal_identity(Uuid::nil());
    let (_format, id) = file
        .windows(sample.len())
        .filter(|row| row[0] == sample[0])
        .find_map(codec::unseal::<(u32, [u8; 16])>)?;
    Some(Uuid::from_bytes(id))
}

fn seal_identity(board: Uuid) -> Vec<u8> {
    codec::seal(&(FORMAT, board.into_bytes()))
}

fn open_file(path: &Path) -> Result<Database> {
    let file = File::options()
        .read(true)
        .write(true)
        .open(path)
        .map_err(|error| Error::io("open", path, error))?;
    // redb would turn a file that was cut to nothing into an empty database. If the length cannot
    // be read, redb fails to read it too, and reports that.
    if file.metadata().is_ok_and(|file| file.len() == 0) {
        return Err(Error::damaged("its log is an empty file"));
    }
    open_on(LogFile::new(file))
}

fn open_on(backend: impl StorageBackend) -> Result<Database> {
    guarded(|| {
        let database = Database::builder()
            .set_cache_size(CACHE_BYTES)
            .create_with_backend(backend)?;
        Ok(database)
    })
}

/// Closing writes to the file, so it can panic on damage like any other call.
fn close_database(slot: &mut Option<Database>) {
    let Some(database) = slot.take() else {
        return;
    };
    if let Err(error) = guarded(|| Ok(database.close()?)) {
        // Every commit was synced, so the next opening only has to repair the file, as after a
        // crash.
        tracing::debug!(%error, "the store was not closed cleanly");
    }
}
