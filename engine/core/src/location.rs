//! Telling a folder from its copies, and finding it again after a rename.
//!
//! A path says where a folder was, and the file system's own numbers say which folder it is: a
//! rename keeps them, and a copy gets new ones. A move to another disk is a copy whose original is
//! gone. Some disks renumber their files when they are mounted, so new numbers at the old path do
//! not make a copy either, unless the original is found.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// Which folder this is, whatever it is called.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FolderId {
    device: u64,
    inode: u64,
    /// The time of birth is compared too, because a deleted folder's inode is soon used again.
    born_ms: Option<u64>,
}

impl FolderId {
    /// The folder that `path` leads to, through any links.
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self::from_metadata(&path.metadata()?))
    }

    /// Whether `path` leads to this folder now.
    pub fn is_at(self, path: &Path) -> bool {
        Self::of(path).is_ok_and(|found| found == self)
    }

    fn from_metadata(folder: &Metadata) -> Self {
        Self {
            device: folder.dev(),
            inode: folder.ino(),
            born_ms: birth_ms(folder),
        }
    }
}

/// Not every file system keeps the time of birth, and the other numbers then have to do.
fn birth_ms(folder: &Metadata) -> Option<u64> {
    let born = folder.created().ok()?;
    let since_1970 = born.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    Some(since_1970.as_millis() as u64)
}

/// A folder and where it was, to be noted in a file that travels with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    /// Where it was, with all links resolved.
    pub path: PathBuf,
    /// Which folder it was. It is unknown if the path comes from a file that did not note it.
    pub id: Option<FolderId>,
}

impl Location {
    /// Notes a folder that exists.
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: path.canonicalize()?,
            id: Some(FolderId::of(path)?),
        })
    }

    /// Whether `path` leads to the very folder that was noted.
    pub fn is_at(&self, path: &Path) -> bool {
        self.id.is_some_and(|id| id.is_at(path))
    }

    /// Where the noted folder is, if it still exists and `here` is another one.
    ///
    /// `is_of_its_kind` says whether a folder at the noted path can be taken for it although its
    /// numbers differ.
    pub fn original_apart_from(
        &self,
        here: &Path,
        is_of_its_kind: impl Fn(&Path) -> bool,
    ) -> Option<PathBuf> {
        if self.is_at(here) {
            return None;
        }
        let is_here = FolderId::of(&self.path).is_ok_and(|id| id.is_at(here));
        if !is_here && is_of_its_kind(&self.path) {
            return Some(self.path.clone());
        }
        // Before a backup is put back, the original is often renamed to make room. Time Machine
        // does so itself. What cannot be listed is no evidence of an original.
        let neighbours = self.path.parent()?.read_dir().ok()?;
        let mut neighbours = neighbours.flatten().map(|entry| entry.path());
        neighbours.find(|path| self.is_at(path))
    }
}

/// A folder that is held open, and so can be followed when it is renamed.
pub struct OpenFolder(File);

impl OpenFolder {
    /// Opens the folder that `path` leads to, through any links.
    pub fn open(path: &Path) -> io::Result<Self> {
        File::open(path).map(Self)
    }

    /// Whether `path` leads to this folder now. A disk that fails to answer is no evidence that it
    /// does not.
    pub fn is_at(&self, path: &Path) -> bool {
        match (self.0.metadata(), path.metadata()) {
            (Ok(held), Ok(found)) => (held.dev(), held.ino()) == (found.dev(), found.ino()),
            (_, Err(error)) => !matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ),
            (Err(_), Ok(_)) => true,
        }
    }

    /// Where the folder is now. `None` once it is deleted, as it is by a move to another disk.
    pub fn current_path(&self) -> Option<PathBuf> {
        // A folder that the system cannot name is as lost as a deleted one.
        let path = self.path_by_the_system().ok()?;
        self.is_at(&path).then_some(path)
    }

    #[cfg(not(target_os = "macos"))]
    fn path_by_the_system(&self) -> io::Result<PathBuf> {
        use std::os::fd::AsRawFd;
        fs::read_link(format!("/proc/self/fd/{}", self.0.as_raw_fd()))
    }

    #[cfg(target_os = "macos")]
    fn path_by_the_system(&self) -> io::Result<PathBuf> {
        use std::os::unix::ffi::OsStringExt;
        let path = rustix::fs::getpath(&self.0)?;
        Ok(std::ffi::OsString::from_vec(path.into_bytes()).into())
    }
}

/// Makes `folder` and those above it, but never `base`: if that has been moved away, this fails.
pub fn create_folder_in(base: &Path, folder: &Path) -> io::Result<()> {
    let Ok(inside) = folder.strip_prefix(base) else {
        return fs::create_dir_all(folder);
    };
    let mut path = base.to_owned();
    for part in inside {
        path.push(part);
        if let Err(error) = fs::create_dir(&path)
            && !path.is_dir()
        {
            return Err(error);
        }
    }
    Ok(())
}

/// Where `path` is now, given that the folder `from` is now `to`.
pub fn rebased(path: &Path, from: &Path, to: &Path) -> PathBuf {
    match path.strip_prefix(from) {
        Ok(inside) => to.components().chain(inside.components()).collect(),
        Err(_) => path.to_owned(),
    }
}
