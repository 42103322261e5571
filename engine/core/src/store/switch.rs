//! Exchanging a board's files for others, all or nothing.
//!
//! The new files are gathered in a scratch folder inside the store, with a plan of what leaves and
//! what arrives. One rename, which takes them out of the scratch folder, decides the exchange.
//! Before it the old board is untouched. After it, whichever process holds the store's lock carries
//! out the plan before anything else, and every step can be repeated. Entries that the plan does
//! not name stay where they are.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::blobs::{BlobStore, Blobs};
use super::layout::{EVENTS, MOVING};
use super::scratch::Scratch;
use super::sync::{create_folder_durably, sync_path};
use crate::error::{Error, Result};

/// The folder of an exchange. It holds the three entries below.
const SWITCH: &str = ".relevo-switch";
const PLAN: &str = "plan.json";
/// What has yet to arrive, in the layout of a store.
const NEW: &str = "new";
/// What has left, and is not to be kept.
const DISCARDED: &str = "discarded";

/// A place for the files of a board that is to be switched in. Dropping it changes nothing in the
/// store.
pub struct Staging {
    scratch: Scratch,
}

/// What an exchange does. The names are those of entries in the store's folder.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub leaving: Vec<String>,
    /// The folder that keeps what leaves. Without one, what leaves is deleted.
    pub aside: Option<String>,
    /// Staged recorded files arrive without being named here, and join those in the store.
    pub arriving: Vec<String>,
}

/// An exchange that has been carried out.
#[derive(Clone, Debug)]
pub struct Switched {
    /// Where the old files are, if they were kept.
    pub aside: Option<PathBuf>,
}

impl Staging {
    pub(super) fn inside(store: &Path) -> Result<Self> {
        let failed = |error| Error::io("write in", store, error);
        let scratch = Scratch::inside(store).map_err(failed)?;
        let staging = Self { scratch };
        fs::create_dir_all(staging.path()).map_err(failed)?;
        Ok(staging)
    }

    /// A folder to fill in the layout of a store.
    pub fn path(&self) -> PathBuf {
        self.draft().join(NEW)
    }

    /// The folder whose rename decides the exchange. It cannot be the scratch folder itself,
    /// because SMB cannot rename a folder that holds an open file.
    fn draft(&self) -> PathBuf {
        self.scratch.path().join(SWITCH)
    }

    /// Decides the exchange and carries it out. The caller holds the store's lock.
    pub(super) fn switch(self, store: &Path, plan: Plan) -> Result<Switched> {
        self.decide(store, plan)
            .map_err(|error| Error::io("write in", store, error))?;
        let switched = finish(store)?;
        switched.ok_or_else(|| Error::io("finish", &store.join(SWITCH), "its plan is gone"))
    }

    /// Puts all that is staged on the disk, and only then makes the deciding rename.
    fn decide(self, store: &Path, mut plan: Plan) -> io::Result<()> {
        let draft = self.draft();
        let new = self.path();
        plan.leaving.retain(|name| is_present(&store.join(name)));
        plan.arriving.retain(|name| is_present(&new.join(name)));
        for name in &plan.arriving {
            sync_path(&new.join(name))?;
        }
        sync_staged_blobs(&Blobs::in_store(&new))?;
        let plan_file = draft.join(PLAN);
        fs::write(&plan_file, serde_json::to_vec(&plan)?)?;
        sync_path(&plan_file)?;
        sync_path(&new)?;
        sync_path(&draft)?;
        fs::rename(draft, store.join(SWITCH))?;
        sync_path(store)
    }
}

fn sync_staged_blobs(blobs: &Blobs) -> io::Result<()> {
    if !blobs.folder().exists() {
        return Ok(());
    }
    for hash in blobs.hashes()? {
        let path = blobs.path(&hash);
        // `gc` spares files that were stored lately.
        File::open(&path)?.set_modified(SystemTime::now())?;
        sync_path(&path)?;
    }
    // If the folder cannot be listed, `hashes` finds nothing in it, and nothing arrives from it.
    if let Ok(subfolders) = blobs.folder().read_dir() {
        for subfolder in subfolders {
            sync_path(&subfolder?.path())?;
        }
    }
    sync_path(blobs.folder())
}

