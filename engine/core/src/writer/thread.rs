//! Who takes the writer's turns. A caller that finds it idle takes its own, which saves two switches of thread; what
//! arrives meanwhile queues for the writer's thread, and shares the next commit.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::{Job, Turns, Writer};
use crate::error::{Error, Result};
use crate::system::awake_ms;

const QUEUED_JOBS: usize = 4096;
const MOST_JOBS_A_TURN: usize = 1024;

struct Desk {
    turns: Turns,
    /// When the thread will wake by itself.
    wakes_at: u64,
}

pub struct Post {
    /// `None` once closed.
    desk: Arc<Mutex<Option<Desk>>>,
    jobs: Sender<Job>,
    thread: Mutex<Option<JoinHandle<Option<Writer>>>>,
}

impl Post {
    pub fn start(writer: Writer) -> Result<Self> {
        let (mut post, inbox) = Self::unattended(writer);
        let desk = post.desk.clone();
        let thread = std::thread::Builder::new()
            .name("writer".into())
            .spawn(move || attend(&desk, &inbox));
        post.thread =
            Some(thread.map_err(|error| {
                Error::unavailable(format!("cannot start the writer: {error}"))
            })?)
            .into();
        Ok(post)
    }

    /// With no thread, for a simulation: its one caller takes every turn.
    pub fn unattended(writer: Writer) -> (Self, Receiver<Job>) {
        let (desk, (jobs, inbox)) = (
            Desk {
                turns: Turns::new(writer),
                wakes_at: 0,
            },
            bounded(QUEUED_JOBS),
        );
        (
            Self {
                desk: Arc::new(Some(desk).into()),
                jobs,
                thread: Mutex::default(),
            },
            inbox,
        )
    }

    /// A job that cannot be delivered is dropped, and so is the channel on which its caller waits.
    pub fn deliver(&self, job: Job) {
        let Some(mut idle) = self
            .jobs
            .is_empty()
            .then(|| self.desk.try_lock().ok())
            .flatten()
        else {
            return drop(self.jobs.send(job));
        };
        let Some(desk) = &mut *idle else { return };
        crate::panics::uncontained(|| desk.turns.take([job].into_iter()));
        if let Some(due) = desk.turns.next_due().filter(|&due| due < desk.wakes_at) {
            desk.wakes_at = due;
            drop(idle);
            let _ = self.jobs.try_send(Job::Tick);
        }
    }

    /// For a caller that must not block. Returns whether there was room.
    pub fn queue(&self, job: Job) -> bool {
        self.jobs.try_send(job).is_ok()
    }

    /// Returns the writer to the first that calls it.
    pub fn close(&self) -> Option<Writer> {
        let mut thread = self.thread.lock().ok()?;
        let _ = self.jobs.send(Job::Close);
        thread.take()?.join().ok()?
    }
}

fn attend(desk: &Mutex<Option<Desk>>, jobs: &Receiver<Job>) -> Option<Writer> {
    let mut wakes_at = 0;
    loop {
        let first = match jobs.recv_timeout(Duration::from_millis(u64::saturating_sub(
            wakes_at,
            awake_ms(),
        ))) {
            Ok(job) => job,
            Err(RecvTimeoutError::Timeout) => Job::Tick,
            Err(RecvTimeoutError::Disconnected) => Job::Close,
        };
        let mut place = desk.lock().ok()?;
        let desk = place.as_mut()?;
        if !desk.turns.take(
            [first]
                .into_iter()
                .chain(jobs.try_iter().take(MOST_JOBS_A_TURN)),
        ) {
            return place.take().map(|desk| desk.turns.writer);
        }
        wakes_at = desk.turns.next_due().unwrap_or(u64::MAX);
        desk.wakes_at = wakes_at;
    }
}
