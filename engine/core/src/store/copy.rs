//! Copying a log frame by frame, for backups and moves. The copy is read back and checked.

use std::path::Path;

use super::folder::Folder;
use super::frame::{Frame, Head};
use super::log::{Log, broken_link};
use crate::error::Result;

/// How many frames go into one commit of a copy.
pub const FRAMES_PER_COPY: usize = 256;

internal!(
    #[doc(hidden)]
    impl Log {
        /// Copies the log, as far as it goes now, to a new store in this empty folder.
        fn copy_to(&self, store: &Path) -> Result<Head> {
            let folder = Folder::lock(store, true)?;
            let copy = folder.create_plain_log(self.board_id())?;
            self.copy_into(&copy)
        }

        /// Copies the log, as far as it goes now, into an empty one.
        fn copy_into(&self, copy: &Self) -> Result<Head> {
            let end = self.head()?;
            let mut head = Head::default();
            while head.seq < end.seq {
                let frames = self.next_frames(head, end, FRAMES_PER_COPY)?;
                let (first, bytes) = frames[frames.len() - 1].clone();
                head = Frame::parse(first, bytes)?.head;
                copy.append(&frames, head)?;
            }
            let copied = copy.verify()?;
            if copied != end {
                return Err(broken_link(copied));
            }
            Ok(end)
        }
    }
);
