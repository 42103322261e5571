//! Reading and writing a whole file of an attempt's folder.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Writes a file so that no reader sees a part of it.
///
/// The core's `replace_file` makes a scratch folder each time, which would slow every command's
/// start. A draft that a crash leaves here goes when the attempt's folder does.
pub fn write_whole(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut draft = tempfile::Builder::new()
        // As for any new file, the umask narrows these.
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    draft.as_file_mut().write_all(content)?;
    draft.persist(path)?;
    Ok(())
}

/// Writes a value as JSON, so that no reader sees a part of it.
pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write_whole(path, &serde_json::to_vec(value)?)
}

/// A file that is missing or damaged counts as never written, since none of them is synced.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = fs::read(path).ok()?;
    serde_json::from_slice(&bytes).ok()
}
