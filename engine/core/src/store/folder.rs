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
use super::switch::{self, Plan, Staging, Switched};
use super::{EventLog, Journaled, Log, Scratch, SyncScope, codec, scratch, sync, sync_path};
use crate::error::{Error, ErrorKind, Result};
use crate::model::CardId;
use crate::system::boot_id;

pub(super) const EVENTS: &str = "events.redb";
pub(super) const JOURNAL: &str = "journal";
const HEAD: &str = "head";
const SECRET: &str = "secret";
const CACHE: &str = "cache.redb";
const LEASES: &str = "leases";
const ATTEMPTS: &str = "attempts";
const BLOBS: &str = "blobs";
/// Until when a server on a database may keep its attempts running.
const LEAD: &str = "lease";
/// It exists while the log may have an open twin in a database, so that the two never both take events.
pub(super) const MOVING: &str = "moving";
/// What belongs to one log. Since that includes the secret, no token of one board works on the next.
const LOG_ENTRIES: [&str; 7] = [CACHE, LEASES, SECRET, HEAD, JOURNAL, EVENTS, MOVING];

pub struct Folder {
    path: PathBuf,
    lock: File,
    resumed: Option<Switched>,
}

impl Folder {
    /// Whether a store was ever created here, even if its log is gone.
    pub fn holds_store(path: &Path) -> bool {
        switch::is_pending(path) || Self::holds_log(path) || path.join(HEAD).exists()
    }

    pub fn holds_log(path: &Path) -> bool {
        switch::brings_log(path) || path.join(EVENTS).exists()
    }

    /// Takes the store for this process, and finishes or clears away what a killed restore or move left in it.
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
            Ok(()) => {
                let mut folder = Self {
                    path: path.to_owned(),
                    lock,
                    resumed: None,
                };
                scratch::remove_abandoned(path);
                folder.resumed = switch::finish(path)?;
                Ok(folder)
            }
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

    /// The restore or move that another process had decided, and that taking the lock finished.
    pub fn resumed(&self) -> Option<&Switched> {
        self.resumed.as_ref()
    }

    /// A place to gather a board that is to replace this one.
    pub fn stage(&self) -> Result<Staging> {
        Staging::inside(&self.path)
    }

    /// Puts a staged backup in place. The old attempts leave with their permits, which ends any that still run.
    pub fn restore(&self, staging: Staging) -> Result<Switched> {
        let plan = Plan {
            leaving: names(LOG_ENTRIES.into_iter().chain([ATTEMPTS])),
            aside: self.has_board().then(|| dated("replaced")),
            arriving: names([ATTEMPTS, EVENTS]),
        };
        staging.switch(&self.path, plan)
    }

    /// Whether there is anything to lose: a log that has events, or one that cannot be read.
    pub fn has_board(&self) -> bool {
        let is_empty = || {
            self.open_log()
                .and_then(|log| log.head())
                .is_ok_and(|head| head.seq() == 0)
        };
        Self::holds_store(&self.path) && !is_empty()
    }

    /// Puts a staged copy of a database's board in place. It cannot be opened until `end_move`.
    pub fn move_in(&self, staging: Staging, secret: [u8; 32]) -> Result<()> {
        let staged = Self::lock(&staging.path(), false)?;
        staged.save_secret(secret)?;
        staged.begin_move()?;
        drop(staged);
        let plan = Plan {
            leaving: names(LOG_ENTRIES.into_iter().chain([LEAD])),
            aside: None,
            arriving: names([MOVING, SECRET, HEAD, EVENTS]),
        };
        staging.switch(&self.path, plan).map(drop)
    }

    /// Sets the log aside once the board lives in a database, which ends the move, and returns where it is. The note of
    /// its head stays, since it is the same board.
    pub fn move_out(&self) -> Result<PathBuf> {
        let aside = dated("moved");
        let plan = Plan {
            leaving: names([EVENTS, JOURNAL, BLOBS, MOVING]),
            aside: Some(aside.clone()),
            arriving: Vec::new(),
        };
        self.stage()?.switch(&self.path, plan)?;
        Ok(self.path.join(aside))
    }

    /// Stops the log from being opened, before its copy in a database is.
    pub fn begin_move(&self) -> Result<()> {
        let mark = self.path.join(MOVING);
        fs::write(&mark, "")
            .and_then(|()| sync_path(&self.path))
            .map_err(|error| Error::io("write", &mark, error))
    }

    /// Lets the log be opened, once its copy in a database is closed.
    pub fn end_move(&self) -> Result<()> {
        let mark = self.path.join(MOVING);
        if !self.is_moving() {
            return Ok(());
        }
        fs::remove_file(&mark)
            .and_then(|()| sync_path(&self.path))
            .map_err(|error| Error::io("remove", &mark, error))
    }

    /// Whether a move has begun and not ended.
    pub fn is_moving(&self) -> bool {
        self.path.join(MOVING).exists()
    }

    /// Refuses a store whose move to or from a database was interrupted.
    pub fn require_not_moving(path: &Path) -> Result<()> {
        let mark = path.join(MOVING);
        if !mark.exists() {
            return Ok(());
        }
        Err(Error::unavailable("a `relevo store move` has not finished").with_hint(format!(
            "run it again, with `store.url` set; if the database is gone for good, remove `store.url` and delete {}",
            mark.display()
        )))
    }

    /// Opens the log, unless it is damaged or in the middle of a move.
    pub fn open_log(&self) -> Result<Log> {
        Self::require_not_moving(&self.path)?;
        self.open_log_to_move()
    }

    /// Opens the log even in the middle of a move, only to read it.
    pub fn open_log_to_move(&self) -> Result<Log> {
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
            let scratch = Scratch::inside(&self.path)?;
            let mut draft = tempfile::NamedTempFile::new_in(scratch.path())?;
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

fn names<'a>(entries: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    entries.into_iter().map(str::to_owned).collect()
}

fn dated(word: &str) -> String {
    format!("{word}-{}", chrono::Utc::now().format("%Y%m%dT%H%M%S%.3f"))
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
