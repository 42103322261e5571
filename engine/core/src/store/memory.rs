use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use uuid::Uuid;

use super::{EventLog, Head};
use crate::error::Result;
use crate::model::Seq;

/// A log in memory, for simulations.
#[derive(Default)]
pub struct MemoryLog(Mutex<BTreeMap<Seq, Vec<u8>>>);

impl MemoryLog {
    /// The stored frames, for a test to damage.
    pub fn frames(&self) -> MutexGuard<'_, BTreeMap<Seq, Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl EventLog for MemoryLog {
    fn board_id(&self) -> Uuid {
        Uuid::nil()
    }

    fn append(&self, frames: &[(Seq, Vec<u8>)], _: Head) -> Result<()> {
        self.frames().extend(frames.iter().cloned());
        Ok(())
    }

    fn frame_at(&self, seq: Seq) -> Result<Option<(Seq, Vec<u8>)>> {
        Ok(self
            .frames()
            .range(..=seq)
            .next_back()
            .map(|(key, bytes)| (*key, bytes.clone())))
    }

    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Vec<(Seq, Vec<u8>)>> {
        Ok(self
            .frames()
            .range(seq..)
            .take(limit)
            .map(|(key, bytes)| (*key, bytes.clone()))
            .collect())
    }

    fn reopen(&self) -> Result<()> {
        Ok(())
    }
}
