//! The private folders of one confined process.
//!
//! Rooms are numbered and used again. That keeps their paths short enough for a socket, and the same
//! from one attempt to the next, on which build tools depend to see that nothing has changed.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::links::real;

/// A room, which is this process's until it is dropped.
pub struct Room {
    path: PathBuf,
    _lock: File,
}

/// The folder of all of this user's rooms.
pub fn all_rooms() -> PathBuf {
    let user = rustix::process::geteuid().as_raw();
    real(Path::new("/tmp")).join(format!("relevo-{user}"))
}

impl Room {
    /// Takes the first free room, and empties it of whatever a killed keeper left.
    pub fn take() -> io::Result<Self> {
        let rooms = all_rooms();
        make_private_folder(&rooms)?;
        for number in 0_u32.. {
            let path = rooms.join(number.to_string());
            make_private_folder(&path)?;
            let lock = File::open(&path)?;
            match lock.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => continue,
                Err(TryLockError::Error(error)) => return Err(error),
            }
            let room = Self { path, _lock: lock };
            // One that cannot be emptied must not be shown to another attempt.
            if room.empty().is_err() {
                continue;
            }
            for folder in [room.home(), room.temporary(), room.system_temporary()] {
                fs::create_dir(folder)?;
            }
            return Ok(room);
        }
        Err(io::Error::other("every room is taken"))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn home(&self) -> PathBuf {
        self.path.join("home")
    }

    /// What `TMPDIR` names.
    pub fn temporary(&self) -> PathBuf {
        self.path.join("tmp")
    }

    /// What the process sees as `/tmp`, where the system can arrange that.
    pub fn system_temporary(&self) -> PathBuf {
        self.path.join("system-tmp")
    }

    fn empty(&self) -> io::Result<()> {
        for entry in self.path.read_dir()? {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                fs::remove_file(entry.path())?;
            } else if fs::remove_dir_all(entry.path()).is_err() {
                make_removable(&entry.path());
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(())
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        // Whoever takes the room next tries again.
        let _ = self.empty();
    }
}

/// Some build tools leave folders that even their owner may not write.
fn make_removable(top: &Path) {
    for entry in WalkDir::new(top).into_iter().flatten() {
        if entry.file_type().is_dir() {
            // If this fails, so does the removal that follows, and that is reported.
            let _ = fs::set_permissions(entry.path(), Permissions::from_mode(0o700));
        }
    }
}

/// Anyone can make a folder in `/tmp`, so one that is there already must be shown to be ours.
fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let found = path.symlink_metadata()?;
    let is_ours = found.uid() == rustix::process::geteuid().as_raw();
    if !found.is_dir() || !is_ours || found.mode() & 0o077 != 0 {
        let message = format!("{} is not a private folder of this user's", path.display());
        return Err(io::Error::other(message));
    }
    Ok(())
}
