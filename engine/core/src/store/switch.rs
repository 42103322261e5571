//! Exchanging a board's files for others, all or nothing.
//!
//! The new files are gathered in a scratch folder inside the store, with a plan of what leaves and what arrives. One
//! rename, which takes them out of the scratch folder, decides the exchange. Before it the old board is untouched. After it the plan is
//! carried out by whichever process holds the store's lock, before anything else, and every step can be repeated.
//! Entries that the plan does not name stay where they are.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::folder::{EVENTS, MOVING};
use super::{BlobStore, Blobs, Scratch, create_folder_durably, sync_path};
use crate::error::{Error, Result};

const SWITCH: &str = ".relevo-switch";
const PLAN: &str = "plan.json";
const NEW: &str = "new";
const DISCARDED: &str = "discarded";

/// A place for the files of a board that is to be switched in. Dropping it changes nothing in the store.
pub struct Staging(Scratch);

/// The names are those of entries in the store's folder.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub leaving: Vec<String>,
    /// The folder that keeps what leaves. Without one, it is deleted.
    pub aside: Option<String>,
    /// Staged recorded files arrive too, and join those that are there.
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
        let make = || {
            let staging = Self(Scratch::inside(store)?);
            fs::create_dir_all(staging.path())?;
            Ok(staging)
        };
        make().map_err(|error: io::Error| Error::io("write in", store, error))
    }

    /// A folder to fill in the layout of a store.
    pub fn path(&self) -> PathBuf {
        self.draft().join(NEW)
    }

    /// The scratch folder itself is not renamed: SMB cannot rename a folder that holds an open file.
    fn draft(&self) -> PathBuf {
        self.0.path().join(SWITCH)
    }

    /// Decides the exchange and carries it out. The caller holds the store's lock.
    pub(super) fn switch(self, store: &Path, plan: Plan) -> Result<Switched> {
        self.decide(store, plan)
            .map_err(|error| Error::io("write in", store, error))?;
        finish(store)?.ok_or_else(|| Error::io("finish", &store.join(SWITCH), "its plan is gone"))
    }

    fn decide(self, store: &Path, mut plan: Plan) -> io::Result<()> {
        let new = self.path();
        plan.leaving.retain(|name| is_present(&store.join(name)));
        plan.arriving.retain(|name| is_present(&new.join(name)));
        for name in &plan.arriving {
            sync_path(&new.join(name))?;
        }
        let blobs = Blobs::in_store(&new);
        for hash in blobs.hashes()? {
            let path = blobs.path(&hash);
            // `gc` spares files that were stored lately.
            File::open(&path)?.set_modified(SystemTime::now())?;
            sync_path(&path)?;
        }
        for entry in blobs.folder().read_dir().into_iter().flatten() {
            sync_path(&entry?.path())?;
        }
        if blobs.folder().exists() {
            sync_path(blobs.folder())?;
        }
        let plan_file = self.draft().join(PLAN);
        fs::write(&plan_file, serde_json::to_vec(&plan)?)?;
        for path in [&plan_file, &new, &self.draft()] {
            sync_path(path)?;
        }
        fs::rename(self.draft(), store.join(SWITCH))?;
        sync_path(store)
    }
}

/// Whether an exchange is decided and not finished.
pub(super) fn is_pending(store: &Path) -> bool {
    store.join(SWITCH).join(PLAN).exists()
}

/// Whether an unfinished exchange has yet to put a log in place.
pub(super) fn brings_log(store: &Path) -> bool {
    is_pending(store) && store.join(SWITCH).join(NEW).join(EVENTS).exists()
}

/// Carries out what is left of a decided exchange, if there is one. The caller holds the store's lock.
pub(super) fn finish(store: &Path) -> Result<Option<Switched>> {
    let switch = store.join(SWITCH);
    let finish = || -> io::Result<_> {
        if !switch.try_exists()? {
            return Ok(None);
        }
        let switched = match fs::read(switch.join(PLAN)) {
            Ok(plan) => {
                let switched = carry_out(store, &serde_json::from_slice(&plan)?)?;
                fs::remove_file(switch.join(PLAN))?;
                Some(switched)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        // The plan must be gone for good before the discarded files are: they show which of its steps are done.
        sync_path(&switch)?;
        fs::remove_dir_all(&switch)?;
        Ok(switched)
    };
    finish().map_err(|error| {
        Error::io("finish the restore or move in", &switch, error).with_hint(
            "check the disk's free space and permissions; the next command goes on with it",
        )
    })
}

fn carry_out(store: &Path, plan: &Plan) -> io::Result<Switched> {
    let mut names = plan.leaving.iter().chain(&plan.arriving).chain(&plan.aside);
    if names.any(|name| Path::new(name).file_name() != Some(name.as_ref())) {
        return Err(io::Error::other(
            "its plan names something outside the store",
        ));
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
            // The recorded files can be linked to a larger disk.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                kept.put(&fs::read(&source)?)?;
            }
            renamed => renamed.and_then(|()| sync_path(folder))?,
        }
    }
    Ok(())
}

fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
