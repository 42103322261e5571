//! Restoring a backup into a store, and moving a board between a store and a database.
//!
//! Each of these says which entries leave the folder and which arrive, and `switch` makes that
//! exchange all or nothing. During a move the folder holds a mark that keeps its log from being
//! opened, so that the log and its copy in the database never both take events.

use std::fs;
use std::path::PathBuf;

use super::folder::Folder;
use super::layout::{
    ATTEMPTS, BLOBS, CACHE, EVENTS, HEAD, JOURNAL, LEAD, LEASES, MOVING, PAST_INDEX, SECRET,
};
use super::switch::{Plan, Staging, Switched};
use super::sync::sync_path;
use crate::error::{Error, Result};

/// What belongs to one log. That includes the secret, so no token of one board works on the next.
const LOG_ENTRIES: [&str; 8] = [
    PAST_INDEX, CACHE, LEASES, SECRET, HEAD, JOURNAL, EVENTS, MOVING,
];

impl Folder {
    /// Makes a place to gather a board that is to replace this one.
    pub fn stage(&self) -> Result<Staging> {
        Staging::inside(&self.path)
    }

    /// Puts a staged backup in place. The old attempts leave with their permits, which ends any
    /// that still run.
    pub fn restore(&self, staging: Staging) -> Result<Switched> {
        let plan = Plan {
            leaving: names(LOG_ENTRIES.into_iter().chain([ATTEMPTS])),
            aside: self.has_board().then(|| dated_name("replaced")),
            arriving: names([ATTEMPTS, EVENTS]),
        };
        staging.switch(&self.path, plan)
    }

    /// Whether there is anything to lose: a log that has events, or one that cannot be read.
    pub fn has_board(&self) -> bool {
        if !Self::holds_store(&self.path) {
            return false;
        }
        match self.open_log().and_then(|log| log.head()) {
            Ok(head) => head.seq() > 0,
            // Whatever the cause, the log may hold events.
            Err(_) => true,
        }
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
        staging.switch(&self.path, plan)?;
        Ok(())
    }

    /// Sets the log aside once the board lives in a database, which ends the move, and returns
    /// where it is. The note of its head stays, since it is the same board.
    pub fn move_out(&self) -> Result<PathBuf> {
        let aside = dated_name("moved");
        let plan = Plan {
            leaving: names([EVENTS, JOURNAL, BLOBS, MOVING]),
            aside: Some(aside.clone()),
            arriving: Vec::new(),
        };
        self.stage()?.switch(&self.path, plan)?;
        Ok(self.path.join(aside))
    }

    /// Keeps the log from being opened. Call it before the copy in a database is opened.
    pub fn begin_move(&self) -> Result<()> {
        let mark = self.path.join(MOVING);
        let failed = |error| Error::io("write", &mark, error);
        fs::write(&mark, "").map_err(failed)?;
        sync_path(&self.path).map_err(failed)
    }

    /// Lets the log be opened again. Call it once the copy in a database is closed.
    pub fn end_move(&self) -> Result<()> {
        if !self.is_moving() {
            return Ok(());
        }
        let mark = self.path.join(MOVING);
        let failed = |error| Error::io("remove", &mark, error);
        fs::remove_file(&mark).map_err(failed)?;
        sync_path(&self.path).map_err(failed)
    }

    /// Whether a move has begun and not ended.
    pub fn is_moving(&self) -> bool {
        self.path.join(MOVING).exists()
    }
}

fn names<'a>(entries: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    entries.into_iter().map(str::to_owned).collect()
}

fn dated_name(word: &str) -> String {
    format!("{word}-{}", chrono::Utc::now().format("%Y%m%dT%H%M%S%.3f"))
}
