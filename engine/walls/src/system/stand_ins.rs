//! Things that stand in a folder only while confined processes run, so that a rule has something to
//! hold on to. Linux can mount only over a path that exists.
//!
//! A protected file's stand-in is a socket: git, sync clients and globs all pass over one. A folder's
//! is an empty folder, and that of an output outside the card's folder is an empty file.
//!
//! Attempts share stand-ins, and to remove one would open the others' walls. So each has a ticket in
//! the store, on which its users hold a shared lock. Whoever finds a ticket unlocked removes the
//! stand-in, which also clears up after a crash.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

const TICKETS: &str = "stand-ins";

#[derive(Clone, Copy)]
pub enum Kind {
    Folder,
    EmptyFile,
    #[cfg(target_os = "linux")]
    Socket,
}

/// The stand-ins that one sandbox uses, until this is dropped.
pub struct StandIns {
    workspace: PathBuf,
    store: PathBuf,
    tickets: Vec<File>,
    /// Those that are folders, outermost first.
    folders: Vec<PathBuf>,
}

impl StandIns {
    /// Makes those of `wanted` that do not exist, and the folders above them.
    pub fn place(workspace: &Path, store: &Path, wanted: &[(&Path, Kind)]) -> io::Result<Self> {
        let mut placed = Self {
            workspace: workspace.to_owned(),
            store: store.to_owned(),
            tickets: Vec::new(),
            folders: Vec::new(),
        };
        let _turn = take_turn(store)?;
        for (path, kind) in wanted {
            placed.place_one(path, *kind).map_err(|error| {
                io::Error::other(format!("cannot guard {}: {error}", path.display()))
            })?;
        }
        Ok(placed)
    }

    /// Makes again the folders that have been removed, as `git clean` does to empty ones.
    #[cfg(target_os = "linux")]
    pub fn replace_missing(&self) {
        for folder in self
            .folders
            .iter()
            .filter(|folder| folder.symlink_metadata().is_err())
        {
            // Another attempt may have been quicker, or the whole workspace may have moved.
            let _ = fs::create_dir(folder);
        }
    }

    fn place_one(&mut self, path: &Path, kind: Kind) -> io::Result<()> {
        // From the workspace, so that a ticket is still true after a move or in a copy.
        let noted = path.strip_prefix(&self.workspace).unwrap_or(path);
        let noted = noted.as_os_str().as_encoded_bytes();
        let ticket = self
            .store
            .join(TICKETS)
            .join(&blake3::hash(noted).to_hex()[..16]);
        let is_missing = path.symlink_metadata().is_err();
        if !is_missing && !ticket.exists() {
            return Ok(());
        }
        if let Some(parent) = path.parent() {
            self.place_one(parent, Kind::Folder)?;
        }
        if is_missing {
            fs::write(&ticket, noted)?;
            make(path, kind)?;
        }
        let ticket = File::open(ticket)?;
        ticket.lock_shared()?;
        self.tickets.push(ticket);
        if matches!(kind, Kind::Folder) {
            self.folders.push(path.to_owned());
        }
        Ok(())
    }
}

impl Drop for StandIns {
    fn drop(&mut self) {
        // A process that is being started elsewhere shares these files for a moment, so closing
        // them is not enough. If unlocking fails, a later sweep finds them closed.
        for ticket in self.tickets.drain(..) {
            let _ = ticket.unlock();
        }
        // The tickets stay, so the next attempt or the next engine tries again.
        let _ = sweep_stand_ins(&self.workspace, &self.store);
    }
}

/// Removes the stand-ins that no sandbox uses any more. One that has been filled stays.
pub fn sweep_stand_ins(workspace: &Path, store: &Path) -> io::Result<()> {
    if !store.join(TICKETS).exists() {
        return Ok(());
    }
    let _turn = take_turn(store)?;
    let mut unused = Vec::new();
    for entry in store.join(TICKETS).read_dir()? {
        let ticket = entry?.path();
        let file = File::open(&ticket)?;
        if file.try_lock().is_ok() {
            let noted = OsString::from_vec(fs::read(&ticket)?);
            unused.push((PathBuf::from(noted), ticket));
            file.unlock()?;
        }
    }
    // What is in a folder goes before the folder.
    unused.sort();
    for (noted, ticket) in unused.into_iter().rev() {
        remove_if_empty(&workspace.join(noted))?;
        fs::remove_file(ticket)?;
    }
    Ok(())
}

/// While it is held, nobody else places or removes a stand-in.
struct Turn(File);

impl Drop for Turn {
    fn drop(&mut self) {
        // Closing it unlocks it too, only a moment later.
        let _ = self.0.unlock();
    }
}

fn take_turn(store: &Path) -> io::Result<Turn> {
    let tickets = store.join(TICKETS);
    relevo_core::internal::create_folder_in(store, &tickets)?;
    let folder = File::open(tickets)?;
    folder.lock()?;
    Ok(Turn(folder))
}

fn make(path: &Path, kind: Kind) -> io::Result<()> {
    match kind {
        Kind::Folder => fs::create_dir(path),
        Kind::EmptyFile => File::create_new(path).map(drop),
        #[cfg(target_os = "linux")]
        Kind::Socket => {
            use rustix::fs::{CWD, FileType, Mode, mknodat};
            // Disks such as exFAT cannot hold a socket.
            mknodat(CWD, path, FileType::Socket, Mode::RUSR, 0)
                .or_else(|_| make(path, Kind::EmptyFile))
        }
    }
}

fn remove_if_empty(path: &Path) -> io::Result<()> {
    let Ok(found) = path.symlink_metadata() else {
        return Ok(());
    };
    if found.is_dir() {
        return match fs::remove_dir(path) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => removed,
        };
    }
    if found.file_type().is_socket() || (found.is_file() && found.len() == 0) {
        fs::remove_file(path)?;
    }
    Ok(())
}
