//! Keeping a private copy of a login in step with the owner's file.
//!
//! A client that refreshes its login may be given a new refresh token, after which the old one is
//! worthless. So the new login must reach the owner's file, and from there the other attempts.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags};

const LARGEST_LOGIN: u64 = 1 << 20;
const DRAFT: &str = ".relevo-login";

pub struct Login {
    owners: PathBuf,
    /// Opened before the confined process starts, so that no link of its making is ever followed.
    private_folder: OwnedFd,
    name: PathBuf,
    /// What both files held when they were last the same.
    agreed: Option<Vec<u8>>,
}

impl Login {
    /// Makes the private copy, if the owner has such a login.
    pub fn copy(owners: PathBuf, private: &Path) -> io::Result<Self> {
        let folder = private.parent().unwrap_or(private);
        let mut login = Self {
            owners,
            private_folder: File::open(folder)?.into(),
            name: private.file_name().unwrap_or_default().into(),
            agreed: None,
        };
        login.reconcile()?;
        Ok(login)
    }

    /// Carries a change over. If both have changed, the owner's stands.
    pub fn reconcile(&mut self) -> io::Result<()> {
        let owners = match fs::read(&self.owners) {
            Ok(content) => content,
            // An attempt may refresh a login, but never give the owner one.
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(error),
        };
        match &self.agreed {
            Some(agreed) if *agreed == owners => {
                if let Some(private) = self.read_private()
                    && private != owners
                    && can_replace(&owners, &private)
                {
                    self.write_owners(&private)?;
                    self.agreed = Some(private);
                }
            }
            Some(agreed) if !can_replace(agreed, &owners) => {}
            _ => {
                self.write_private(&owners)?;
                self.agreed = Some(owners);
            }
        }
        Ok(())
    }

    /// `None` if the process has removed it, or put something else in its place.
    fn read_private(&self) -> Option<Vec<u8>> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = rustix::fs::openat(&self.private_folder, &self.name, flags, Mode::empty());
        let file = File::from(file.ok()?);
        let found = file.metadata().ok()?;
        if !found.is_file() || found.len() > LARGEST_LOGIN {
            return None;
        }
        let mut content = Vec::new();
        file.take(LARGEST_LOGIN).read_to_end(&mut content).ok()?;
        Some(content)
    }

    fn write_private(&self, content: &[u8]) -> io::Result<()> {
        let folder = &self.private_folder;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let draft = rustix::fs::openat(folder, DRAFT, flags, Mode::RUSR | Mode::WUSR)?;
        File::from(draft).write_all(content)?;
        Ok(rustix::fs::renameat(folder, DRAFT, folder, &self.name)?)
    }

    fn write_owners(&self, content: &[u8]) -> io::Result<()> {
        let target = self.owners.canonicalize()?;
        let mut draft = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
        draft.write_all(content)?;
        draft.as_file().sync_all()?;
        draft.persist(target)?;
        Ok(())
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        // The copy may lie among the sessions, which are kept. It is not there if there was no login.
        let _ = rustix::fs::unlinkat(&self.private_folder, &self.name, AtFlags::empty());
    }
}

/// A file that is being written in place is cut short for a moment, and a client that is signed out
/// empties its file. Neither may replace a login.
fn can_replace(old: &[u8], new: &[u8]) -> bool {
    let fields = |content| serde_json::from_slice::<serde_json::Map<_, _>>(content);
    match fields(old) {
        Ok(old) => fields(new).is_ok_and(|new| old.keys().all(|key| new.contains_key(key))),
        // An encrypted login has no form to check.
        Err(_) => !new.is_empty(),
    }
}
