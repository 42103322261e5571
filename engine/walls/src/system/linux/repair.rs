//! Mounting over a path inside a sandbox that is running.
//!
//! When someone outside replaces a file, as editors and git do when they save, Linux drops the mounts
//! on it. The keeper notices, and has a short-lived process enter the sandbox and mount it again.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use rustix::fs::{CWD, StatVfsMountFlags};
use rustix::mount::{
    MountFlags, MoveMountFlags, OpenTreeFlags, mount, mount_bind, mount_remount, move_mount,
    open_tree,
};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde::{Deserialize, Serialize};

use super::mounts::needs_mount;
use crate::table::{Access, Walls};

/// A path whose rule depends on a mount that someone outside could knock off.
#[derive(Clone, Serialize, Deserialize)]
pub struct Watched {
    path: PathBuf,
    is_hidden: bool,
    #[serde(skip)]
    identity: Option<Identity>,
}

/// The number of an inode is used again at once, so its birth is part of it.
#[derive(Clone, Copy, PartialEq)]
struct Identity {
    inode: u64,
    born: Option<SystemTime>,
}

impl Identity {
    fn of(path: &Path) -> Option<Self> {
        let found = path.symlink_metadata().ok()?;
        Some(Self {
            inode: found.ino(),
            born: found.created().ok(),
        })
    }
}

impl Watched {
    pub fn all_in(walls: &Walls) -> Vec<Self> {
        let mut watched = Vec::new();
        for (path, access) in &walls.rules {
            if *access < walls.rule_around(path) && needs_mount(walls, path, *access) {
                watched.push(Self::at(path, *access == Access::Hidden));
            }
        }
        watched
    }

    /// The links that the process could otherwise replace.
    pub fn links_in(walls: &Walls) -> Vec<Self> {
        let links = walls.fixed_links.iter();
        links
            .filter(|link| walls.rule_around(link) == Access::Write)
            .map(|link| Self::at(link, false))
            .collect()
    }

    fn at(path: &Path, is_hidden: bool) -> Self {
        Self {
            path: path.to_owned(),
            is_hidden,
            identity: Identity::of(path),
        }
    }

    /// Whether something other than what was last seen is there now.
    pub fn note_replacement(&mut self) -> bool {
        let Some(now) = Identity::of(&self.path) else {
            return false;
        };
        self.identity.replace(now) != Some(now)
    }

    fn mount_over(&self) -> io::Result<()> {
        let path = &self.path;
        let found = match path.symlink_metadata() {
            // It is gone again, or lies where the sandbox does not see it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            found => found?,
        };
        if self.is_hidden && found.is_dir() {
            return Ok(mount("tmpfs", path, "tmpfs", MountFlags::RDONLY, None)?);
        }
        if self.is_hidden && !found.is_symlink() {
            return Ok(mount_bind("/dev/null", path)?);
        }
        let flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::AT_RECURSIVE
            | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
        let copy = open_tree(CWD, path, flags)?;
        move_mount(
            copy.as_fd(),
            "",
            CWD,
            path,
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH,
        )?;
        if found.is_symlink() {
            return Ok(());
        }
        let flags = MountFlags::BIND | MountFlags::RDONLY | flags_to_keep(path)?;
        Ok(mount_remount(path, flags, "")?)
    }
}

/// An ordinary user may not take these off a mount, and a remount that omits one would.
fn flags_to_keep(path: &Path) -> io::Result<MountFlags> {
    let mut flags = MountFlags::NOSUID | MountFlags::NODEV;
    if rustix::fs::statvfs(path)?
        .f_flag
        .contains(StatVfsMountFlags::NOEXEC)
    {
        flags |= MountFlags::NOEXEC;
    }
    Ok(flags)
}

#[derive(Serialize, Deserialize)]
struct Order {
    /// A process of the sandbox.
    process: u64,
    paths: Vec<Watched>,
}

/// `program repair-walls` must run [`repair_main`]. Entering a sandbox cannot be undone, which is why
/// it takes a process of its own.
pub fn request_repair(program: &Path, process: u64, paths: &[Watched]) -> io::Result<()> {
    let mut repairer = Command::new(program)
        .arg("repair-walls")
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let order = serde_json::to_vec(&Order {
        process,
        paths: paths.to_vec(),
    })?;
    repairer
        .stdin
        .take()
        .expect("it is piped")
        .write_all(&order)?;
    let output = repairer.wait_with_output()?;
    if output.status.success() {
        return Ok(());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(
        complaint.trim().trim_start_matches("error: ").to_owned(),
    ))
}

/// The body of `relevo repair-walls`, which reads its order on stdin. It must have only one thread.
pub fn repair_main() -> io::Result<()> {
    let order: Order = serde_json::from_reader(io::stdin())?;
    let mounts = File::open(format!("/proc/{}/ns/mnt", order.process))?;
    let owner = owner_of(&mounts)?;
    // Root's sandbox has no user namespace of its own.
    if owner.metadata()?.ino() != std::fs::metadata("/proc/self/ns/user")?.ino() {
        move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User))?;
    }
    move_into_link_name_space(mounts.as_fd(), Some(LinkNameSpaceType::Mount))?;
    for watched in &order.paths {
        watched.mount_over().map_err(|error| {
            io::Error::other(format!("cannot guard {}: {error}", watched.path.display()))
        })?;
    }
    Ok(())
}

/// The user namespace in which one may mount there. The sandbox's processes are in one below it.
#[allow(unsafe_code)]
fn owner_of(namespace: &File) -> io::Result<File> {
    // SAFETY: this request takes no argument, and the descriptor is open.
    let owner = unsafe { libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_USERNS) };
    if owner < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the call has just opened this descriptor, and nothing else has it.
    Ok(unsafe { File::from_raw_fd(owner) })
}
