//! The names in a backup, and the manifest with which it begins.

use std::fs::File;
use std::io;
use std::path::Path;

use relevo_core::{Head, Seq};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
pub(super) const MANIFEST: &str = "relevo-backup.json";
pub(super) const LOG: &str = "events.redb";
/// An empty last file, because tar cannot tell that it was cut between two files.
pub(super) const END: &str = "end";

/// What a backup holds.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// How many events its log has.
    pub events: Seq,
    /// The hash at the end of its log's chain.
    pub head: String,
}

impl Manifest {
    /// The manifest of a log that ends here.
    pub(super) fn of(head: Head) -> Self {
        Self {
            format: FORMAT,
            events: head.seq(),
            head: head.hash(),
        }
    }

    /// Reads no more of the backup than its manifest.
    pub(super) fn in_file(file: &Path) -> io::Result<Self> {
        let mut archive = tar::Archive::new(File::open(file)?);
        Self::take_from(&mut archive.entries()?)
    }

    /// Takes the first entry, which must be a manifest of this format.
    pub(super) fn take_from(entries: &mut tar::Entries<File>) -> io::Result<Self> {
        // What tar finds wrong with some other kind of file would only confuse.
        let first = match entries.next() {
            Some(Ok(entry)) if entry.path().is_ok_and(|path| path == Path::new(MANIFEST)) => entry,
            _ => return Err(io::Error::other("it is not a backup of Relevo's")),
        };
        let manifest: Self = serde_json::from_reader(first)?;
        if manifest.format != FORMAT {
            return Err(io::Error::other("a newer Relevo wrote it"));
        }
        Ok(manifest)
    }
}
