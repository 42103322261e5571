//! Bounds on what the network can ask of a server at once. Past them it refuses, and its memory
//! stays bounded.

use std::sync::Arc;
use std::time::Duration;

use relevo_core::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The most that one request may send.
pub const LARGEST_BODY: usize = 64 << 20;
const BODY_BYTES: usize = 2 * LARGEST_BODY;
const THREADS: usize = 128;
/// Each reads much of the log, and may hold a whole past board.
const LONG_READS: usize = 2;
/// Each holds a page of rows for as long as its reader takes.
const EXPORTS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(5);

/// A share of one of the bounds, which is given back when this is dropped.
pub type Permit = OwnedSemaphorePermit;

/// What is left of each bound.
pub struct Load {
    body_bytes: Arc<Semaphore>,
    threads: Arc<Semaphore>,
    long_reads: Arc<Semaphore>,
    exports: Arc<Semaphore>,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            body_bytes: Arc::new(Semaphore::new(BODY_BYTES)),
            threads: Arc::new(Semaphore::new(THREADS)),
            long_reads: Arc::new(Semaphore::new(LONG_READS)),
            exports: Arc::new(Semaphore::new(EXPORTS)),
        }
    }
}

/// The error for a request that came past a bound.
pub fn overloaded(with: &str) -> Error {
    Error::new(
        ErrorKind::Busy,
        format!("the server has too many {with} at the moment"),
    )
    .with_hint("nothing was done; try again shortly")
}

impl Load {
    /// Room for a request's body.
    pub fn body(&self, bytes: usize) -> Result<Permit> {
        self.body_bytes
            .clone()
            .try_acquire_many_owned(bytes as u32)
            .map_err(|_| overloaded("large requests"))
    }

    /// A thread that may block.
    pub async fn thread(&self) -> Result<Permit> {
        wait_briefly(&self.threads, "requests").await
    }

    /// A turn to read much of the log. Call it from a thread that may block.
    pub fn long_read(&self) -> Result<Permit> {
        Handle::current().block_on(wait_briefly(&self.long_reads, "long reads"))
    }

    /// A place among the exports that are being sent.
    pub fn export(&self) -> Result<Permit> {
        self.exports
            .clone()
            .try_acquire_owned()
            .map_err(|_| overloaded("exports"))
    }

    /// A turn to read one page of an export. That has begun, so it waits for as long as it takes.
    pub fn page_of_export(&self) -> Result<Permit> {
        let turn = Handle::current().block_on(self.long_reads.clone().acquire_owned());
        turn.map_err(|_| overloaded("long reads"))
    }
}

async fn wait_briefly(permits: &Arc<Semaphore>, what: &str) -> Result<Permit> {
    match tokio::time::timeout(PATIENCE, permits.clone().acquire_owned()).await {
        Ok(Ok(permit)) => Ok(permit),
        _ => Err(overloaded(what)),
    }
}
