//! The newest commits, in a file of their own until they move to redb in bulk.
//!
//! A commit of redb's writes eight scattered pages, and takes five times as long to sync as one
//! write to this file. So commits are written to one half of the file, while a thread moves those
//! in the other half to redb. After a clean close the file is empty.
//!
//! redb records that the journal is in use before the first commit goes here, and until the last
//! has moved. So a log whose journal was lost after a crash is refused, and is never taken for a
//! shorter history.

use std::borrow::Cow;
use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use redb::{BackendError, StorageBackend};
use uuid::Uuid;

use super::background::Background;
use super::event_log::EventLog;
use super::frame::{Frame, Frames, Head, KeyedFrame};
use super::guard::guarded;
use super::journal_format;
use super::place::Place;
use super::redb_log::{JournalUse, RedbLog};
use crate::error::{Error, Result};
use crate::model::Seq;

/// The size of the journal of a store on a real disk.
pub const JOURNAL_BYTES: u64 = 4 << 20;
/// Filling the file costs about as much as this many commits, which a short command never makes.
const COMMITS_BEFORE_USE: u32 = 10;
/// Linux caches a file in pieces as large as its first writes, and a small write into a large piece
/// is slow. A journal's size is a multiple of this.
const FILLED_AT_ONCE: usize = 16 << 10;
/// Joining a commit to the tail saves a sync, and copies it. For a large import the memory matters more.
const MOST_FRAMES_COPIED: usize = 256;

/// A log in redb, with a journal in front of it.
pub struct Journaled<F> {
    shared: Arc<Shared>,
    file: F,
    size: u64,
    /// `None` on a simulated disk.
    place: Option<Place>,
    writing: Mutex<Writing>,
}

/// What the thread that moves commits to redb needs too.
struct Shared {
    redb: RedbLog,
    /// The frames that the file has and redb has not.
    tail: RwLock<Frames>,
}

/// What only appends need. Readers never wait for it.
#[derive(Default)]
struct Writing {
    room: Room,
    /// The thread that moves the other half to redb.
    mover: Option<Background>,
    /// How many commits have gone straight to redb.
    direct_commits: u32,
    /// What redb has recorded about the journal.
    recorded_use: JournalUse,
}

/// Where the file can take the next commit.
#[derive(Default)]
enum Room {
    /// Nowhere, because the file does not have its size yet.
    #[default]
    Unfilled,
    /// Nowhere, until a commit has taken the whole tail to redb.
    AwaitingDrain,
    /// In what is left of the half in use.
    Free(Range<u64>),
}

impl Shared {
    fn tail(&self) -> RwLockReadGuard<'_, Frames> {
        self.tail.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn tail_mut(&self) -> RwLockWriteGuard<'_, Frames> {
        self.tail.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves the first `count` frames of the tail to redb, in one commit with `more`.
    fn drain(&self, count: usize, more: &[KeyedFrame]) -> Result<()> {
        let frames = match count {
            0 => Cow::Borrowed(more),
            _ => Cow::Owned([&self.tail()[..count], more].concat()),
        };
        let Some((first, bytes)) = frames.last().cloned() else {
            return Ok(());
        };
        let head = Frame::parse(first, bytes)?.head;
        self.redb.append(&frames, head)?;
        self.tail_mut().drain(..count);
        Ok(())
    }
}

impl<F: StorageBackend> Journaled<F> {
    /// Takes in the commits that `file` has and `redb` lacks. In use, the file has `size` bytes.
    pub fn open(redb: RedbLog, file: F, size: u64) -> Result<Self> {
        let shared = Shared {
            redb,
            tail: RwLock::default(),
        };
        let journaled = Self {
            shared: Arc::new(shared),
            file,
            size,
            place: None,
            writing: Mutex::default(),
        };
        journaled.recover()?;
        Ok(journaled)
    }

    /// Says where the file is, so that its deletion is noticed.
    pub(super) fn at(self, place: Place) -> Self {
        Self {
            place: Some(place),
            ..self
        }
    }

