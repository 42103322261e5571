//! A board as it was, for views of the past and for checking the live one.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::past_index::PastIndex;
use super::source::Source;
use crate::error::Result;
use crate::model::{Event, Seq, Time};
use crate::state::{CacheDamaged, State, catch_cache_damage};
use crate::store::Log;
use crate::system::Now;

/// A board that was replayed up to some event.
pub struct Past {
    /// It is replaced if the checkpoint that it began with turns out to be damaged.
    state: RefCell<State>,
    clock: Option<Time>,
    index: Arc<PastIndex>,
}

impl Past {
    /// Replays the log alone, for as long as `include` accepts its events. `clock` says which delays
    /// are over.
    pub fn replay(
        log: &Log,
        clock: Option<Time>,
        include: impl FnMut(&Event) -> bool,
    ) -> Result<Self> {
        Ok(Self {
            state: RefCell::new(replay_onto(State::default(), log, clock, include)?),
            clock,
            index: PastIndex::new(log.clone(), None),
        })
    }

    /// The board just after event `last`, replayed from the checkpoint before that. It may not know
    /// the keys of cards that have no parent.
    pub(crate) fn from_index(
        index: &Arc<PastIndex>,
        last: Seq,
        clock: Option<Time>,
    ) -> Result<Self> {
        let checkpoint = index.state_before(last).unwrap_or_default();
        let replay = || replay_onto(checkpoint, index.log(), clock, |event| event.seq <= last);
        let state = catch_cache_damage(replay)
            .unwrap_or_else(|CacheDamaged| replay_without(index, last, clock))?;
        Ok(Self {
            state: RefCell::new(state),
            clock,
            index: index.clone(),
        })
    }
}

impl Source for Past {
    fn look<T: Send + 'static>(&self, look: impl Fn(&State) -> T + Send + 'static) -> Result<T> {
        let mut state = self.state.borrow_mut();
        if let Ok(seen) = catch_cache_damage(|| look(&state)) {
            return Ok(seen);
        }
        *state = replay_without(&self.index, state.seq(), self.clock)?;
        Ok(look(&state))
    }

    fn events(&self) -> &Log {
        self.index.log()
    }
}

/// Throws a damaged index away, and replays from the first event.
fn replay_without(index: &PastIndex, last: Seq, clock: Option<Time>) -> Result<State> {
    index.discard();
    replay_onto(State::default(), index.log(), clock, |event| {
        event.seq <= last
    })
}

fn replay_onto(
    mut state: State,
    log: &Log,
    clock: Option<Time>,
    mut include: impl FnMut(&Event) -> bool,
) -> Result<State> {
    log.scan(state.seq(), |event| {
        if !include(&event) {
            return ControlFlow::Break(());
        }
        state.replay(&event);
        ControlFlow::Continue(())
    })?;
    if let Some(wall) = clock {
        state.advance(Now { wall, awake: 0 });
    }
    Ok(state)
}
