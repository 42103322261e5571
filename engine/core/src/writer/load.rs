//! Getting the state: the snapshot if it can be trusted, then the events after it.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use super::{Writer, catch_cache_damage};
use crate::error::{Error, Result};
use crate::model::Seq;
use crate::state::State;
use crate::store::{Cache, Entry, Head};
use crate::system::Now;

/// A longer replay writes snapshots on its way, so that its memory does not grow with the log.
const EVENTS_HELD_IN_A_REPLAY: Seq = 500_000;

impl Writer {
    pub(super) fn load(&mut self, now: Now) -> Result<()> {
        self.log.require_history(self.head)?;
        match catch_cache_damage(|| self.resume(now)) {
            Some(Ok(true)) => Ok(()),
            Some(Err(error)) => Err(error),
            Some(Ok(false)) | None => self.rebuild(now),
        }
    }

    /// Throws away everything derived, and replays the whole log.
    pub fn rebuild(&mut self, now: Now) -> Result<()> {
        self.log.require_history(self.head)?;
        let deadlines = self.lease_deadlines();
        (self.state, self.cache) = (None, None);
        self.cache = self.cache_path.as_deref().and_then(|path| {
            empty_cache(path)
                .inspect_err(|error| tracing::warn!(%error, "working without a snapshot"))
                .ok()
        });
        let state = self
            .cache
            .as_ref()
            .and_then(State::from_cache)
            .map(|(state, _)| state)
            .unwrap_or_default();
        self.snapshot_at = 0;
        catch_cache_damage(|| self.catch_up(state, now))
            .ok_or_else(|| Error::unavailable("the new cache cannot be read"))??;
        self.restore_leases(&deadlines);
        Ok(())
    }

    pub(crate) fn follow(&mut self, now: Now) -> Result<()> {
        self.log.require_history(self.head)?;
        let state = self.state.take();
        state
            .and_then(|state| catch_cache_damage(|| self.catch_up(state, now)))
            .unwrap_or_else(|| self.load(now))?;
        self.log.note_head(self.head);
        Ok(())
    }

    fn resume(&mut self, now: Now) -> Result<bool> {
        (self.state, self.cache) = (None, None);
        self.cache = self
            .cache_path
            .as_deref()
            .filter(|path| path.exists())
            .and_then(|path| Cache::open(path).ok())
            .map(Arc::new);
        let Some((state, head)) = self.cache.as_ref().and_then(State::from_cache) else {
            return Ok(false);
        };
        if !self.log.passed_through(head)? {
            return Ok(false);
        }
        self.snapshot_at = self.snapshot_at.max(head.seq);
        self.catch_up(state, now).map(|()| true)
    }

    fn catch_up(&mut self, mut state: State, now: Now) -> Result<()> {
        state.now = now;
        let after = state.seq();
        let (mut saved_at, mut unsaved) = (after, None);
        let head = self.log.replay_after(after, |entry| {
            match entry {
                Entry::Event(event) => state.replay(event),
                Entry::Receipt(request, answer) => state.index.set_receipt(request, answer),
                &Entry::Commit(head) => {
                    if let Some(cache) = self
                        .cache
                        .as_ref()
                        .filter(|_| head.seq - saved_at >= EVENTS_HELD_IN_A_REPLAY)
                    {
                        (saved_at, unsaved) = (head.seq, state.save(head, cache).err());
                    }
                }
            }
            if unsaved.is_some() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        if let Some(error) = unsaved {
            tracing::warn!(%error, "working without a snapshot");
            self.cache = None;
            return self.catch_up(State::default(), now);
        }
        self.snapshot_at = self.snapshot_at.max(saved_at);
        state.root.leases.renew_all(now.awake);
        (self.head, self.state) = (head, Some(state));
        tracing::debug!(
            snapshot = after,
            replayed = head.seq - after,
            "opened the store"
        );
        Ok(())
    }
}

fn empty_cache(path: &Path) -> Result<Arc<Cache>> {
    let _ = std::fs::remove_file(path);
    let cache = Cache::open(path)?;
    State::default().save(Head::default(), &cache)?;
    Ok(Arc::new(cache))
}
