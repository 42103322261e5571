//! A board as it was, for views of the past and for checking the live one.

use std::ops::ControlFlow;

use super::source::Source;
use crate::error::Result;
use crate::model::{Event, Time};
use crate::state::State;
use crate::store::Log;
use crate::system::Now;

/// A board built from the log alone, with no snapshot or index.
pub struct Past {
    state: State,
    log: Log,
}

impl Past {
    /// Replays events for as long as `include` accepts them. `clock` says which delays are over.
    pub fn replay(
        log: &Log,
        clock: Option<Time>,
        mut include: impl FnMut(&Event) -> bool,
    ) -> Result<Self> {
        let mut state = State::default();
        log.scan(0, |event| {
            if !include(&event) {
                return ControlFlow::Break(());
            }
            state.replay(&event);
            ControlFlow::Continue(())
        })?;
        if let Some(wall) = clock {
            state.advance(Now { wall, awake: 0 });
        }
        Ok(Self {
            state,
            log: log.clone(),
        })
    }
}

impl Source for Past {
    fn look<T: Send + 'static>(&self, look: impl Fn(&State) -> T + Send + 'static) -> Result<T> {
        Ok(look(&self.state))
    }

    fn events(&self) -> &Log {
        &self.log
    }
}
