//! A point in the past, named by an event or by a time.

use relevo_core::internal::{Past, Source};
use relevo_core::{Change, Engine, Result, Seq, Span, Time};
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
    pub fn replay(self, engine: &Engine) -> Result<Past> {
        engine.past(self.last_event(engine)?, self.time())
    }

    pub(crate) fn time(self) -> Option<Time> {
        match self {
            Self::Time(time) => Some(time),
            Self::Event(_) => None,
        }
    }

    /// The last event that had happened by then.
    pub(crate) fn last_event(self, source: &impl Source) -> Result<Seq> {
        let time = match self {
            Self::Event(seq) => return Ok(seq),
            Self::Time(time) => time,
        };
        let (surely_before, with_earlier_events) = source.look(move |state| {
            let just_after = Some(time + Span::from_millis(1));
            let with_later_events = state.stretches_between(just_after, None);
            let surely_before = with_later_events
                .first()
                .map_or(state.seq(), |stretch| stretch.start() - 1);
            (surely_before, state.stretches_between(None, just_after))
        })?;
        let mut last = surely_before;
        for stretch in with_earlier_events
            .into_iter()
            .filter(|stretch| *stretch.end() > surely_before)
        {
            let first = (surely_before + 1).max(*stretch.start());
            // Whatever was left out before this stretch is later.
            let mut is_past_it = first > surely_before + 1;
            source
                .events()
                .scan_stretch(first..=*stretch.end(), |event| {
                    if event.time > time {
                        is_past_it = true;
                    } else if matches!(event.change, Change::ClockCorrected { .. }) {
                        // The later times before a correction were false.
                        is_past_it = false;
                    }
                    if !is_past_it {
                        last = event.seq;
                    }
                })?;
        }
        Ok(last)
    }
}
