//! Removes the logs and recorded files that are past their retention, and the worktrees of merged cards.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use chrono::{DateTime, Utc};
use relevo_core::internal::{Command, Now, Source};
use relevo_core::{Actor, Change, Error, Result};
use relevo_protocol::board::{Collected, Collection};
use relevo_runner::AttemptFolder;
use walkdir::WalkDir;

use crate::board::OpenBoard;
use crate::branches::remove_merged_worktrees;
use crate::locking::lock;
use crate::record;
use crate::retention::Expiry;
use crate::supervisor::{EVERY_SECOND, Service};

const DAILY: Duration = Duration::from_secs(86_400);

/// The service that cleans up. Clones take turns.
#[derive(Clone)]
pub struct Collector {
    pub board: Arc<OpenBoard>,
    turn: Arc<Mutex<()>>,
}

impl Service for Collector {
    fn name(&self) -> &'static str {
        "collector"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        // Broken settings have their own alert, and the collection waits for them to be corrected.
        if self.board.workspace.settings.problem().is_some() {
            return Ok(EVERY_SECOND);
        }
        self.collect(&Actor::engine(), &Collection { dry_run: false })?;
        Ok(DAILY)
    }

    /// It reads every card that has a log.
    fn patience(&self) -> Duration {
        Duration::from_secs(3600)
    }
}

impl Collector {
    /// Its first pass collects at once.
    pub fn new(board: Arc<OpenBoard>) -> Self {
        Self {
            board,
            turn: Arc::default(),
        }
    }

    /// Removes what has expired, and records how much that was.
    pub fn collect(&self, actor: &Actor, collection: &Collection) -> Result<Collected> {
        let _turn = lock(&self.turn);
        let board = &self.board;
        let store = &board.workspace.store;
        let failed = |error| Error::io("clean up in", store, error);
        let attempts: Vec<_> = AttemptFolder::all_in(store).collect();
        let worktrees = remove_merged_worktrees(board, collection.dry_run)?;
        let mut gone = Collected {
            worktrees,
            ..Collected::default()
        };
        // The log of a busy queue is long, and need not be read if nothing could go.
        let definitions = board
            .engine
            .look(|state| state.definitions().cloned())?
            .unwrap_or_default();
        let is_a_definition =
            |hash: &blake3::Hash| definitions.values().any(|known| *known == hash.to_string());
        if attempts.is_empty()
            && board
                .blobs
                .hashes()
                .map_err(failed)?
                .iter()
                .all(is_a_definition)
        {
            return Ok(gone);
        }
        // The retention that was meant may be longer than the one in force.
        if let Some(problem) = board.workspace.settings.problem() {
            return Err(problem);
        }
        // A content passes from a ledger to an event, so the ledgers are read before the log.
        let mut in_ledgers = Vec::new();
        record::read_ledgers(board, |ledger| {
            let contents = ledger.contents(&board.workspace.root);
            in_ledgers.extend(contents.into_iter().map(|(_, hash)| hash))
        })?;
        let mut expiry = Expiry::find(&board.engine, board.settings().retention, attempts)?;
        expiry.needed.extend(in_ledgers);
        if !collection.dry_run {
            record::remove_unused_ledgers(board, expiry.unused_since)?;
        }
        let removal = self.remove(&expiry, collection, &mut gone).map_err(failed);
        // What went before a failure is recorded too, but a failure that repeats adds no events.
        let is_worth_recording = removal.is_ok() || gone.logs + gone.files > 0;
        if !collection.dry_run && is_worth_recording {
            let collected = Change::Collected {
                logs: gone.logs,
                files: gone.files,
                bytes: gone.bytes,
            };
            board.engine.command(actor, Command::Announce(collected))?;
        }
        removal?;
        Ok(gone)
    }

    fn remove(
        &self,
        expiry: &Expiry,
        collection: &Collection,
        gone: &mut Collected,
    ) -> io::Result<()> {
        for &attempt in &expiry.attempts {
            let folder = self.board.folder(attempt);
            let bytes = size_of_folder(folder.path());
            if !collection.dry_run {
                // It removes a link, never what the link points to.
                fs::remove_dir_all(folder.path())?;
            }
            gone.logs += 1;
            gone.bytes += bytes;
        }
        let cutoff = DateTime::<Utc>::from(expiry.stored_before).into();
        for hash in self.board.blobs.hashes()? {
            if expiry.needed.contains(&hash) {
                continue;
            }
            if let Some(bytes) =
                self.board
                    .blobs
                    .erase_if_older(&hash, cutoff, collection.dry_run)?
            {
                gone.files += 1;
                gone.bytes += bytes;
            }
        }
        Ok(())
    }
}

/// Only for the report, so a file that cannot be examined counts as empty.
fn size_of_folder(folder: &Path) -> u64 {
    let files = WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files
        .filter_map(|file| file.metadata().ok())
        .map(|file| file.len())
        .sum()
}