/// Whether an exchange is decided and not finished.
pub(super) fn is_pending(store: &Path) -> bool {
    store.join(SWITCH).join(PLAN).exists()
}

/// Whether an unfinished exchange has yet to put a log in place.
pub(super) fn brings_log(store: &Path) -> bool {
    is_pending(store) && store.join(SWITCH).join(NEW).join(EVENTS).exists()
}

/// Carries out what is left of a decided exchange, if there is one. The caller holds the store's
/// lock.
pub(super) fn finish(store: &Path) -> Result<Option<Switched>> {
    carry_out_and_clear(store).map_err(|error| {
        let hint = "check the disk's free space and permissions; the next command goes on with it";
        Error::io("finish the restore or move in", &store.join(SWITCH), error).with_hint(hint)
    })
}

fn carry_out_and_clear(store: &Path) -> io::Result<Option<Switched>> {
    let switch = store.join(SWITCH);
    if !switch.try_exists()? {
        return Ok(None);
    }
    let plan_file = switch.join(PLAN);
    let switched = match fs::read(&plan_file) {
        Ok(bytes) => {
            let plan = serde_json::from_slice(&bytes)?;
            let switched = carry_out(store, &plan)?;
            fs::remove_file(&plan_file)?;
            Some(switched)
        }
        // The plan was carried out, and only the clearing was interrupted.
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    // The plan must be gone for good before the discarded files are, because they show which of its
    // steps are done.
    sync_path(&switch)?;
    fs::remove_dir_all(&switch)?;
    Ok(switched)
}

fn carry_out(store: &Path, plan: &Plan) -> io::Result<Switched> {
    let mut names = plan.leaving.iter().chain(&plan.arriving).chain(&plan.aside);
    if !names.all(|name| is_plain_name(name)) {
        let message = "its plan names something outside the store";
        return Err(io::Error::other(message));
    }
    let new = store.join(SWITCH).join(NEW);
    let discarded = store.join(SWITCH).join(DISCARDED);
    let aside = plan.aside.as_ref().map(|name| store.join(name));
    for name in &plan.leaving {
        let destination = match &aside {
            // The mark of a move would make the kept copy refuse to open.
            Some(aside) if name != MOVING => aside,
            _ => &discarded,
        };
        // Once it has left, an entry of its name in the store is the new one.
        if !is_present(&destination.join(name)) {
            move_entry(name, store, destination)?;
        }
    }
    merge_blobs(&Blobs::in_store(&new), &Blobs::in_store(store))?;
    for name in &plan.arriving {
        move_entry(name, &new, store)?;
    }
    Ok(Switched { aside })
}

/// Does nothing if the entry has gone already.
fn move_entry(name: &str, from: &Path, to: &Path) -> io::Result<()> {
    if !is_present(&from.join(name)) {
        return Ok(());
    }
    create_folder_durably(to)?;
    fs::rename(from.join(name), to.join(name))?;
    sync_path(to)?;
    sync_path(from)
}

fn merge_blobs(staged: &Blobs, kept: &Blobs) -> io::Result<()> {
    for hash in staged.hashes()? {
        let source = staged.path(&hash);
        let target = kept.path(&hash);
        let folder = target.parent().unwrap_or(kept.folder());
        create_folder_durably(folder)?;
        match fs::rename(&source, &target) {
            Ok(()) => sync_path(folder)?,
            // The folder of recorded files can be a link to a larger disk.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                kept.put(&fs::read(&source)?)?;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Whether it names an entry of a folder, and is no path that leads elsewhere.
fn is_plain_name(name: &str) -> bool {
    Path::new(name).file_name() == Some(name.as_ref())
}

/// Unlike `Path::exists`, this counts a link that leads nowhere.
fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
