//! Copies that share their blocks with the original, on file systems such as APFS, Btrfs and XFS.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::TempPath;

/// Makes a private draft in `folder`, with the content of `original` and the present time.
#[cfg(target_os = "linux")]
pub fn clone_into(folder: &Path, original: &File) -> io::Result<TempPath> {
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    rustix::fs::ioctl_ficlone(draft.as_file(), original)?;
    Ok(draft.into_temp_path())
}

/// Makes a private draft in `folder`, with the content of `original` and the present time.
#[cfg(target_os = "macos")]
pub fn clone_into(folder: &Path, original: &File) -> io::Result<TempPath> {
    use std::fs::Permissions;
    use std::os::macos::fs::MetadataExt;
    use std::os::unix::fs::PermissionsExt;

    use rustix::fs::{CWD, CloneFlags, fclonefileat};

    // A clone gets its original's flags, and one that is locked could be neither renamed nor removed.
    if original.metadata()?.st_flags() != 0 {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let make = |path: &Path| Ok(fclonefileat(original, CWD, path, CloneFlags::NOOWNERCOPY)?);
    let draft = tempfile::Builder::new().make_in(folder, make)?;
    let clone = File::open(draft.path())?;
    clone.set_permissions(Permissions::from_mode(0o600))?;
    clone.set_modified(std::time::SystemTime::now())?;
    Ok(draft.into_temp_path())
}
