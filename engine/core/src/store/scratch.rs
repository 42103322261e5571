//! A hidden folder for work in progress, which does not outlast a process that is killed.
//!
//! Its owner holds a lock on a file inside it, and the system frees that lock when the owner dies.
//! So whoever next works in the same place can tell an abandoned folder from one in use, and
//! removes it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = ".relevo-scratch-";
const OWNER: &str = "owner";

/// A folder that is removed, with all that it holds, when the value is dropped.
pub struct Scratch {
    /// This field is first so that it is closed first: NFS cannot remove a folder that holds an
    /// open file.
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    /// Makes one in this folder, after removing those that were abandoned there.
    pub fn inside(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        loop {
            let folder = tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(fs::Permissions::from_mode(0o700))
                .tempdir_in(parent)?;
            // Until it is locked, another process can take it for abandoned and remove it.
            let lock = match open_lock(folder.path()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            // Where locks do not work, no other process can get this one either.
            let _ = lock.lock();
            if folder.path().join(OWNER).try_exists()? {
                return Ok(Self {
                    _lock: lock,
                    folder,
                });
            }
        }
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes the scratch folders in `parent` whose owners are dead. What cannot be listed or removed
/// only takes up space, and waits for the next try.
pub(super) fn remove_abandoned(parent: &Path) {
    let Ok(entries) = parent.read_dir() else {
        return;
    };
    for entry in entries.flatten() {
        let is_scratch = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_scratch && let Err(error) = remove_if_abandoned(&entry.path()) {
            tracing::debug!(%error, "cannot remove {}", entry.path().display());
        }
    }
}

fn remove_if_abandoned(folder: &Path) -> io::Result<()> {
    let lock = open_lock(folder)?;
    if lock.try_lock().is_err() {
        // The owner lives, or locks do not work here and nobody can tell.
        return Ok(());
    }
    fs::remove_dir_all(folder)
}

fn open_lock(folder: &Path) -> io::Result<File> {
    File::options()
        .create(true)
        .append(true)
        .open(folder.join(OWNER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_scratch_folders_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let in_use = Scratch::inside(parent.path()).unwrap();
        let abandoned = parent.path().join(format!("{PREFIX}dead"));
        let foreign = parent.path().join(".relevo-notes");
        for folder in [&abandoned, &foreign] {
            fs::create_dir(folder).unwrap();
            fs::write(folder.join("file"), "text").unwrap();
        }
        std::os::unix::fs::symlink(&foreign, parent.path().join(format!("{PREFIX}link"))).unwrap();

        drop(Scratch::inside(parent.path()).unwrap());
        assert!(!abandoned.exists());
        assert!(in_use.path().exists());
        assert_eq!(foreign.read_dir().unwrap().count(), 1);
        assert_eq!(parent.path().read_dir().unwrap().count(), 3);
    }
}
