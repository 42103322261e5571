//! A log in memory, for simulations and tests.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use uuid::Uuid;

use super::event_log::EventLog;
use super::frame::{Frames, Head, KeyedFrame};
use crate::error::Result;
use crate::model::Seq;

/// A log that never fails, and is gone when it is dropped.
#[derive(Default)]
pub struct MemoryLog {
    frames: Mutex<BTreeMap<Seq, Vec<u8>>>,
}

impl MemoryLog {
    /// The stored frames, for a test to damage.
    pub fn frames(&self) -> MutexGuard<'_, BTreeMap<Seq, Vec<u8>>> {
        self.frames.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl EventLog for MemoryLog {
    fn board_id(&self) -> Uuid {
        Uuid::nil()
    }

    fn append(&self, frames: &[KeyedFrame], _head: Head) -> Result<()> {
        self.frames().extend(frames.iter().cloned());
        Ok(())
    }

    fn frame_at(&self, seq: Seq) -> Result<Option<KeyedFrame>> {
        let frames = self.frames();
        Ok(frames.range(..=seq).next_back().map(copy_frame))
    }

    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Frames> {
        let frames = self.frames();
        Ok(frames.range(seq..).take(limit).map(copy_frame).collect())
    }

    fn reopen(&self) -> Result<()> {
        Ok(())
    }
}

fn copy_frame((first, bytes): (&Seq, &Vec<u8>)) -> KeyedFrame {
    (*first, bytes.clone())
}
