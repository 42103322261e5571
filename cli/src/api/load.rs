//! Bounds on what the network can ask of a server at once. Past them it refuses, and its memory stays bounded.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use relevo_core::{Error, ErrorKind, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::access::Refusal;

pub const LARGEST_BODY: usize = 64 << 20;
const BODY_BYTES: usize = 2 * LARGEST_BODY;
const THREADS: usize = 128;
/// Each reads much of the log, and may hold a whole past board.
const LONG_READS: usize = 2;
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Load {
    body_bytes: Arc<Semaphore>,
    threads: Arc<Semaphore>,
    long_reads: Arc<Semaphore>,
}

impl Default for Load {
    fn default() -> Self {
        let [body_bytes, threads, long_reads] =
            [BODY_BYTES, THREADS, LONG_READS].map(|permits| Arc::new(Semaphore::new(permits)));
        Self {
            body_bytes,
            threads,
            long_reads,
        }
    }
}

pub fn overloaded(with: &str) -> Error {
    Error::new(
        ErrorKind::Busy,
        format!("the server has too many {with} at the moment"),
    )
    .with_hint("nothing was done; try again shortly")
}

async fn wait_for(permits: &Arc<Semaphore>, what: &str) -> Result<OwnedSemaphorePermit> {
    let permit = tokio::time::timeout(PATIENCE, permits.clone().acquire_owned()).await;
    permit
        .ok()
        .and_then(Result::ok)
        .ok_or_else(|| overloaded(what))
}

impl Load {
    pub fn room_for_body(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        self.body_bytes
            .clone()
            .try_acquire_many_owned(bytes as u32)
            .map_err(|_| (StatusCode::TOO_MANY_REQUESTS, overloaded("large requests")))
    }

    pub async fn thread(&self) -> Result<OwnedSemaphorePermit> {
        wait_for(&self.threads, "requests").await
    }

    /// Call from a thread that may block.
    pub fn long_read(&self) -> Result<OwnedSemaphorePermit> {
        tokio::runtime::Handle::current().block_on(wait_for(&self.long_reads, "long reads"))
    }
}
