//! A point in the past, named by an event or by a time.

use std::ops::ControlFlow;

use relevo_core::internal::Past;
use relevo_core::{Change, Log, Result, Seq, Time};
use serde::{Deserialize, Serialize};

/// A point in a board's history.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Moment {
    /// Just after this event.
    Event(Seq),
    /// Before the first event that is later than this, leaving aside times that the clock was set
    /// back from.
    Time(Time),
}

impl Moment {
    /// The board as it was then.
    #[doc(hidden)]
    pub fn replay(self, log: &Log) -> Result<Past> {
        let clock = match self {
            Self::Time(time) => Some(time),
            Self::Event(_) => None,
        };
        let last = self.last_event(log)?;
        Past::replay(log, clock, |event| event.seq <= last)
    }

    /// The last event that had happened by then.
    pub(crate) fn last_event(self, log: &Log) -> Result<Seq> {
        let time = match self {
            Self::Event(seq) => return Ok(seq),
            Self::Time(time) => time,
        };
        let mut last = 0;
        let mut is_past_it = false;
        log.scan(0, |event| {
            if event.time > time {
                is_past_it = true;
            } else if matches!(event.change, Change::ClockCorrected { .. }) {
                // The later times before a correction were false.
                is_past_it = false;
            }
            if !is_past_it {
                last = event.seq;
            }
            ControlFlow::Continue(())
        })?;
        Ok(last)
    }
}
