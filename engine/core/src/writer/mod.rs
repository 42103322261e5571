//! The one place where commands are decided, committed, and only then answered.
//!
//! A `Writer` holds the state and the end of the log. `process` lets the rules decide requests,
//! which changes the state at once, and then appends their events. If the append fails, the state
//! is ahead of the log, so it is thrown away and loaded again by the next call.
//!
//! `load` gets the state from the snapshot and the log. `turns` gathers the jobs that share a
//! commit, and `thread` decides on which thread a turn is taken.

mod load;
mod thread;
mod turns;

use std::path::PathBuf;
use std::sync::Arc;

pub use thread::WriterHandle;
pub use turns::{Answers, Job, Submission};

use crate::error::{Error, Result};
use crate::model::{Actor, Answer, CardId, Request, Seq, Throttle, Time};
use crate::rules::{Decision, Policy};
use crate::state::{CacheDamaged, State, catch_cache_damage};
use crate::store::{Cache, FrameBuilder, Head, Log, SealedCommit};
use crate::system::Now;

/// Is called after commits, on the writer's turn, so it must be brief and look at no card. It gets no
/// state if the news is something else than a commit. It returns whether it wants to be called again.
pub type Subscriber = Box<dyn Fn(Option<&State>) -> bool + Send>;

/// Decides requests and commits their events. It has no thread of its own and is told the time, so
/// a simulation can drive it.
pub struct Writer {
    log: Log,
    /// The end of the log, as far as the state has taken it in.
    head: Head,
    /// `None` after a failure, until the store has been reopened.
    state: Option<State>,
    /// Where the snapshot is kept, if anywhere.
    cache_path: Option<PathBuf>,
    /// `None` while there is no snapshot that can be used.
    cache: Option<Arc<Cache>>,
    /// The last event when a snapshot was last written or tried.
    snapshot_at: Seq,
    /// The last reading of the wall clock that has been dealt with.
    last_wall: Time,
    /// The limits that the rules apply.
    pub policy: Policy,
    /// The limits on queues and labels.
    pub(crate) throttles: Arc<Vec<Throttle>>,
    /// Set if another process writes the log, and this one only takes in what that has written.
    pub(crate) follows: bool,
    subscribers: Vec<Subscriber>,
    /// Why the last commit failed, until one succeeds.
    failure: Option<Error>,
}

impl Writer {
    /// Loads the state of this log, from the snapshot at `cache_path` if that can be trusted.
    pub fn open(log: Log, cache_path: Option<PathBuf>, now: Now) -> Result<Self> {
        let mut writer = Self {
            log,
            head: Head::default(),
            state: None,
            cache_path,
            cache: None,
            snapshot_at: 0,
            last_wall: Time::default(),
            policy: Policy::default(),
            throttles: Arc::default(),
            follows: false,
            subscribers: Vec::new(),
            failure: None,
        };
        writer.load(now)?;
        Ok(writer)
    }

