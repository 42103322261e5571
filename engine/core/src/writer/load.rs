//! Getting the state: the snapshot if it can be trusted, and then the events after it.
//!
//! Trouble with the snapshot is never an error, because the log has everything. A snapshot that is
//! missing, damaged or of another history is rebuilt, and if none can be written the writer works
//! without one. A log that has lost events which this writer has seen is always an error.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use super::Writer;
use crate::error::{Error, Result};
use crate::model::Seq;
use crate::state::{CacheDamaged, State, catch_cache_damage};
use crate::store::{Cache, Entry, Head};
use crate::system::Now;

/// A longer replay writes snapshots on its way, so that its memory does not grow with the log.
const EVENTS_HELD_IN_A_REPLAY: Seq = 500_000;

/// How a replay of the log ended.
enum Replay {
    Complete {
        head: Head,
        /// The last event that a snapshot holds.
        saved_at: Seq,
    },
    /// A snapshot on the way could not be written, which leaves the state unusable.
    SnapshotFailed(Error),
}

impl Writer {
    pub(super) fn load(&mut self, now: Now) -> Result<()> {
        self.log.require_history(self.head)?;
        match catch_cache_damage(|| self.resume(now)) {
            Ok(result) => result,
            Err(CacheDamaged) => self.rebuild(now),
        }
    }

    /// Throws away everything derived, and replays the whole log.
    pub fn rebuild(&mut self, now: Now) -> Result<()> {
        self.log.require_history(self.head)?;
        let deadlines = self.lease_deadlines();
        self.unload();
        self.cache = self.new_cache();
        let state = match self.cache.as_ref().and_then(State::from_cache) {
            Some((empty, _)) => empty,
            None => State::default(),
        };
        self.snapshot_at = 0;
        match catch_cache_damage(|| self.catch_up(state, now)) {
            Ok(result) => result?,
            Err(CacheDamaged) => return Err(Error::unavailable("the new cache cannot be read")),
        }
        self.restore_leases(&deadlines);
        Ok(())
    }

    /// Takes in what another process has appended.
    pub(crate) fn follow(&mut self, now: Now) -> Result<()> {
        self.log.require_history(self.head)?;
        match self.state.take() {
            Some(state) => match catch_cache_damage(|| self.catch_up(state, now)) {
                Ok(result) => result?,
                Err(CacheDamaged) => self.load(now)?,
            },
            None => self.load(now)?,
        }
        self.log.note_head(self.head);
        Ok(())
    }

    /// Starts from the snapshot, or rebuilds it if it is not one of this log.
    fn resume(&mut self, now: Now) -> Result<()> {
        self.unload();
        self.cache = self.existing_cache();
        let Some((state, head)) = self.cache.as_ref().and_then(State::from_cache) else {
            return self.rebuild(now);
        };
        if !self.log.passed_through(head)? {
            // The state holds the snapshot's file open.
            drop(state);
            return self.rebuild(now);
        }
        self.snapshot_at = self.snapshot_at.max(head.seq);
        self.catch_up(state, now)
    }

    /// Closes the snapshot's file, which the state holds open too.
    fn unload(&mut self) {
        self.state = None;
        self.cache = None;
    }

    fn existing_cache(&self) -> Option<Arc<Cache>> {
        let path = self.cache_path.as_deref()?;
        if !path.exists() {
            return None;
        }
        match Cache::open(path) {
            Ok(cache) => Some(Arc::new(cache)),
            Err(error) => {
                tracing::debug!(%error, "the snapshot cannot be opened, and will be rebuilt");
                None
            }
        }
    }

    fn new_cache(&self) -> Option<Arc<Cache>> {
        let path = self.cache_path.as_deref()?;
        match create_empty_cache(path) {
            Ok(cache) => Some(Arc::new(cache)),
            Err(error) => {
                tracing::warn!(%error, "working without a snapshot");
                None
            }
        }
    }

    /// Brings `state` to the end of the log, and makes it the writer's.
    fn catch_up(&mut self, mut state: State, now: Now) -> Result<()> {
        state.now = now;
        let start = state.seq();
        match self.replay(&mut state)? {
            Replay::Complete { head, saved_at } => {
                state.root.leases.renew_all(now.awake);
                self.snapshot_at = self.snapshot_at.max(saved_at);
                self.head = head;
                self.state = Some(state);
                let replayed = head.seq - start;
                tracing::debug!(snapshot = start, replayed, "opened the store");
                Ok(())
            }
            Replay::SnapshotFailed(error) => {
                tracing::warn!(%error, "working without a snapshot");
                self.cache = None;
                self.catch_up(State::default(), now)
            }
        }
    }

    /// Applies the entries that `state` has not seen.
    fn replay(&self, state: &mut State) -> Result<Replay> {
        let mut saved_at = state.seq();
        let mut failure = None;
        let head = self.log.replay_after(state.seq(), |entry| {
            match entry {
                Entry::Event(event) => state.replay(event),
                Entry::Receipt(request, answer) => state.index.set_receipt(request, answer),
                Entry::Commit(head) => {
                    if let Some(cache) = &self.cache
                        && head.seq - saved_at >= EVENTS_HELD_IN_A_REPLAY
                    {
                        saved_at = head.seq;
                        if let Err(error) = state.save(*head, cache) {
                            failure = Some(error);
                            return ControlFlow::Break(());
                        }
                    }
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(match failure {
            Some(error) => Replay::SnapshotFailed(error),
            None => Replay::Complete { head, saved_at },
        })
    }
}

fn create_empty_cache(path: &Path) -> Result<Cache> {
    // There may be no file. If an old one stays, the new root makes all its rows unreachable.
    let _ = fs::remove_file(path);
    let cache = Cache::open(path)?;
    State::default().save(Head::default(), &cache)?;
    Ok(cache)
}
