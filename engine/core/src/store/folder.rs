//! The files of one store, and the lock that admits one process to them.
//!
//! A `Folder` is the proof that this process holds the lock. It opens the log, and keeps the two
//! small files beside it: the secret and the lease deadlines. `transfer` adds restores and moves.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use uuid::Uuid;

use super::backend::LogFile;
use super::blobs::Blobs;
use super::event_log::EventLog;
use super::head_note::HeadNote;
use super::journal::{JOURNAL_BYTES, Journaled};
use super::layout::{
    CACHE, EVENTS, EVENTS_DRAFT, HEAD, JOURNAL, LEASES, LOCK, MOVING, PAST_INDEX, SECRET,
};
use super::log::Log;
use super::place::Place;
use super::redb_log::RedbLog;
use super::replace::replace_private_file_durably;
use super::scratch;
use super::switch::{self, Switched};
use super::sync::sync_path;
use crate::codec;
use crate::error::{Error, ErrorKind, Result};
use crate::model::CardId;
use crate::system::boot_id;

/// A store's folder, locked by this process until the value is dropped.
pub struct Folder {
    pub(super) path: PathBuf,
    lock: File,
    resumed: Option<Switched>,
}

impl Folder {
    /// Whether a store was ever created here, even if its log is gone.
    pub fn holds_store(path: &Path) -> bool {
        switch::is_pending(path) || Self::holds_log(path) || path.join(HEAD).exists()
    }

    /// Whether a log is here, or will be once an interrupted restore or move has been finished.
    pub fn holds_log(path: &Path) -> bool {
        switch::brings_log(path) || path.join(EVENTS).exists()
    }

    /// Takes the store for this process, and finishes or clears away what a killed restore or move
    /// left in it. Without `create`, a folder that never held a store is refused.
    pub fn lock(path: &Path, create: bool) -> Result<Self> {
        if create {
            create_private_folder(path)?;
        } else if !Self::holds_store(path) {
            let message = format!("there is no store in {}", path.display());
            return Err(Error::unavailable(message));
        }
        let mut folder = Self {
            path: path.to_owned(),
            lock: take_lock(path)?,
            resumed: None,
        };
        scratch::remove_abandoned(path);
        folder.resumed = switch::finish(path)?;
        Ok(folder)
    }

    /// Frees the lock. Closing its file might not, because a child process between fork and exec
    /// shares the descriptor.
    pub fn unlock(&self) {
        // If this fails, the system still frees the lock when the last descriptor is closed.
        let _ = self.lock.unlock();
    }

    /// The restore or move that another process had decided, and that taking the lock finished.
    pub fn resumed(&self) -> Option<&Switched> {
        self.resumed.as_ref()
    }

    /// Creates an empty log and opens it. Opening never creates one, so that a lost log is never
    /// replaced by an empty one.
    pub fn create_log(&self, board: Uuid) -> Result<Log> {
        let plain = self.create_plain_log(board)?;
        // The file must be closed before it is opened again with its journal.
        drop(plain);
        self.open_log()
    }

    /// Creates a log without a journal, so that a copy is whole in one file.
    pub(super) fn create_plain_log(&self, board: Uuid) -> Result<Log> {
        let draft = self.path.join(EVENTS_DRAFT);
        let events = self.path.join(EVENTS);
        // There is a draft only after a crash. If it stays, creating the new one reports that.
        let _ = fs::remove_file(&draft);
        RedbLog::create(&draft, board)?;
        let failed = |error| Error::io("create the store in", &self.path, error);
        fs::rename(&draft, &events).map_err(failed)?;
        sync_path(&self.path).map_err(failed)?;
        self.watch(Arc::new(RedbLog::open(events)?))
    }

    /// Refuses a store whose move to or from a database was interrupted.
    pub fn require_not_moving(path: &Path) -> Result<()> {
        let mark = path.join(MOVING);
        if !mark.exists() {
            return Ok(());
        }
        let hint = format!(
            "run it again, with `store.url` set; if the database is gone for good, \
             remove `store.url` and delete {}",
            mark.display()
        );
        Err(Error::unavailable("a `relevo store move` has not finished").with_hint(hint))
    }

    /// Opens the log, unless it is damaged or in the middle of a move.
    pub fn open_log(&self) -> Result<Log> {
        Self::require_not_moving(&self.path)?;
        self.open_log_to_move()
    }

