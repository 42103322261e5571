//! The files of one store, and the lock that admits one process to them.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use uuid::Uuid;

use super::backend::LogFile;
use super::head_note::HeadNote;
use super::journal::JOURNAL_BYTES;
use super::place::Place;
use super::redb_log::RedbLog;
use super::{EventLog, Journaled, Log, SyncScope, codec, sync, sync_path};
use crate::error::{Error, ErrorKind, Result};
use crate::model::CardId;
use crate::system::boot_id;

pub(super) const EVENTS: &str = "events.redb";
pub(super) const JOURNAL: &str = "journal";
const HEAD: &str = "head";
const SECRET: &str = "secret";
const CACHE: &str = "cache.redb";
const LEASES: &str = "leases";

pub struct Folder {
    path: PathBuf,
    lock: File,
}

impl Folder {
    /// Whether a store was ever created here, even if its log is gone.
    pub fn holds_store(path: &Path) -> bool {
        Self::holds_log(path) || path.join(HEAD).exists()
    }

    pub fn holds_log(path: &Path) -> bool {
        path.join(EVENTS).exists()
    }

    pub fn lock(path: &Path, create: bool) -> Result<Self> {
        if create {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(path)
                .map_err(|e| Error::io("create", path, e))?;
        } else if !Self::holds_store(path) {
            return Err(Error::unavailable(format!(
                "there is no store in {}",
                path.display()
            )));
        }
        let lock = open_for_writing(&path.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self {
                path: path.to_owned(),
                lock,
            }),
            Err(TryLockError::WouldBlock) => Err(Error::new(
                ErrorKind::Busy,
                "another process holds the store",
            )),
            Err(TryLockError::Error(error)) => Err(Error::io("lock", path, error)),
        }
    }

    /// The only way that a log comes to exist, so that a lost one is never replaced by an empty one.
    pub fn create_log(&self, board: Uuid) -> Result<Log> {
        self.create_plain_log(board)
            .map(drop)
            .and_then(|()| self.open_log())
    }

    /// Without a journal, so that a copy is whole in one file.
    pub(super) fn create_plain_log(&self, board: Uuid) -> Result<Log> {
        let draft = self.path.join("events.new");
        let _ = fs::remove_file(&draft);
        RedbLog::create(&draft, board)?;
        fs::rename(&draft, self.path.join(EVENTS))
            .and_then(|()| sync_path(&self.path))
            .map_err(|error| Error::io("create the store in", &self.path, error))?;
        self.watch(Arc::new(RedbLog::open(self.path.join(EVENTS))?))
    }

    /// Takes over the log of another store on the same disk. The old one goes to `aside`, with all that belongs to it;
    /// since that includes the secret, no token of the old board works on the new.
    pub fn replace_log(&self, from: &Path, aside: &Path) -> std::io::Result<()> {
        for name in [CACHE, LEASES, SECRET, HEAD, JOURNAL, EVENTS]
            .into_iter()
            .filter(|name| self.path.join(name).exists())
        {
            fs::create_dir_all(aside)?;
            fs::rename(self.path.join(name), aside.join(name))?;
        }
        fs::rename(from.join(EVENTS), self.path.join(EVENTS))?;
        sync_path(&self.path)
    }

    /// Once the board lives elsewhere. The note of its head stays, since it is the same board.
    pub fn set_log_aside(&self, aside: &Path) -> std::io::Result<()> {
        fs::create_dir_all(aside)?;
        for name in [EVENTS, JOURNAL, "blobs"]
            .into_iter()
            .filter(|name| self.path.join(name).exists())
        {
            fs::rename(self.path.join(name), aside.join(name))?;
        }
        sync_path(&self.path)
    }

    pub fn open_log(&self) -> Result<Log> {
        let path = self.path.join(EVENTS);
        self.open_checked(&path)
            .map_err(|error| error.at(path.display().to_string()))
    }

    fn open_checked(&self, path: &Path) -> Result<Log> {
        if let Ok(false) = path.try_exists() {
            return Err(Error::damaged(
                "its log is gone, or is in a database that `store.url` no longer names",
            ));
        }
        let (log, journal) = (RedbLog::open(path.to_owned())?, self.path.join(JOURNAL));
        let (is_new, file) = (!journal.exists(), open_for_writing(&journal)?);
        if is_new {
            sync_path(&self.path).map_err(|error| Error::io("sync", &self.path, error))?;
        }
        self.watch(Arc::new(
            Journaled::open(log, LogFile::new(file), JOURNAL_BYTES)?.at(Place::of(journal)?),
        ))
    }

    /// Refuses a log that has lost what this folder has seen in it, and notes its head from now on.
    pub fn watch(&self, storage: Arc<dyn EventLog>) -> Result<Log> {
        let (mut log, note) = (
            Log::over(storage),
            HeadNote(open_for_writing(&self.path.join(HEAD))?),
        );
        let (noted, head) = (note.read(), log.head()?);
        if noted != Some(head) {
            noted.map(|noted| log.require_history(noted)).transpose()?;
            note.write(head);
        }
        log.note = Some(note.into());
        Ok(log)
    }

    /// A child process between fork and exec shares the descriptor, so closing it alone might not free the lock.
    pub fn unlock(&self) {
        let _ = self.lock.unlock();
    }

    pub fn cache_path(&self) -> PathBuf {
        self.path.join(CACHE)
    }

    /// Losing the secret only voids the tokens in use, so a missing one is replaced.
    pub fn secret_bytes(&self) -> Result<[u8; 32]> {
        let path = self.path.join(SECRET);
        match fs::read(&path).map(<[u8; 32]>::try_from) {
            Ok(Ok(key)) => return Ok(key),
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                return Err(Error::io("read", &path, error));
            }
            _ => {}
        }
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|error| Error::io("make", &path, error))?;
        self.save_secret(key).map(|()| key)
    }

    pub fn save_secret(&self, key: [u8; 32]) -> Result<()> {
        let path = self.path.join(SECRET);
        let write = || -> std::io::Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(&self.path)?;
            draft.write_all(&key)?;
            sync(draft.as_file(), SyncScope::All)?;
            draft.persist(&path)?;
            sync_path(&self.path)
        };
        write().map_err(|error| Error::io("write", &path, error))
    }

    /// The deadlines that the last holder left, if it closed cleanly since this boot. Any other lease starts afresh.
    pub fn take_leases(&self) -> Vec<(CardId, u64)> {
        let path = self.path.join(LEASES);
        let Ok(bytes) = fs::read(&path) else {
            return Vec::new();
        };
        let _ = fs::remove_file(&path);
        codec::unseal::<(String, _)>(&bytes)
            .filter(|(boot, _)| boot == boot_id())
            .unwrap_or_default()
            .1
    }

    pub fn save_leases(&self, deadlines: &[(CardId, u64)]) {
        if !deadlines.is_empty()
            && let Err(error) =
                fs::write(self.path.join(LEASES), codec::seal(&(boot_id(), deadlines)))
        {
            tracing::warn!(%error, "cannot save lease deadlines; each lease gets a fresh term");
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.unlock();
    }
}

fn open_for_writing(path: &Path) -> Result<File> {
    let file = OpenOptions::new()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path);
    file.map_err(|error| Error::io("open", path, error))
}
