//! The log and the recorded files, in memory. A commit can be made to fail.

use std::collections::HashMap;
use std::io;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use relevo_core::internal::{BlobStore, EventLog, MemoryLog};
use relevo_core::{Error, Event, Head, Log, Result, Seq};

const FAILURE: &str = "the simulated disk failed";

/// A commit that will fail.
#[derive(Clone, Copy)]
pub struct Fault {
    /// How many commits succeed before it.
    pub commits_before: u8,
    /// Whether it is on the disk all the same. The writer cannot tell.
    pub is_stored: bool,
    /// Whether the server dies there, in the middle of whatever it is doing.
    pub is_fatal: bool,
}

/// What outlives a server.
#[derive(Default)]
pub struct Disk {
    log: Arc<MemoryLog>,
    blobs: Mutex<HashMap<blake3::Hash, Vec<u8>>>,
    condition: Mutex<Condition>,
}

#[derive(Default)]
struct Condition {
    fault: Option<Fault>,
    /// After a fatal fault, nothing more of that server's reaches the log.
    is_disconnected: bool,
    was_reopened: bool,
    was_written: bool,
}

/// The one error that the simulation causes.
pub fn failure() -> Error {
    Error::unavailable(FAILURE)
}

/// Whether a planned fault caused this error. Any other is the engine's own doing.
pub fn is_its_failure(error: &Error) -> bool {
    error.to_string().contains(FAILURE)
}

impl Disk {
    /// Replaces the fault that is planned.
    pub fn plan_fault(&self, fault: Option<Fault>) {
        self.condition().fault = fault;
    }

    /// Whether the server has met a fatal fault.
    pub fn is_disconnected(&self) -> bool {
        self.condition().is_disconnected
    }

    /// Lets the next server use it.
    pub fn reconnect(&self) {
        self.condition().is_disconnected = false;
    }

    /// Whether the writer has opened the log again, since this was last asked.
    pub fn take_was_reopened(&self) -> bool {
        std::mem::take(&mut self.condition().was_reopened)
    }

    /// The events that were stored since this was last asked, read without the engine. `known` is
    /// how many came before them.
    pub fn take_new_events(&self, known: usize) -> Vec<Event> {
        let mut events = Vec::new();
        // This is asked after every call, and most calls commit nothing.
        if !std::mem::take(&mut self.condition().was_written) {
            return events;
        }
        let collect = |event| {
            events.push(event);
            ControlFlow::Continue(())
        };
        Log::over(self.log.clone())
            .scan(known as Seq, collect)
            .unwrap();
        events
    }

    fn condition(&self) -> MutexGuard<'_, Condition> {
        self.condition.lock().unwrap()
    }
}

impl Condition {
    /// Counts one commit, and returns the fault if it strikes this one.
    fn fault_of_next_commit(&mut self) -> Option<Fault> {
        let fault = self.fault.as_mut()?;
        if fault.commits_before > 0 {
            fault.commits_before -= 1;
            return None;
        }
        self.is_disconnected = fault.is_fatal;
        self.fault.take()
    }
}

impl EventLog for Disk {
    fn board_id(&self) -> uuid::Uuid {
        self.log.board_id()
    }

    fn append(&self, frames: &[(Seq, Vec<u8>)], head: Head) -> Result<()> {
        self.condition().was_written = true;
        let Some(fault) = self.condition().fault_of_next_commit() else {
            return self.log.append(frames, head);
        };
        if fault.is_stored {
            self.log.append(frames, head)?;
        }
        Err(failure())
    }

    fn frame_at(&self, seq: Seq) -> Result<Option<(Seq, Vec<u8>)>> {
        self.log.frame_at(seq)
    }

    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Vec<(Seq, Vec<u8>)>> {
        self.log.frames_from(seq, limit)
    }

    fn reopen(&self) -> Result<()> {
        let mut condition = self.condition();
        if condition.is_disconnected {
            return Err(failure());
        }
        condition.was_reopened = true;
        Ok(())
    }
}

impl BlobStore for Disk {
    fn put(&self, content: &[u8]) -> io::Result<String> {
        let hash = blake3::hash(content);
        self.blobs.lock().unwrap().insert(hash, content.to_vec());
        Ok(hash.to_string())
    }

    fn get(&self, hash: &str) -> io::Result<Option<Vec<u8>>> {
        let hash = blake3::Hash::from_hex(hash).map_err(io::Error::other)?;
        Ok(self.blobs.lock().unwrap().get(&hash).cloned())
    }

    fn hashes(&self) -> io::Result<Vec<blake3::Hash>> {
        Ok(self.blobs.lock().unwrap().keys().copied().collect())
    }

    /// Nothing grows old within a run.
    fn erase_if_older(
        &self,
        _hash: &blake3::Hash,
        _cutoff: SystemTime,
        _dry_run: bool,
    ) -> io::Result<Option<u64>> {
        Ok(None)
    }
}
