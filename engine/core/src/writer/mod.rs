//! The one place where commands are decided, committed, and only then answered.

mod load;
mod thread;
mod turns;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::Arc;

pub use thread::Post;
use turns::Turns;
pub use turns::{Answers, Job};

use crate::error::{Error, Result};
use crate::model::{Actor, Answer, CardId, Request, Seq, Time};
use crate::rules::{Decision, Policy};
use crate::state::{CacheDamaged, State};
use crate::store::{Cache, FrameBuilder, Head, Log};
use crate::system::Now;

/// Bounds both the replay after a crash and the records held in memory.
const EVENTS_PER_SNAPSHOT: Seq = 250_000;
/// A shorter tail replays faster than a snapshot is written.
const WORTH_A_SNAPSHOT: Seq = 500;

/// It has no thread and no clock of its own, so a simulation can drive it.
pub struct Writer {
    log: Log,
    head: Head,
    /// `None` after a failed commit, until the store has been reopened.
    state: Option<State>,
    cache_path: Option<PathBuf>,
    cache: Option<Arc<Cache>>,
    snapshot_at: Seq,
    /// The last reading of the wall clock that has been dealt with.
    last_wall: Time,
    pub policy: Policy,
    pub(crate) follows: bool,
    /// Each gets a message after commits.
    pub(crate) subscribers: Vec<crossbeam_channel::Sender<()>>,
    /// Why the last commit failed, until one succeeds.
    pub(crate) failure: Option<Error>,
}

impl Writer {
    pub fn open(log: Log, cache_path: Option<PathBuf>, now: Now) -> Result<Self> {
        let (head, policy, subscribers) = Default::default();
        let mut writer = Self {
            log,
            head,
            state: None,
            cache_path,
            cache: None,
            snapshot_at: 0,
            last_wall: Time::default(),
            policy,
            follows: false,
            subscribers,
            failure: None,
        };
        writer.load(now)?;
        Ok(writer)
    }

    /// Decides each request in turn, rescues expired leases, and commits it all at once.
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
            let (frames, head) = frames.finish();
            // The state is ahead of the log if this fails, so it must not be used again.
            self.log
                .append(&frames, head)
                .inspect_err(|error| (self.state, self.failure) = (None, Some(error.clone())))?;
            (self.head, self.failure) = (head, None);
        }
        self.last_wall = now.wall;
        Ok(answers)
    }

    /// Looks at what has been committed.
    pub fn read<T>(&mut self, now: Now, mut look: impl FnMut(&State) -> T) -> Result<T> {
        self.with_state(now, |state, _, _| {
            state.cards.shed();
            look(state)
        })
    }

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
            let acted = catch_cache_damage(|| {
                state.advance(now);
                act(state, self.head, self.policy)
            });
            match acted {
                Some(result) => return Ok(result),
                None => self.rebuild(now)?,
            }
        }
        Err(Error::unavailable(
            "the cache cannot be read even after it was rebuilt",
        ))
    }

    pub fn head(&self) -> Head {
        self.head
    }

    pub fn renew_leases(&mut self, now: Now) {
        if let Some(state) = &mut self.state {
            state.root.leases.renew_all(now.awake);
        }
    }

    pub(crate) fn lease_deadlines(&self) -> Vec<(CardId, u64)> {
        self.state
            .as_ref()
            .map(|state| state.root.leases.deadlines())
            .unwrap_or_default()
    }

    pub(crate) fn restore_leases(&mut self, deadlines: &[(CardId, u64)]) {
        if let Some(state) = &mut self.state {
            deadlines
                .iter()
                .for_each(|&(id, deadline)| state.root.leases.restore(id, deadline));
        }
    }

    /// Takes a reading of the wall clock. Returns whether a commit is due to record that it was corrected.
    fn watch_clock(&mut self, now: Now) -> bool {
        let is_corrected = self.state.as_ref().is_some_and(|state| {
            state
                .clock_corrected_from(self.last_wall, now.wall)
                .is_some()
        });
        if !is_corrected {
            self.last_wall = now.wall;
        }
        is_corrected && !self.follows
    }

    fn next_lease_deadline(&self) -> Option<u64> {
        self.state
            .as_ref()
            .filter(|_| !self.follows)?
            .next_lease_deadline()
    }

    fn unsaved_events(&self) -> Seq {
        if self.cache.is_some() && self.state.is_some() {
            self.head.seq.saturating_sub(self.snapshot_at)
        } else {
            0
        }
    }

    /// A failure costs only speed: the next one is tried after as many events again.
    pub fn snapshot(&mut self) {
        if let (Some(cache), Some(state)) = (&self.cache, &mut self.state) {
            match catch_cache_damage(|| state.save(self.head, cache)) {
                Some(Ok(())) => {}
                // redb refuses every call after a failed write, until it is reopened.
                Some(Err(_)) => self.state = None,
                None => drop(self.rebuild(Now::read())),
            }
        }
        self.snapshot_at = self.head.seq;
    }
}

fn catch_cache_damage<T>(act: impl FnOnce() -> T) -> Option<T> {
    match catch_unwind(AssertUnwindSafe(act)) {
        Ok(result) => Some(result),
        Err(panic) if panic.is::<CacheDamaged>() => None,
        Err(panic) => resume_unwind(panic),
    }
}
