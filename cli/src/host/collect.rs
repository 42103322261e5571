//! Removing the logs and recorded files that are past their retention.

use std::sync::Mutex;
use std::time::Duration;
use std::{fs, io};

use relevo_core::internal::Command;
use relevo_core::{Actor, Change, Code, Error, Reason, Result};
use relevo_runner::AttemptFolder;
use relevo_service::alerts::{Finding, reconcile};
use relevo_service::retention::Expiry;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Host;

#[derive(Default, Serialize, Deserialize)]
pub struct Collected {
    pub logs: u64,
    pub files: u64,
    pub bytes: u64,
}

impl Host {
    pub fn collect(&self, actor: &Actor, dry_run: bool) -> Result<Collected> {
        static COLLECTING: Mutex<()> = Mutex::new(());
        let (_alone, store) = (COLLECTING.lock(), &self.workspace.store);
        let (attempts, mut gone) = (
            AttemptFolder::all_in(store).collect::<Vec<_>>(),
            Collected::default(),
        );
        if attempts.is_empty() && self.blobs.hashes().is_ok_and(|hashes| hashes.is_empty()) {
            return Ok(gone);
        }
        // The retention that was meant may be longer than the one in force.
        self.workspace.settings.problem().map_or(Ok(()), Err)?;
        let expiry = Expiry::find(
            &self.engine,
            self.workspace.settings.current().retention,
            attempts,
        )?;
        let removed = self
            .remove(expiry, dry_run, &mut gone)
            .map_err(|error| Error::io("clean up in", store, error));
        if !dry_run {
            self.engine.command(
                actor,
                Command::Announce(Change::Collected {
                    logs: gone.logs,
                    files: gone.files,
                    bytes: gone.bytes,
                }),
            )?;
        }
        removed.map(|()| gone)
    }

    fn remove(&self, expiry: Expiry, dry_run: bool, gone: &mut Collected) -> io::Result<()> {
        for folder in expiry
            .attempts
            .into_iter()
            .map(|attempt| self.folder(attempt))
        {
            let files = WalkDir::new(folder.path())
                .into_iter()
                .flatten()
                .filter(|entry| entry.file_type().is_file());
            let bytes: u64 = files
                .filter_map(|file| Some(file.metadata().ok()?.len()))
                .sum();
            if !dry_run {
                // It removes a link, never what the link points to.
                fs::remove_dir_all(folder.path())?;
            }
            (gone.logs, gone.bytes) = (gone.logs + 1, gone.bytes + bytes);
        }
        let cutoff = chrono::DateTime::<chrono::Utc>::from(expiry.stored_before).into();
        for hash in self
            .blobs
            .hashes()?
            .into_iter()
            .filter(|hash| !expiry.needed.contains(hash))
        {
            if let Some(bytes) = self.blobs.erase_if_older(&hash, cutoff, dry_run)? {
                (gone.files, gone.bytes) = (gone.files + 1, gone.bytes + bytes);
            }
        }
        Ok(())
    }

    /// A server's own pass. Returns how long until the next.
    pub fn collect_daily(&self) -> Duration {
        let failure = self
            .collect(&Actor::engine(), false)
            .err()
            .filter(|_| self.workspace.settings.problem().is_none());
        let _ = self.report_chore(
            "gc",
            "old logs and files cannot be removed",
            failure.clone(),
        );
        Duration::from_secs(if failure.is_some() { 600 } else { 86_400 })
    }

    /// Keeps an alert open for as long as a background chore fails.
    pub fn report_chore(&self, key: &str, what: &str, failure: Option<Error>) -> Result<()> {
        let finding = failure.map(|error| {
            let reason = Reason::new(Code::ChoreFailing, format!("{what}: {error}"));
            Finding::attention(
                key,
                reason.with_hint(
                    error
                        .hint()
                        .unwrap_or("check its permissions and the disk; it is tried again"),
                ),
            )
        });
        reconcile(
            &self.engine,
            &self.workspace,
            &[key],
            finding.into_iter().collect(),
        )
    }
}
