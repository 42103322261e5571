//! Keeps leases alive while the engine, not the worker, takes the time.
//!
//! One thread renews all of them in one request. It starts with the first guard and ends after the
//! last, so a command that holds the store for a moment needs no supervisor for it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use relevo_core::internal::{Attempt, Command, Request};
use relevo_core::{Actor, Error, ErrorKind, Result};

use crate::board::OpenBoard;
use crate::locking::lock;
use crate::threads::Threads;

const RENEW_EVERY: Duration = Duration::from_millis(100);

/// The leases that the engine is keeping.
pub(super) struct Leases {
    board: Arc<OpenBoard>,
    threads: Arc<dyn Threads>,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    /// How many guards each attempt has.
    guards: BTreeMap<Attempt, usize>,
    has_thread: bool,
}

/// Its attempts' leases are renewed until it is dropped.
pub struct LeaseGuard {
    leases: Arc<Leases>,
    attempts: Vec<Attempt>,
}

impl Leases {
    pub fn new(board: Arc<OpenBoard>, threads: Arc<dyn Threads>) -> Self {
        Self {
            board,
            threads,
            kept: Mutex::default(),
        }
    }

    pub fn keep(self: &Arc<Self>, attempts: Vec<Attempt>) -> Result<LeaseGuard> {
        self.add_guard(lock(&self.kept), attempts)
    }

    pub fn keep_alone(self: &Arc<Self>, attempt: Attempt) -> Result<LeaseGuard> {
        let kept = lock(&self.kept);
        if kept.guards.contains_key(&attempt) {
            return Err(Error::new(
                ErrorKind::Busy,
                "an earlier request is still at work on this attempt",
            ));
        }
        self.add_guard(kept, vec![attempt])
    }

    fn add_guard(
        self: &Arc<Self>,
        mut kept: MutexGuard<Kept>,
        attempts: Vec<Attempt>,
    ) -> Result<LeaseGuard> {
        if !kept.has_thread {
            let leases = self.clone();
            let started = self.threads.spawn(
                "leases".to_owned(),
                Box::new(move || leases.renew_while_kept()),
            );
            started.map_err(|error| Error::unavailable(format!("cannot keep a lease: {error}")))?;
            kept.has_thread = true;
        }
        let mut newly_kept = Vec::new();
        for &attempt in &attempts {
            let guards = kept.guards.entry(attempt).or_default();
            *guards += 1;
            if *guards == 1 {
                newly_kept.push(attempt);
            }
        }
        drop(kept);
        // A lease that is about to run out would not last until the thread's next round.
        self.renew(&newly_kept);
        Ok(LeaseGuard {
            leases: self.clone(),
            attempts,
        })
    }

    fn renew_while_kept(&self) {
        loop {
            self.threads.sleep(RENEW_EVERY);
            let mut kept = lock(&self.kept);
            if kept.guards.is_empty() {
                kept.has_thread = false;
                return;
            }
            let attempts: Vec<_> = kept.guards.keys().copied().collect();
            drop(kept);
            self.renew(&attempts);
        }
    }

    fn renew(&self, attempts: &[Attempt]) {
        let heartbeats = attempts
            .iter()
            .map(|&attempt| Request::new(&Actor::engine(), Command::Heartbeat(attempt)));
        // A store that fails takes no lease away, and gives each a fresh term once it is back.
        let Ok(answers) = self.board.engine.submit_all(heartbeats.collect()) else {
            return;
        };
        for (&attempt, answer) in attempts.iter().zip(answers) {
            // It is over, most likely cancelled, so its hook or check need not run to its end.
            if answer.is_err() {
                self.board.folder(attempt).stop();
            }
        }
    }
}

impl Drop for LeaseGuard {
    fn drop(&mut self) {
        let mut kept = lock(&self.leases.kept);
        for attempt in &self.attempts {
            match kept.guards.get_mut(attempt) {
                Some(guards) if *guards > 1 => *guards -= 1,
                _ => _ = kept.guards.remove(attempt),
            }
        }
    }
}
