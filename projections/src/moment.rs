use relevo_core::internal::Past;
use relevo_core::{Event, Log, Result, Seq, Time};
use serde::{Deserialize, Serialize};

/// A point in a board's history.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Moment {
    /// Just after this event.
    Event(Seq),
    /// Before the first event that is later than this.
    Time(Time),
}

impl Moment {
    #[doc(hidden)]
    pub fn replay(self, log: &Log) -> Result<Past> {
        Past::replay(
            log,
            if let Self::Time(time) = self {
                Some(time)
            } else {
                None
            },
            |event| self.includes(event),
        )
    }

    pub(crate) fn includes(self, event: &Event) -> bool {
        match self {
            Self::Event(seq) => event.seq <= seq,
            Self::Time(time) => event.time <= time,
        }
    }
}
