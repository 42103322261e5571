//! What a worker keeps on its machine: its identity, its attempts' folders and the fetched files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use relevo_core::internal::{Attempt, BlobStore, Blobs, Folder};
use relevo_core::{Error, ErrorKind, Result};
use relevo_protocol::client::Client;
use relevo_protocol::worker::Sender;
use relevo_runner::{AttemptFolder, Keepers};
use uuid::Uuid;

use crate::attempt::search_path;
use crate::walls_proof::WallsProof;

/// How long a fetched file is kept for the next attempt that needs it.
const FETCHED_FILES_LAST: Duration = Duration::from_secs(86_400);
/// Short, so that a server which is silent is given up on well within a lease.
const PATIENCE: Duration = Duration::from_secs(3);

/// A worker's folder, held by this process.
pub struct Site {
    pub(super) client: Client,
    pub(super) sender: Sender,
    /// `.relevo/worker`.
    pub(super) store: PathBuf,
    pub(super) fetched: Blobs,
    pub(super) keepers: Keepers,
    pub(super) program: PathBuf,
    pub(super) search_path: String,
    pub(super) walls_proof: WallsProof,
    is_leaving: AtomicBool,
    _lock: Folder,
}

impl Site {
    /// Takes the folder of the client's workspace. `name` tells it from others with the same token.
    pub fn open(mut client: Client, name: Option<String>) -> Result<Self> {
        client.workspace.make_own_folders()?;
        client.patience = PATIENCE;
        let store = client.workspace.store.join("worker");
        let lock = Folder::lock(&store, true).map_err(|error| match error.kind() {
            ErrorKind::Busy => Error::refused("another worker uses this folder")
                .with_hint("give each a folder of its own"),
            _ => error,
        })?;
        client.workspace.take_ownership()?;
        let program = std::env::current_exe()
            .map_err(|error| Error::unavailable(format!("cannot find this program: {error}")))?;
        Ok(Self {
            client,
            sender: Sender {
                name,
                instance: instance_in(&store)?,
            },
            fetched: Blobs::in_store(&store),
            keepers: Keepers::new(program.clone()),
            search_path: search_path(&store, &program),
            program,
            store,
            walls_proof: WallsProof::default(),
            is_leaving: AtomicBool::new(false),
            _lock: lock,
        })
    }

    /// From now on its attempts stop, and no request is tried again.
    pub(super) fn begin_leaving(&self) {
        self.is_leaving.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.is_leaving.load(Ordering::Relaxed)
    }

    /// Stands in for the workspace while the attempt's work runs.
    pub(super) fn workspace_of(&self, attempt: Attempt) -> PathBuf {
        self.store
            .join("work")
            .join(format!("{}.{}", attempt.card, attempt.number))
    }

    /// Removes an attempt's folders. Its permit goes too, which ends any process that is left.
    pub(super) fn clear_away(&self, attempt: Attempt) -> io::Result<()> {
        for folder in [
            AttemptFolder::new(&self.store, attempt).path(),
            &self.workspace_of(attempt),
        ] {
            if folder.exists() {
                fs::remove_dir_all(folder)?;
            }
        }
        Ok(())
    }

    /// Removes old fetched files, and what a crash left of attempts that are no longer this worker's.
    pub(super) fn tidy(&self, holding: &BTreeSet<Attempt>) -> io::Result<()> {
        let cutoff = SystemTime::now() - FETCHED_FILES_LAST;
        for hash in self.fetched.hashes()? {
            self.fetched.erase_if_older(&hash, cutoff, false)?;
        }
        for attempt in
            AttemptFolder::all_in(&self.store).filter(|attempt| !holding.contains(attempt))
        {
            self.clear_away(attempt)?;
        }
        Ok(())
    }
}

/// A worker that restarts in its folder is the same instance, and so gets its attempts again.
fn instance_in(store: &Path) -> Result<String> {
    let file = store.join("instance");
    if let Ok(instance) = fs::read_to_string(&file) {
        return Ok(instance);
    }
    let instance = format!("{:.12}", Uuid::new_v4().simple().to_string());
    fs::write(&file, &instance).map_err(|error| Error::io("write", &file, error))?;
    Ok(instance)
}