    /// Forgets what is in memory, and reads the tail from the file.
    fn recover(&self) -> Result<()> {
        let redb_head = match self.shared.redb.frame_at(Seq::MAX)? {
            Some((first, bytes)) => Frame::parse(first, bytes)?.head,
            None => Head::default(),
        };
        let length = guarded(|| Ok(self.file.len()?))?.min(self.size);
        let is_filled = length == self.size;
        let recorded_use = self.shared.redb.journal_use()?;
        if recorded_use == JournalUse::Needed && !is_filled {
            return Err(journal_lost(redb_head));
        }
        let bytes = self.read_synced(length)?;
        let tail = journal_format::frames_after(redb_head, &bytes)?;
        *self.shared.tail_mut() = tail;
        let room = if is_filled {
            Room::AwaitingDrain
        } else {
            Room::Unfilled
        };
        *self.writing() = Writing {
            room,
            recorded_use,
            ..Writing::default()
        };
        Ok(())
    }

    /// What is read here gets acted on, so it must be on the disk and not only in the system's
    /// cache.
    fn read_synced(&self, length: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        if length > 0 {
            guarded(|| {
                self.file.sync_data()?;
                self.file.read(0, &mut bytes)?;
                Ok(())
            })?;
        }
        Ok(bytes)
    }

    /// Takes room for a commit of this length and returns its offset, unless the commit must go
    /// straight to redb.
    fn reserve(&self, writing: &mut Writing, length: u64) -> Result<Option<u64>> {
        let half = self.size / 2;
        let Room::Free(free) = &mut writing.room else {
            return Ok(None);
        };
        if length > half {
            return Ok(None);
        }
        if free.start + length > free.end {
            // The other half may be overwritten only once all its commits are in redb.
            Background::finish_any(&mut writing.mover)?;
            writing.mover = Some(self.start_mover()?);
            *free = if free.end == half {
                half..self.size
            } else {
                0..half
            };
        }
        let offset = free.start;
        free.start += length;
        Ok(Some(offset))
    }

    fn start_mover(&self) -> Result<Background> {
        let shared = self.shared.clone();
        let count = shared.tail().len();
        Background::start(move || shared.drain(count, &[]))
    }

    fn append_to_file(
        &self,
        writing: &mut Writing,
        offset: u64,
        frames: &[KeyedFrame],
    ) -> Result<()> {
        self.record_use(writing, JournalUse::Needed)?;
        let commit = journal_format::encode(frames);
        guarded(|| {
            self.file.write(offset, &commit)?;
            self.file.sync_data()?;
            Ok(())
        })?;
        self.shared.tail_mut().extend_from_slice(frames);
        Ok(())
    }

    /// The tail goes along, which leaves the whole file free for the commits that follow.
    fn append_to_redb(&self, writing: &mut Writing, frames: &[KeyedFrame]) -> Result<()> {
        self.drain_all(writing, frames)?;
        writing.direct_commits += 1;
        if matches!(writing.room, Room::Unfilled) {
            if !writing.direct_commits.is_multiple_of(COMMITS_BEFORE_USE) {
                return Ok(());
            }
            if let Err(error) = self.fill() {
                // Only speed is lost: commits go on to redb, and a later one tries again.
                tracing::debug!(?error, "cannot fill the journal");
                self.truncate();
                return Ok(());
            }
        }
        writing.room = Room::Free(0..self.size / 2);
        Ok(())
    }

    fn drain_all(&self, writing: &mut Writing, more: &[KeyedFrame]) -> Result<()> {
        Background::finish_any(&mut writing.mover)?;
        let count = self.shared.tail().len();
        if more.len() > MOST_FRAMES_COPIED {
            self.shared.drain(count, &[])?;
            return self.shared.drain(0, more);
        }
        self.shared.drain(count, more)
    }