    /// Opens the log even in the middle of a move, only to read it.
    pub fn open_log_to_move(&self) -> Result<Log> {
        let events = self.path.join(EVENTS);
        self.open_with_journal(&events)
            .map_err(|error| error.at(events.display().to_string()))
    }

    fn open_with_journal(&self, events: &Path) -> Result<Log> {
        // If it cannot be told whether the file exists, opening it reports the cause.
        if let Ok(false) = events.try_exists() {
            return Err(Error::damaged(
                "its log is gone, or is in a database that `store.url` no longer names",
            ));
        }
        let redb = RedbLog::open(events.to_owned())?;
        let journal_path = self.path.join(JOURNAL);
        let is_journal_new = !journal_path.exists();
        let journal = LogFile::new(open_for_writing(&journal_path)?);
        if is_journal_new {
            sync_path(&self.path).map_err(|error| Error::io("sync", &self.path, error))?;
        }
        let journaled = Journaled::open(redb, journal, JOURNAL_BYTES)?;
        let log = self.watch(Arc::new(journaled.at(Place::of(journal_path)?)))?;
        log.attach_files(Arc::new(Blobs::in_store(&self.path)));
        Ok(log)
    }

    /// Refuses a log that has lost what this folder has seen in it, and notes its head from now on.
    pub fn watch(&self, storage: Arc<dyn EventLog>) -> Result<Log> {
        let mut log = Log::over(storage);
        let note = HeadNote::new(open_for_writing(&self.path.join(HEAD))?);
        let noted = note.read();
        let head = log.head()?;
        if noted != Some(head) {
            if let Some(noted) = noted {
                log.require_history(noted)?;
            }
            note.write(head);
        }
        log.note = Some(Arc::new(note));
        Ok(log)
    }

    /// Where the snapshot is kept.
    pub fn cache_path(&self) -> PathBuf {
        self.path.join(CACHE)
    }

    /// Where the index of the past is kept.
    pub(crate) fn past_index_path(&self) -> PathBuf {
        self.path.join(PAST_INDEX)
    }

    /// The key that signs tokens. Losing it only voids the tokens in use, so one that is missing or
    /// has the wrong length is replaced.
    pub fn secret_bytes(&self) -> Result<[u8; 32]> {
        let path = self.path.join(SECRET);
        let stored = match fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(Error::io("read", &path, error)),
        };
        if let Ok(key) = stored.try_into() {
            return Ok(key);
        }
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|error| Error::io("make", &path, error))?;
        self.save_secret(key)?;
        Ok(key)
    }

    /// Replaces the key that signs tokens, durably.
    pub fn save_secret(&self, key: [u8; 32]) -> Result<()> {
        let path = self.path.join(SECRET);
        replace_private_file_durably(&path, &key).map_err(|error| Error::io("write", &path, error))
    }

    /// The deadline of each card's lease, if the last holder closed cleanly since this boot. Any
    /// other lease starts afresh.
    pub fn take_leases(&self) -> Vec<(CardId, u64)> {
        let path = self.path.join(LEASES);
        // Without the file each lease gets a fresh term, which is always safe.
        let Ok(bytes) = fs::read(&path) else {
            return Vec::new();
        };
        // The file is removed so that these deadlines do not come back after a crash. If they do,
        // a card is at worst rescued early, which is no reason to refuse the store.
        if let Err(error) = fs::remove_file(&path) {
            tracing::debug!(%error, "cannot remove the saved lease deadlines");
        }
        match codec::unseal::<(String, _)>(&bytes) {
            Some((boot, deadlines)) if boot == boot_id() => deadlines,
            _ => Vec::new(),
        }
    }

    /// Leaves the deadline of each card's lease, in awake time, for the next holder.
    pub fn save_leases(&self, deadlines: &[(CardId, u64)]) {
        if deadlines.is_empty() {
            return;
        }
        let bytes = codec::seal(&(boot_id(), deadlines));
        if let Err(error) = fs::write(self.path.join(LEASES), bytes) {
            tracing::warn!(%error, "cannot save lease deadlines; each lease gets a fresh term");
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.unlock();
    }
}

fn create_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(|error| Error::io("create", path, error))
}

fn take_lock(store: &Path) -> Result<File> {
    let lock = open_for_writing(&store.join(LOCK))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(Error::new(
            ErrorKind::Busy,
            "another process holds the store",
        )),
        Err(TryLockError::Error(error)) => Err(Error::io("lock", store, error)),
    }
}

fn open_for_writing(path: &Path) -> Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .map_err(|error| Error::io("open", path, error))
}
