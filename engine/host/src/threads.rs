//! The seam through which attempts get their threads, so that a simulation can take turns for them.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Starts threads and lets them wait.
pub trait Threads: Send + Sync {
    /// Runs `work` on a new thread, which nobody joins.
    fn spawn(&self, name: String, work: Box<dyn FnOnce() + Send>) -> io::Result<()>;

    /// Pauses the calling thread.
    fn sleep(&self, duration: Duration);
}

/// The operating system's threads.
pub struct SystemThreads;

impl Threads for SystemThreads {
    fn spawn(&self, name: String, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        std::thread::Builder::new().name(name).spawn(work)?;
        Ok(())
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

/// Whether a [`Ticker`] has more to do.
#[derive(PartialEq)]
pub enum Tick {
    Again,
    Done,
}

/// Repeats a small job beside some slow work, until it is dropped or the job is done.
pub struct Ticker {
    is_dropped: Arc<AtomicBool>,
}

impl Ticker {
    /// Calls `tick` after each `period`, on a thread of its own.
    pub fn start(
        threads: &Arc<dyn Threads>,
        name: &str,
        period: Duration,
        mut tick: impl FnMut() -> Tick + Send + 'static,
    ) -> io::Result<Self> {
        let is_dropped = Arc::new(AtomicBool::new(false));
        let ticker = Self {
            is_dropped: is_dropped.clone(),
        };
        let clock = threads.clone();
        let repeat = move || {
            loop {
                clock.sleep(period);
                if is_dropped.load(Ordering::Relaxed) || tick() == Tick::Done {
                    return;
                }
            }
        };
        threads.spawn(name.to_owned(), Box::new(repeat))?;
        Ok(ticker)
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.is_dropped.store(true, Ordering::Relaxed);
    }
}
