//! On which thread the writer's turns are taken.
//!
//! A caller that finds the writer idle takes its own turn, which saves two switches of thread. Jobs
//! that arrive meanwhile queue for the writer's thread, and share the next commit. That thread also
//! wakes by itself when a lease expires or a snapshot is due.
//!
//! A panic in a turn poisons the lock around the writer. No turn is taken after that, and every
//! caller learns that the writer has stopped.

use std::iter;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::Writer;
use super::turns::{AfterTurn, Job, TurnTaker};
use crate::error::{Error, Result};
use crate::panics::uncontained;
use crate::system::awake_ms;

const QUEUED_JOBS: usize = 4096;
const MOST_JOBS_A_TURN: usize = 1024;

/// Hands jobs to a writer, from any thread.
pub struct WriterHandle {
    /// Whoever holds this lock takes the turn. It holds `None` once the writer has closed.
    running: Arc<Mutex<Option<Running>>>,
    queue: Sender<Job>,
    /// It returns the writer if that closes properly. `None` in a simulation, and once closed.
    thread: Mutex<Option<JoinHandle<Option<Writer>>>>,
}

/// What the callers share with the writer's thread.
struct Running {
    turns: TurnTaker,
    /// When the thread will wake by itself, in awake time.
    wakes_at: u64,
}

impl WriterHandle {
    /// Starts the writer's thread.
    pub fn start(writer: Writer) -> Result<Self> {
        let (queue, jobs) = bounded(QUEUED_JOBS);
        let mut handle = Self::new(writer, queue);
        let running = handle.running.clone();
        let thread = thread::Builder::new()
            .name("writer".into())
            .spawn(move || take_turns_until_closed(&running, &jobs))
            .map_err(|error| Error::unavailable(format!("cannot start the writer: {error}")))?;
        handle.thread = Mutex::new(Some(thread));
        Ok(handle)
    }

    /// For a simulation, whose one caller takes every turn. Nothing can be queued.
    pub fn without_thread(writer: Writer) -> Self {
        let (queue, _) = bounded(QUEUED_JOBS);
        Self::new(writer, queue)
    }

    fn new(writer: Writer, queue: Sender<Job>) -> Self {
        let running = Running {
            turns: TurnTaker::new(writer),
            wakes_at: 0,
        };
        Self {
            running: Arc::new(Mutex::new(Some(running))),
            queue,
            thread: Mutex::default(),
        }
    }

    /// Does the job now if the writer is idle, and queues it otherwise.
    ///
    /// If the writer has stopped, the job is dropped. That closes the channel on which its caller
    /// waits, which is how the caller learns of it.
    pub fn deliver(&self, job: Job) {
        match self.lock_if_idle() {
            Some(slot) => self.take_own_turn(slot, job),
            // An error holds the job, and drops it as described above.
            None => drop(self.queue.send(job)),
        }
    }

    /// The same, but it never waits for another caller's turn. Returns whether there was room.
    pub fn try_deliver(&self, job: Job) -> bool {
        let Some(slot) = self.lock_if_idle() else {
            return self.try_queue(job);
        };
        self.take_own_turn(slot, job);
        true
    }

    fn take_own_turn(&self, mut slot: MutexGuard<'_, Option<Running>>, job: Job) {
        let Some(running) = &mut *slot else { return };
        uncontained(|| running.turns.take_turn([job]));
        if let Some(due) = running.turns.next_due()
            && due < running.wakes_at
        {
            running.wakes_at = due;
            drop(slot);
            // The thread must learn of the earlier time. If the queue is full, it is awake anyway.
            let _ = self.queue.try_send(Job::Tick);
        }
    }

    fn lock_if_idle(&self) -> Option<MutexGuard<'_, Option<Running>>> {
        if !self.queue.is_empty() {
            return None;
        }
        // Whether the lock is held or poisoned, the job is for the queue.
        self.running.try_lock().ok()
    }

    /// Queues the job without blocking. Returns whether there was room for it.
    pub fn try_queue(&self, job: Job) -> bool {
        self.queue.try_send(job).is_ok()
    }

    /// Waits for the jobs that are queued, and stops the thread. The first caller gets the writer,
    /// unless a turn has panicked.
    pub fn close(&self) -> Option<Writer> {
        // A second caller waits here until the first is done. Each failure below means that the
        // thread has ended already, and the panic hook has reported any panic.
        let mut thread = self.thread.lock().ok()?;
        let _ = self.queue.send(Job::Close);
        thread.take()?.join().ok()?
    }
}

/// The work of the writer's thread.
fn take_turns_until_closed(
    running: &Mutex<Option<Running>>,
    jobs: &Receiver<Job>,
) -> Option<Writer> {
    let mut wakes_at = 0;
    loop {
        let first = wait_for_job(jobs, wakes_at);
        // After a panic in a caller's turn the state cannot be trusted, so the thread ends.
        let mut slot = running.lock().ok()?;
        let running = slot.as_mut()?;
        let batch = iter::once(first).chain(jobs.try_iter().take(MOST_JOBS_A_TURN));
        if running.turns.take_turn(batch) == AfterTurn::Close {
            return Some(slot.take()?.turns.into_writer());
        }
        wakes_at = running.turns.next_due().unwrap_or(u64::MAX);
        running.wakes_at = wakes_at;
    }
}

fn wait_for_job(jobs: &Receiver<Job>, until: u64) -> Job {
    let timeout = Duration::from_millis(until.saturating_sub(awake_ms()));
    match jobs.recv_timeout(timeout) {
        Ok(job) => job,
        Err(RecvTimeoutError::Timeout) => Job::Tick,
        Err(RecvTimeoutError::Disconnected) => Job::Close,
    }
}
