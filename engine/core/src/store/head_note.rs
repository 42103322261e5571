//! The log's head, noted beside it after each commit: a chain alone cannot show that its tail was
//! cut.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::frame::Head;
use crate::codec;
use crate::model::Seq;

/// The note is written after the commit and is not synced, so it may lag but never lead.
pub struct HeadNote {
    file: File,
}

impl HeadNote {
    /// Keeps the note in this file, which may be empty.
    pub fn new(file: File) -> Self {
        Self { file }
    }

    /// The head that was last noted, if one was and it can be read.
    pub fn read(&self) -> Option<Head> {
        let mut bytes = [0; 64];
        // The note is only a second check, so the log opens without one that cannot be read.
        let length = self.file.read_at(&mut bytes, 0).ok()?;
        if length == 0 {
            return None;
        }
        let Some((seq, hash)) = codec::unseal(&bytes[..length]) else {
            tracing::warn!(
                "the note of the log's head is damaged, \
                 so a loss of the newest events would not be noticed"
            );
            return None;
        };
        Some(Head {
            seq: Seq::from_le_bytes(seq),
            hash,
        })
    }

    /// Notes this head. A failure only warns, because the commit itself is safe.
    pub fn write(&self, head: Head) {
        // The number has a fixed width, so that each note overwrites the last one exactly.
        let bytes = codec::seal(&(head.seq.to_le_bytes(), head.hash));
        if let Err(error) = self.file.write_all_at(&bytes, 0) {
            tracing::warn!(%error, "cannot note the log's head");
        }
    }
}
