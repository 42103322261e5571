//! A write that goes on beside the writer, on a thread of its own.

use std::thread::{self, JoinHandle};

use crate::error::{Error, Result};

/// A write that has been started. Dropping it waits for the write to end.
pub struct Background {
    /// `None` once it has been waited for.
    thread: Option<JoinHandle<Result<()>>>,
}

impl Background {
    /// Runs `write` on a new thread.
    pub fn start(write: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Self> {
        let thread = thread::Builder::new()
            .name("store".into())
            .spawn(write)
            .map_err(|error| Error::unavailable(format!("cannot start a thread: {error}")))?;
        Ok(Self {
            thread: Some(thread),
        })
    }

    /// Takes the write out of `slot`, if there is one, waits for it, and returns its result.
    pub fn finish_any(slot: &mut Option<Self>) -> Result<()> {
        match slot.take() {
            Some(mut write) => write.wait(),
            None => Ok(()),
        }
    }

    fn wait(&mut self) -> Result<()> {
        let Some(thread) = self.thread.take() else {
            return Ok(());
        };
        match thread.join() {
            Ok(result) => result,
            // The panic hook has reported the cause.
            Err(_) => Err(Error::unavailable("a write was cut short")),
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // The owner is closing or reopening the file, and the next opening reads what was written.
        let _ = self.wait();
    }
}
