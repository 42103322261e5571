//! Every sync that Relevo makes.
//!
//! The standard library asks macOS for `F_FULLFSYNC`, which network shares refuse although they
//! honour a plain `fsync`. Some file systems refuse that too, most often for a folder, and then
//! nothing more can be asked of them. A refusal is told from a failure by its number, because
//! macOS's `ENOTSUP` has no `ErrorKind`. A sync that fails is never tried again, because the second
//! try can succeed although the data is gone.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::io::{Errno, retry_on_intr};

/// The errors by which a file system says that it does not offer a kind of sync.
const REFUSALS: [Errno; 5] = [
    Errno::NOTSUP,
    Errno::OPNOTSUPP,
    Errno::NOTTY,
    Errno::INVAL,
    Errno::NOSYS,
];

/// How much of a file must reach the disk.
#[derive(Clone, Copy, Debug)]
pub enum SyncScope {
    /// Its content and length, which costs less.
    Data,
    /// Its mode and times too; for a folder, the names in it.
    All,
}

/// Puts an open file or folder on the disk, as firmly as its file system allows.
pub fn sync(file: &File, scope: SyncScope) -> io::Result<()> {
    let strongest = match scope {
        SyncScope::Data => file.sync_data(),
        SyncScope::All => file.sync_all(),
    };
    if !is_refusal(&strongest) {
        return strongest;
    }
    plain_sync(file)
}

fn plain_sync(file: &File) -> io::Result<()> {
    let plain = retry_on_intr(|| rustix::fs::fsync(file)).map_err(io::Error::from);
    if is_refusal(&plain) { Ok(()) } else { plain }
}

/// Opens a file or folder and syncs all of it.
pub fn sync_path(path: &Path) -> io::Result<()> {
    sync(&File::open(path)?, SyncScope::All)
}

/// Syncs files and folders of one disk, with far fewer waits for the drive than one each.
pub fn sync_many(paths: &[PathBuf]) -> io::Result<()> {
    let Some((last, others)) = paths.split_last() else {
        return Ok(());
    };
    // On Linux each `fsync` waits for the drive. Syncing the whole disk waits once, but also for
    // what other programs have written.
    #[cfg(target_os = "linux")]
    if paths.len() > 200 {
        return Ok(rustix::fs::syncfs(File::open(last)?)?);
    }
    for path in others {
        plain_sync(&File::open(path)?)?;
    }
    // On macOS only this empties the drive's cache, and it does so for all that came before.
    sync_path(last)
}

/// Creates a folder and every missing one above it, so that they survive a loss of power.
pub fn create_folder_durably(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> = folder
        .ancestors()
        .take_while(|folder| !folder.exists())
        .collect();
    fs::create_dir_all(folder)?;
    // A folder's name is kept in its parent.
    for parent in missing.into_iter().filter_map(Path::parent) {
        sync_path(parent)?;
    }
    Ok(())
}

fn is_refusal(result: &io::Result<()>) -> bool {
    let Err(error) = result else {
        return false;
    };
    Errno::from_io_error(error).is_some_and(|errno| REFUSALS.contains(&errno))
}
