//! Which workspace a store belongs to.
//!
//! The store has a note of its own location and its workspace's. Whoever opens the store compares
//! that note with what is there:
//!
//! - If the noted workspace still exists elsewhere, this one is a copy. With a board of its own, it
//!   drops what it has of the original's server. With the original's board, it is refused.
//! - Otherwise the workspace has moved, and the note follows it.
//! - A store without a note belongs to the first workspace that opens it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use relevo_core::internal::{Location, replace_file};
use relevo_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::handle::Workspace;
use super::worktrees::Move;
use crate::layout::OWN_FOLDER;

const NOTE: &str = "workspace.json";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Note {
    workspace: Location,
    store: Location,
    /// The paths that this workspace was moved from.
    #[serde(default)]
    former_roots: Vec<PathBuf>,
    /// See [`Workspace::copy_mark`].
    #[serde(default)]
    copy_mark: Option<String>,
}

impl Note {
    /// A note that cannot be read is written again, as for a store that never had one.
    fn read(store: &Path) -> Option<Self> {
        let bytes = fs::read(store.join(NOTE)).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    fn write(&self, store: &Path) -> io::Result<()> {
        replace_file(&store.join(NOTE), &serde_json::to_vec(self)?)
    }

    /// The workspace that `root` is a copy of.
    fn original_of(&self, root: &Path) -> Option<PathBuf> {
        self.workspace
            .original_apart_from(root, |folder| folder.join(OWN_FOLDER).is_dir())
    }

    /// Whether `store` is the noted one itself, and no copy of it in the workspace `root`.
    fn is_about(&self, store: &Path, root: &Path) -> bool {
        let is_at_noted_path = store
            .canonicalize()
            .is_ok_and(|path| path == self.store.path && !path.starts_with(root));
        self.store.is_at(store) || is_at_noted_path
    }
}

/// The workspace that `store` belongs to, if that is not `root`.
pub fn other_owner(store: &Path, root: &Path) -> Option<PathBuf> {
    let note = Note::read(store)?;
    let original = note.original_of(root)?;
    note.is_about(store, root).then_some(original)
}

impl Workspace {
    /// Refuses a copy whose settings still lead to the original's board. It writes nothing.
    pub fn require_own_board(&self) -> Result<()> {
        if let Some(owner) = other_owner(&self.store, &self.root) {
            let message = format!(
                "the store in {} belongs to the workspace {}, and this is another folder",
                self.store.display(),
                owner.display()
            );
            let hint = format!(
                "give this folder a `store.dir` of its own, empty or with a copy of that store; \
                 or, if it takes the other's place, delete {}",
                self.store.join(NOTE).display()
            );
            return Err(Error::refused(message).with_hint(hint));
        }
        if self.settings.current().store.url.is_some()
            && let Some(note) = Note::read(&self.store)
            && let Some(original) = note.original_of(&self.root)
        {
            let message = format!(
                "this folder is a copy of the workspace {}, and `store.url` would have it work \
                 the same board",
                original.display()
            );
            let hint = format!(
                "delete {} to make it one more server of that board; for a board of its own, \
                 also change `store.url`",
                self.root.join(OWN_FOLDER).display()
            );
            return Err(Error::refused(message).with_hint(hint));
        }
        Ok(())
    }

    /// Notes that the store is this workspace's, and catches up with a move or a copy. Call it
    /// only while holding the store's lock.
    pub fn take_ownership(&self) -> Result<()> {
        self.require_own_board()?;
        let locate = |path| Location::of(path).map_err(|error| Error::io("examine", path, error));
        let mut note = Note {
            workspace: locate(&self.root)?,
            store: locate(&self.store)?,
            former_roots: Vec::new(),
            copy_mark: None,
        };
        let earlier = Note::read(&self.store);
        if let Some(earlier) = &earlier {
            self.catch_up(earlier, &mut note)
                .map_err(|error| Error::io("write in", &self.store, error))?;
        }
        if earlier.as_ref() != Some(&note) {
            // On a full disk the board must still open. The next command tries again.
            let _ = note.write(&self.store);
        }
        Ok(())
    }

    /// Fills in what `note` keeps from the earlier one, and clears away what is no longer true.
    fn catch_up(&self, earlier: &Note, note: &mut Note) -> io::Result<()> {
        let old_root = &earlier.workspace.path;
        let is_copy = earlier.original_of(&self.root).is_some();
        let has_new_path = *old_root != self.root;
        if is_copy {
            let identity = blake3::hash(&serde_json::to_vec(&note.workspace)?);
            note.copy_mark = Some(format!("{:.6}", identity.to_hex()));
            // With these it would take the original's port, and pass for its remote worker.
            remove_if_present(&self.store.join("port"))?;
            remove_if_present(&self.store.join("worker/instance"))?;
        } else {
            note.copy_mark.clone_from(&earlier.copy_mark);
            note.former_roots.clone_from(&earlier.former_roots);
            note.former_roots.push(old_root.clone());
            note.former_roots.retain(|root| *root != self.root);
        }
        if is_copy || has_new_path {
            // These files describe a server that never ran at this path.
            remove_if_present(&self.store.join("holder.json"))?;
            remove_if_present(&self.root.join(OWN_FOLDER).join("server.json"))?;
        }
        if has_new_path {
            let moved = Move {
                old_root,
                new_root: &self.root,
                old_store: &earlier.store.path,
                new_store: &note.store.path,
                is_copy,
            };
            moved.relink_worktrees()?;
        }
        Ok(())
    }

    /// The paths that this workspace was moved from, and where no other has been made since.
    pub fn former_roots(&self) -> Vec<PathBuf> {
        let mut roots = Note::read(&self.store).map_or_else(Vec::new, |note| note.former_roots);
        roots.retain(|root| !root.join(OWN_FOLDER).is_dir());
        roots
    }

    /// In a copy, a few characters that keep the names which it makes apart from the original's.
    pub fn copy_mark(&self) -> Option<String> {
        Note::read(&self.store)?.copy_mark
    }
}

fn remove_if_present(file: &Path) -> io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
