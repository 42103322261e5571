//! Makes the store's folder, and refuses to start an empty board where one should be already.
//!
//! The saved copy of the settings is written only while the store is open. So it also shows that a
//! store exists, and where.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use relevo_core::{Engine, Error, Result};

use super::cleaning::protect_from_cleaning;
use super::handle::{Workspace, store_folder};
use super::ownership::other_owner;
use crate::layout::OWN_FOLDER;

const OWNER_ONLY: u32 = 0o700;

impl Workspace {
    /// Makes the folders that a new store needs.
    ///
    /// It refuses if the store should exist already, as when a disk is not mounted or `store.dir`
    /// has changed. An empty board in its place would hide that.
    pub fn prepare_store(&self) -> Result<()> {
        if let Some(saved) = self.settings.last_saved() {
            let former = store_folder(&self.root, &saved);
            // A copy of a workspace that is given a store of its own has lost nothing.
            if other_owner(&former, &self.root).is_none() {
                return Err(self.store_is_missing(&former));
            }
        }
        self.make_own_folders()
    }

    /// Makes `.relevo` and the store's folder, if they are not there.
    pub fn make_own_folders(&self) -> Result<()> {
        self.require_in_place()?;
        for folder in [&self.root.join(OWN_FOLDER), &self.store] {
            make_ignored_folder(folder).map_err(|error| Error::io("create", folder, error))?;
        }
        Ok(())
    }

    /// Saves a copy of the settings, if they are good. Call it only while the store is open.
    pub fn save_settings(&self) -> Result<()> {
        // The copy must go on saying where the store really is.
        if store_folder(&self.root, &self.settings.current()) != self.store {
            return Ok(());
        }
        // It is nearly always there. If it cannot be made, writing the copy says why.
        let _ = DirBuilder::new()
            .mode(OWNER_ONLY)
            .create(self.root.join(OWN_FOLDER));
        self.settings.save_if_good()
    }

    /// Keeps `git clean -fdx` and `git stash --all` off the store, if it lies in a repository.
    pub fn protect_from_git(&self) -> Result<()> {
        let protect = |folder: &Path| {
            protect_from_cleaning(folder)
                .map_err(|error| Error::io("keep `git clean` away from", folder, error))
        };
        let own_folder = self.root.join(OWN_FOLDER);
        protect(&own_folder)?;
        // A store's folder that holds the whole workspace must not be hidden from git.
        if !self.store.starts_with(&own_folder) && !self.root.starts_with(&self.store) {
            protect(&self.store)?;
        }
        Ok(())
    }

    fn store_is_missing(&self, former: &Path) -> Error {
        let expected = self.store.display();
        if former != self.store && Engine::exists(former) {
            let found = former.display();
            let message = format!("the settings put the store in {expected}, but it is in {found}");
            let hint =
                "stop the server and move that folder's contents, or change `store.dir` back";
            return Error::unavailable(message).with_hint(hint);
        }
        let hint = format!(
            "mount its disk or put it back; to start an empty board instead, delete {}",
            self.root.join(OWN_FOLDER).display()
        );
        Error::unavailable(format!("this workspace's store is gone from {expected}"))
            .with_hint(hint)
    }
}

fn make_ignored_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(OWNER_ONLY)
        .create(folder)?;
    fs::write(folder.join(".gitignore"), "*\n")
}
