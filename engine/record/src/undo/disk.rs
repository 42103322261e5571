//! What is at a path now.

use std::io;
use std::path::{Path, PathBuf};

use relevo_core::internal::{FileKind, FileState, NotKept};

use crate::archive::Archive;
use crate::entry::{Content, Stamp, is_evicted};
use crate::listing::is_gone;
use crate::slot::Slot;

/// A file, a link or a folder that is on the disk.
pub struct Present {
    pub state: FileState,
    /// It is empty for a folder, and for what cannot be kept.
    pub content: Vec<u8>,
}

/// The absolute form of a recorded path.
pub fn locate(archive: &Archive, recorded: &Path) -> PathBuf {
    archive.workspace.join(recorded).iter().collect()
}

/// `None` if nothing is there, or if the path goes through a link.
pub fn examine(archive: &Archive, recorded: &Path) -> io::Result<Option<Present>> {
    let path = locate(archive, recorded);
    let found = match Slot::at(&path).and_then(|_| path.symlink_metadata()) {
        Err(error) if is_gone(&error) => return Ok(None),
        found => found?,
    };
    let Some(stamp) = Stamp::of(&found) else {
        return Err(io::Error::other(
            "a socket, a pipe or a device is in its place",
        ));
    };
    let mut content = Vec::new();
    let known = if stamp.kind == FileKind::Folder {
        Content::None
    } else if is_evicted(&found) {
        Content::NotKept(NotKept::Evicted)
    } else {
        match archive.read(&path, &stamp) {
            Ok(reading) => {
                content = reading.content;
                Content::Kept(*blake3::hash(&content).as_bytes())
            }
            Err(cause) => Content::NotKept(cause),
        }
    };
    Ok(Some(Present {
        state: stamp.state(known),
        content,
    }))
}
