//! What a place to keep the log must offer. A redb file, PostgreSQL and memory each implement it.

use uuid::Uuid;

use super::frame::{Frames, Head, KeyedFrame};
use crate::error::Result;
use crate::model::Seq;

/// Durable storage for opaque frames, keyed by their first sequence number.
pub trait EventLog: Send + Sync {
    /// The board's identity, which is fixed when the log is created.
    fn board_id(&self) -> Uuid;

    /// Stores all the frames or none. After an error it is not known which, until the log is
    /// reopened.
    fn append(&self, frames: &[KeyedFrame], head: Head) -> Result<()>;

    /// The last frame that starts at or before `seq`.
    fn frame_at(&self, seq: Seq) -> Result<Option<KeyedFrame>>;

    /// Up to `limit` frames that start at or after `seq`.
    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Frames>;

    /// Recovers from a failed append.
    fn reopen(&self) -> Result<()>;

    /// Fails if the next process would not find what is appended now.
    fn check_in_place(&self) -> Result<()> {
        Ok(())
    }

    /// Lets another process open the log.
    fn close(&self) {}
}