    /// Decides each request in turn, rescues expired leases, and commits it all at once. The outer
    /// error is the store's, and the inner ones are refusals.
    pub fn process<'a>(
        &mut self,
        requests: impl Iterator<Item = &'a Request> + Clone,
        now: Now,
    ) -> Result<Vec<Result<Answer>>> {
        if self.follows {
            return Err(Error::unavailable(
                "this server follows another, which alone writes",
            ));
        }
        let last_wall = self.last_wall;
        let (answers, frames) = self.with_state(now, |state, head, policy| {
            let mut frames = FrameBuilder::after(head);
            let mut decision = Decision {
                state,
                frames: &mut frames,
                policy,
                actor: Actor::engine(),
            };
            decision.notice_clock(last_wall);
            let answers = requests
                .clone()
                .map(|request| decision.request(request))
                .collect();
            decision.rescue_expired();
            (answers, frames)
        })?;
        if frames.last_seq() > self.head.seq {
            self.commit(frames.finish())?;
        }
        self.last_wall = now.wall;
        Ok(answers)
    }

    /// Appends the events that the state has already taken in.
    fn commit(&mut self, commit: SealedCommit) -> Result<()> {
        if let Err(error) = self.log.append(&commit.frames, commit.head) {
            // The state is now ahead of the log, so it must not be used again.
            self.state = None;
            self.failure = Some(error.clone());
            return Err(error);
        }
        self.head = commit.head;
        self.failure = None;
        Ok(())
    }

    /// Looks at what has been committed.
    pub fn read<T>(&mut self, now: Now, mut look: impl FnMut(&State) -> T) -> Result<T> {
        self.with_state(now, |state, _, _| {
            state.cards.shed();
            look(state)
        })
    }

    /// Calls `act` with the state as of `now`. If `act` meets damage in the snapshot, the state is
    /// rebuilt from the log and `act` is called once more.
    fn with_state<T>(
        &mut self,
        now: Now,
        mut act: impl FnMut(&mut State, Head, Policy) -> T,
    ) -> Result<T> {
        if self.state.is_none() {
            self.log.storage.reopen()?;
            self.load(now)?;
        }
        for _ in 0..2 {
            let Some(state) = &mut self.state else { break };
            state.throttles.clone_from(&self.throttles);
            let outcome = catch_cache_damage(|| {
                state.advance(now);
                act(state, self.head, self.policy)
            });
            match outcome {
                Ok(result) => return Ok(result),
                Err(CacheDamaged) => self.rebuild_after_damage(now)?,
            }
        }
        Err(Error::unavailable(
            "the cache cannot be read even after it was rebuilt",
        ))
    }

    /// Damage interrupts a change to the state, so the state goes even if the log cannot be read
    /// just now.
    fn rebuild_after_damage(&mut self, now: Now) -> Result<()> {
        let rebuilt = self.rebuild(now);
        if rebuilt.is_err() {
            self.state = None;
        }
        rebuilt
    }

    /// The end of the log, as far as this writer has taken it in.
    pub fn head(&self) -> Head {
        self.head
    }

    /// Fails from a failed commit until the next good one.
    pub(crate) fn check_last_commit(&self) -> Result<()> {
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Gives every lease a fresh term.
    pub fn renew_leases(&mut self, now: Now) {
        if let Some(state) = &mut self.state {
            state.root.leases.renew_all(now.awake);
        }
    }

    /// When each card's lease ends, in awake time.
    pub(crate) fn lease_deadlines(&self) -> Vec<(CardId, u64)> {
        match &self.state {
            Some(state) => state.root.leases.deadlines(),
            None => Vec::new(),
        }
    }

    /// Puts back what `lease_deadlines` gave, since loading the state renews every lease.
    pub(crate) fn restore_leases(&mut self, deadlines: &[(CardId, u64)]) {
        if let Some(state) = &mut self.state {
            for &(card, deadline) in deadlines {
                state.root.leases.restore(card, deadline);
            }
        }
    }

    /// When this writer must next rescue a card, in awake time. A follower never does.
    fn next_lease_deadline(&self) -> Option<u64> {
        if self.follows {
            return None;
        }
        self.state.as_ref()?.next_lease_deadline()
    }

    /// Takes a reading of the wall clock. Returns whether a commit is due, to record that the clock
    /// was corrected.
    fn watch_clock(&mut self, now: Now) -> bool {
        if let Some(state) = &self.state
            && state
                .clock_corrected_from(self.last_wall, now.wall)
                .is_some()
        {
            // `last_wall` stays, so that the rules see the same correction.
            return !self.follows;
        }
        self.last_wall = now.wall;
        false
    }

    /// Has `subscriber` called after commits.
    pub(crate) fn subscribe(&mut self, subscriber: Subscriber) {
        self.subscribers.push(subscriber);
    }

    /// Tells each subscriber that something may have changed.
    pub(crate) fn wake_subscribers(&mut self, is_commit: bool) {
        let state = if is_commit { self.state.as_ref() } else { None };
        self.subscribers.retain(|subscriber| subscriber(state));
    }

    /// How many events a snapshot would save from being replayed.
    fn unsaved_events(&self) -> Seq {
        if self.cache.is_none() || self.state.is_none() {
            return 0;
        }
        self.head.seq.saturating_sub(self.snapshot_at)
    }

    /// Starts to write a snapshot. A failure costs only speed, and the next snapshot is tried after
    /// as many events again.
    pub fn snapshot(&mut self) {
        if let Err(error) = self.save_state() {
            // The next call loads the state again, and reports the trouble if it lasts.
            tracing::debug!(%error, "no snapshot was taken");
        }
        self.snapshot_at = self.head.seq;
    }

    fn save_state(&mut self) -> Result<()> {
        let (Some(cache), Some(state)) = (&self.cache, &mut self.state) else {
            return Ok(());
        };
        match catch_cache_damage(|| state.save(self.head, cache)) {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error)) => {
                // redb refuses every call after a failed write, until the file is reopened.
                self.state = None;
                Err(error)
            }
            Err(CacheDamaged) => self.rebuild_after_damage(Now::read()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::resume_unwind;
    use std::sync::Arc;

    use super::Writer;
    use crate::model::{Actor, CardSpec, Command, Request};
    use crate::state::{CacheDamaged, State};
    use crate::store::{Log, MemoryLog};
    use crate::system::Now;

    #[test]
    fn a_state_that_damage_interrupted_is_dropped_even_if_the_rebuild_fails() {
        let storage = Arc::new(MemoryLog::default());
        let now = Now::default();
        let mut writer = Writer::open(Log::over(storage.clone()), None, now).unwrap();
        let command = Command::add(vec![CardSpec::titled("t")], None).unwrap();
        let add = Request::new(&Actor::user("ana"), command);
        writer.process([&add].into_iter(), now).unwrap();

        // The log is away, and the snapshot fails once a second card is in the state.
        let frames = std::mem::take(&mut *storage.frames());
        let damage = std::iter::from_fn(|| resume_unwind(Box::new(CacheDamaged)));
        let requests = [&add].into_iter().chain(damage);
        assert!(writer.process(requests, now).is_err());

        *storage.frames() = frames;
        assert_eq!(writer.read(now, State::seq).unwrap(), 1);
    }
}
