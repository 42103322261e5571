//! The log in a redb file.
//!
//! One table holds the frames under their first sequence numbers. Another holds the format, the
//! board's id, and whether the journal is in use. Every call into redb is guarded, because redb
//! panics on many kinds of damage.

use std::fs::File;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use redb::{ReadTransaction, ReadableTable, StorageBackend, TableDefinition};
use uuid::Uuid;

use super::event_log::EventLog;
use super::frame::{Frames, Head, KeyedFrame};
use super::guard::guarded;
use super::place::Place;
use super::redb_file::RedbFile;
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

/// A log in one redb file.
pub struct RedbLog {
    file: RedbFile,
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
        create_in(&RedbFile::in_file(file, CACHE_BYTES), board)
    }

    /// Creates an empty log on a simulated disk, and closes it.
    pub fn create_on(backend: impl StorageBackend + Clone, board: Uuid) -> Result<()> {
        create_in(&simulated_file(backend), board)
    }

    /// Opens the log in an existing file.
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let file = RedbFile::in_file(open_file(&path)?, CACHE_BYTES);
        Self::open_in(file, Some(Place::of(path)?))
    }

    /// Opens the log on a simulated disk.
    pub fn on_backend(backend: impl StorageBackend + Clone) -> Result<Self> {
        Self::open_in(simulated_file(backend), None)
    }

    fn open_in(file: RedbFile, place: Option<Place>) -> Result<Self> {
        // The value exists before the id is read, so that a failure closes the file under guard.
        let mut log = Self {
            file,
            board_id: Uuid::nil(),
            place,
        };
        guarded(|| log.file.open())?;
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
        guarded(|| {
            self.file.write(|write| {
                let mut meta = write.open_table(META)?;
                match journal_use {
                    JournalUse::Needed => meta.insert(JOURNAL_IN_USE, &[][..])?,
                    JournalUse::Unneeded => meta.remove(JOURNAL_IN_USE)?,
                };
                Ok(())
            })
        })
    }

    fn meta_row(&self, key: u64) -> Result<Option<Vec<u8>>> {
        self.read(|read| {
            Ok(read
                .open_table(META)?
                .get(key)?
                .map(|row| row.value().to_vec()))
        })
    }

    fn read<T>(&self, read: impl FnOnce(&ReadTransaction) -> Result<T, redb::Error>) -> Result<T> {
        guarded(|| self.file.read(read))
    }
}

impl EventLog for RedbLog {
    fn board_id(&self) -> Uuid {
        self.board_id
    }

    fn append(&self, frames: &[KeyedFrame], _head: Head) -> Result<()> {
        guarded(|| {
            self.file.write(|write| {
                let mut table = write.open_table(FRAMES)?;
                let mut end = table.upper_bound_mut(Bound::<u64>::Unbounded)?;
                for (first, bytes) in frames {
                    end.insert_before(first, &bytes[..])?;
                }
                Ok(end.close()?)
            })
        })
    }

    fn frame_at(&self, seq: Seq) -> Result<Option<KeyedFrame>> {
        self.read(|read| {
            let table = read.open_table(FRAMES)?;
            let Some(row) = table.range(..=seq)?.next_back() else {
                return Ok(None);
            };
            let (first, bytes) = row?;
            Ok(Some((first.value(), bytes.value().to_vec())))
        })
    }

    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Frames> {
        self.read(|read| {
            let table = read.open_table(FRAMES)?;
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
        self.close();
        guarded(|| self.file.open())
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

    /// Closing writes to the file, so it can panic on damage like any other call.
    fn close(&self) {
        if let Err(error) = guarded(|| self.file.close()) {
            // Every commit was synced, so the next opening only has to repair the file, as after a
            // crash.
            tracing::debug!(%error, "the store was not closed cleanly");
        }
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

fn open_file(path: &Path) -> Result<File> {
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
    Ok(file)
}

fn simulated_file(backend: impl StorageBackend + Clone) -> RedbFile {
    RedbFile::on(move || Ok(backend.clone()), CACHE_BYTES)
}

fn create_in(file: &RedbFile, board: Uuid) -> Result<()> {
    let identity = seal_identity(board);
    guarded(|| {
        file.open()?;
        file.write(|write| {
            write.open_table(FRAMES)?;
            write.open_table(META)?.insert(IDENTITY, &identity[..])?;
            Ok(())
        })?;
        file.close()
    })
}
