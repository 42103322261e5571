//! A write that goes on beside the writer.

use std::thread::JoinHandle;

use crate::error::{Error, Result};

/// Dropping it waits too.
pub struct Background(Option<JoinHandle<Result<()>>>);

impl Background {
    pub fn start(write: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Self> {
        let thread = std::thread::Builder::new()
            .name("store".into())
            .spawn(write);
        Ok(Self(Some(thread.map_err(|error| {
            Error::unavailable(format!("cannot start a thread: {error}"))
        })?)))
    }

    pub fn finish(mut self) -> Result<()> {
        self.0
            .take()
            .and_then(|thread| thread.join().ok())
            .unwrap_or_else(|| Err(Error::unavailable("a write was cut short")))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}
