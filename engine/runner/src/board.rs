//! The seam between an attempt and its board, which may be in this process or on a server.

use std::io;

use relevo_core::internal::{Change, FileRecord, Intent};

/// What a running attempt needs from the board that it works for.
pub trait Board {
    /// Adds an event to the attempt's history.
    fn record(&self, change: Change) -> io::Result<()>;

    /// Notes the card's folder as it is just before the work, if changes to it are recorded here.
    fn open_record(&self) -> io::Result<()> {
        Ok(())
    }

    /// What the attempt has reported, and whether it has children to wait for.
    fn progress(&self) -> io::Result<(Option<Intent>, bool)>;

    /// The commit at which the log has the card's own branch.
    fn last_commit(&self) -> io::Result<Option<String>> {
        Ok(None)
    }

    /// Stores a file's content durably, under its hash.
    fn keep(&self, content: &[u8]) -> io::Result<()>;

    /// An output that does not trace back to one of the card's `derives_from`, and that source.
    fn underived(&self, outputs: &[FileRecord]) -> io::Result<Option<(String, String)>>;
}
