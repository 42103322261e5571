use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use relevo_core::internal::{EventLog, MemoryLog};
use relevo_core::{Error, Head, Result, Seq};

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    NothingStored,
    /// The caller cannot tell this from the other.
    StoredUnseen,
}

/// A log whose next append can be made to fail.
#[derive(Default)]
pub struct Disk {
    pub stored: Arc<MemoryLog>,
    pub fault: Mutex<Option<Fault>>,
    /// Counts the times that the writer has opened it again.
    pub reopened: std::sync::atomic::AtomicU64,
}

impl EventLog for Disk {
    fn board_id(&self) -> uuid::Uuid {
        self.stored.board_id()
    }

    fn append(&self, frames: &[(Seq, Vec<u8>)], head: Head) -> Result<()> {
        let fault = self.fault.lock().unwrap().take();
        if fault != Some(Fault::NothingStored) {
            self.stored.append(frames, head)?;
        }
        fault.map_or(Ok(()), |_| Err(Error::unavailable("the disk failed")))
    }

    fn frame_at(&self, seq: Seq) -> Result<Option<(Seq, Vec<u8>)>> {
        self.stored.frame_at(seq)
    }

    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Vec<(Seq, Vec<u8>)>> {
        self.stored.frames_from(seq, limit)
    }

    fn reopen(&self) -> Result<()> {
        self.reopened.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}
