//! The log's head, noted beside it after each commit: a chain alone cannot show that its tail was cut.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{Head, codec};
use crate::model::Seq;

/// It is not synced, so it may lag but never lead.
pub struct HeadNote(pub File);

impl HeadNote {
    pub fn read(&self) -> Option<Head> {
        let mut bytes = [0; 64];
        let length = self.0.read_at(&mut bytes, 0).ok()?;
        let noted = codec::unseal(&bytes[..length]);
        if noted.is_none() && length > 0 {
            tracing::warn!(
                "the note of the log's head is damaged, so a loss of the newest events would not be noticed"
            );
        }
        noted.map(|(seq, hash)| Head {
            seq: Seq::from_le_bytes(seq),
            hash,
        })
    }

    pub fn write(&self, head: Head) {
        if let Err(error) = self
            .0
            .write_all_at(&codec::seal(&(head.seq.to_le_bytes(), head.hash)), 0)
        {
            tracing::warn!(%error, "cannot note the log's head");
        }
    }
}