    fn record_use(&self, writing: &mut Writing, journal_use: JournalUse) -> Result<()> {
        if writing.recorded_use != journal_use {
            self.shared.redb.set_journal_use(journal_use)?;
            writing.recorded_use = journal_use;
        }
        Ok(())
    }

    /// Makes redb whole without the journal.
    fn retire(&self, writing: &mut Writing) -> Result<()> {
        self.drain_all(writing, &[])?;
        self.record_use(writing, JournalUse::Unneeded)
    }

    /// Gives the file its size with real zeros, because a sync after a write into a hole costs
    /// twice as much.
    fn fill(&self) -> Result<(), BackendError> {
        self.file.set_len(self.size)?;
        for offset in (0..self.size).step_by(FILLED_AT_ONCE) {
            self.file.write(offset, &[0; FILLED_AT_ONCE])?;
        }
        self.file.sync_data()
    }

    /// Gives back the space of a file that holds nothing which redb lacks.
    fn truncate(&self) {
        // If the bytes stay, they do not link to redb's head, and the next opening ignores them.
        let _ = self.file.set_len(0);
    }

    fn writing(&self) -> MutexGuard<'_, Writing> {
        self.writing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<F: StorageBackend> EventLog for Journaled<F> {
    fn board_id(&self) -> Uuid {
        self.shared.redb.board_id()
    }

    fn append(&self, frames: &[KeyedFrame], _head: Head) -> Result<()> {
        self.check_in_place()?;
        let mut writing = self.writing();
        let length = journal_format::encoded_length(frames) as u64;
        match self.reserve(&mut writing, length)? {
            Some(offset) => self.append_to_file(&mut writing, offset, frames),
            None => self.append_to_redb(&mut writing, frames),
        }
    }

    fn frame_at(&self, seq: Seq) -> Result<Option<KeyedFrame>> {
        let tail = self.shared.tail();
        let end = tail.partition_point(|(first, _)| *first <= seq);
        if let Some(frame) = tail[..end].last() {
            return Ok(Some(frame.clone()));
        }
        // The writer must not wait for a read of redb.
        drop(tail);
        self.shared.redb.frame_at(seq)
    }

    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Frames> {
        let tail = self.shared.tail();
        if tail.first().is_some_and(|(first, _)| *first <= seq) {
            let start = tail.partition_point(|(first, _)| *first < seq);
            return Ok(tail[start..].iter().take(limit).cloned().collect());
        }
        drop(tail);
        self.shared.redb.frames_from(seq, limit)
    }

    fn reopen(&self) -> Result<()> {
        // This waits for the mover. Its result does not matter: recovery reads what it achieved.
        self.writing().mover = None;
        self.shared.redb.reopen()?;
        self.recover()
    }

    /// If only the journal was deleted, its commits are still in memory. They go to redb, as will
    /// all that follow.
    fn check_in_place(&self) -> Result<()> {
        self.shared.redb.check_in_place()?;
        if self.place.as_ref().is_some_and(Place::is_lost) {
            let mut writing = self.writing();
            writing.room = Room::AwaitingDrain;
            self.retire(&mut writing)?;
        }
        Ok(())
    }

    fn close(&self) {
        let mut writing = self.writing();
        match self.retire(&mut writing) {
            Ok(()) => {
                let room = mem::take(&mut writing.room);
                if !matches!(room, Room::Unfilled) {
                    self.truncate();
                }
            }
            // Nothing is lost: the file keeps its commits, as after a crash.
            Err(error) => tracing::debug!(%error, "the journal was not emptied"),
        }
        self.shared.redb.close();
    }
}

fn journal_lost(redb_head: Head) -> Error {
    let message = format!(
        "it was not closed cleanly and its journal is gone or cut short, \
         so events after {} may be missing",
        redb_head.seq
    );
    Error::damaged(message).with_hint(
        "put `journal` back or restore a backup; or accept the loss with \
         `relevo backup --salvage FILE`, then `relevo restore FILE --force`",
    )
}
