//! Replacing a file in one step, so that a reader sees the old content or the new and never a part.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::scratch::Scratch;
use super::sync::{SyncScope, sync, sync_path};

/// For a file that can be made again: after a loss of power it may be old, or empty.
pub fn replace_file(file: &Path, content: &[u8]) -> io::Result<()> {
    // In a scratch folder, so that the draft of a process that is killed here does not stay.
    let scratch = Scratch::inside(folder_of(file))?;
    let draft = scratch.path().join("draft");
    fs::write(&draft, content)?;
    fs::rename(draft, file)
}

/// For a key: only its owner can read it, and it is on the disk when this returns.
pub fn replace_private_file_durably(file: &Path, content: &[u8]) -> io::Result<()> {
    let folder = folder_of(file);
    // So that a process which is killed here leaves no copy of the key behind for long.
    let scratch = Scratch::inside(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(scratch.path())?;
    draft.write_all(content)?;
    sync(draft.as_file(), SyncScope::All)?;
    draft.persist(file)?;
    sync_path(folder)
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
