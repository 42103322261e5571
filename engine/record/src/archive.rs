//! Where the contents of files are kept, and which may be.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use relevo_core::internal::{BlobStore, FileKind, NotKept};

use crate::entry::Stamp;
use crate::slot::Slot;

/// A smaller file takes one block either way, and a copy is quicker to make.
const SMALLEST_CLONED: u64 = 4096;

/// The recorded files of one workspace.
pub struct Archive<'a> {
    /// The folder that recorded paths start from. It goes through no link.
    pub workspace: &'a Path,
    /// The contents, by hash.
    pub blobs: &'a dyn BlobStore,
    /// The size of the largest file that is kept.
    pub file_limit: u64,
    /// Whether this content must not be kept.
    pub holds_secret: &'a dyn Fn(&[u8]) -> bool,
}

/// The content of a file or a link that may be kept.
pub struct Reading {
    pub content: Vec<u8>,
    /// The file itself, if it is worth cloning.
    pub original: Option<File>,
}

impl Archive<'_> {
    /// Reads what was listed with this stamp at an absolute path.
    pub(crate) fn read(&self, path: &Path, stamp: &Stamp) -> Result<Reading, NotKept> {
        if stamp.bytes > self.file_limit {
            return Err(NotKept::TooLarge);
        }
        // Whatever the cause, the next look tries again.
        let reading = self
            .read_up_to_limit(path, stamp)
            .map_err(|_| NotKept::Unreadable)?;
        if reading.content.len() as u64 > self.file_limit {
            return Err(NotKept::TooLarge);
        }
        if (self.holds_secret)(&reading.content) {
            return Err(NotKept::Secret);
        }
        Ok(reading)
    }

    fn read_up_to_limit(&self, path: &Path, stamp: &Stamp) -> io::Result<Reading> {
        let slot = Slot::at(path)?;
        if stamp.kind == FileKind::Link {
            return Ok(Reading {
                content: slot.read_link()?,
                original: None,
            });
        }
        let file = slot.open()?;
        let mut content = Vec::with_capacity(stamp.bytes as usize);
        (&file)
            .take(self.file_limit + 1)
            .read_to_end(&mut content)?;
        Ok(Reading {
            content,
            original: (stamp.bytes >= SMALLEST_CLONED).then_some(file),
        })
    }
}
