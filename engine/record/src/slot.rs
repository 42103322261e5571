//! A name in a folder that was reached through no link.
//!
//! The engine has all of the owner's rights, and an agent can put a link in a folder's place at any
//! moment. So each folder on the way is opened from the one before, and the work is done from the last.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use relevo_core::internal::{SyncScope, sync};
use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;

/// Only one undo runs at a time, so one name serves, and a resumed undo finds what was left.
const DRAFT: &str = ".relevo-undo";

/// On Linux a folder can be passed through without the right to list it.
#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = OFlags::RDONLY;

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

/// A place for a file, a link or a folder, which may be empty.
pub struct Slot {
    folder: OwnedFd,
    name: OsString,
}

impl Slot {
    /// The path must be absolute. A link on the way counts as something that is not a folder.
    pub fn at(path: &Path) -> io::Result<Self> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let flags = PASS_THROUGH | OFlags::DIRECTORY | NO_LINK;
        let mut folder = fs::open("/", flags, Mode::empty())?;
        for part in parent.iter().skip(1) {
            folder = match fs::openat(&folder, part, flags, Mode::empty()) {
                Err(Errno::LOOP) => Err(Errno::NOTDIR),
                opened => opened,
            }?;
        }
        Ok(Self {
            folder,
            name: name.to_owned(),
        })
    }

    /// Opens the file or folder here. A pipe does not make it wait.
    pub fn open(&self) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | NO_LINK;
        Ok(fs::openat(&self.folder, &self.name, flags, Mode::empty())?.into())
    }

    /// The path that the link here holds.
    pub fn read_link(&self) -> io::Result<Vec<u8>> {
        Ok(fs::readlinkat(&self.folder, &self.name, Vec::new())?.into_bytes())
    }

    /// Removes the file, the link or the empty folder here.
    pub fn remove(&self) -> io::Result<()> {
        let found = fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW)?;
        let is_folder = FileType::from_raw_mode(found.st_mode) == FileType::Directory;
        let flags = if is_folder {
            AtFlags::REMOVEDIR
        } else {
            AtFlags::empty()
        };
        Ok(fs::unlinkat(&self.folder, &self.name, flags)?)
    }

    pub fn move_to(&self, target: &Self) -> io::Result<()> {
        Ok(fs::renameat(
            &self.folder,
            &self.name,
            &target.folder,
            &target.name,
        )?)
    }

    /// Makes a folder with the permissions that the umask leaves.
    pub fn make_folder(&self) -> io::Result<()> {
        fs::mkdirat(
            &self.folder,
            &self.name,
            Mode::RWXU | Mode::RWXG | Mode::RWXO,
        )?;
        self.give_to_owner(&self.name)
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        self.open()?
            .set_permissions(PermissionsExt::from_mode(mode))
    }

    /// Puts a file here in one step, and on the disk first.
    pub fn write(&self, content: &[u8], mode: u32, modified: Option<SystemTime>) -> io::Result<()> {
        self.replace_with(|| {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | NO_LINK;
            let mut draft = File::from(fs::openat(&self.folder, DRAFT, flags, Mode::RUSR)?);
            draft.write_all(content)?;
            draft.set_permissions(PermissionsExt::from_mode(mode))?;
            if let Some(modified) = modified {
                draft.set_modified(modified)?;
            }
            sync(&draft, SyncScope::All)
        })
    }

    /// Puts a link here in one step.
    pub fn write_link(&self, target: &[u8]) -> io::Result<()> {
        self.replace_with(|| {
            Ok(fs::symlinkat(
                OsStr::from_bytes(target),
                &self.folder,
                DRAFT,
            )?)
        })
    }

    /// Removes the draft that a killed process may have left in this folder.
    pub fn remove_draft(&self) {
        // There is usually none, and one that cannot be removed makes the next write fail.
        let _ = fs::unlinkat(&self.folder, DRAFT, AtFlags::empty());
    }

    fn replace_with(&self, make_draft: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        self.remove_draft();
        let replaced = make_draft().and_then(|()| {
            self.give_to_owner(OsStr::new(DRAFT))?;
            Ok(fs::renameat(&self.folder, DRAFT, &self.folder, &self.name)?)
        });
        if replaced.is_err() {
            self.remove_draft();
        }
        replaced
    }

    /// A server that runs as root must not leave its own files in a user's folder. What it makes goes
    /// to the owner of what it replaces, or else of the folder.
    fn give_to_owner(&self, made: &OsStr) -> io::Result<()> {
        if !rustix::process::geteuid().is_root() {
            return Ok(());
        }
        let model = match fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(replaced) if made != self.name => replaced,
            _ => fs::fstat(&self.folder)?,
        };
        let user = Some(Uid::from_raw(model.st_uid));
        let group = Some(Gid::from_raw(model.st_gid));
        // Some disks have no owners, and the content matters more.
        let _ = fs::chownat(&self.folder, made, user, group, AtFlags::SYMLINK_NOFOLLOW);
        Ok(())
    }
}
