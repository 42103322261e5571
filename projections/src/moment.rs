use relevo_core::internal::Past;
use relevo_core::{Log, Result, Seq, Time};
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
        match self {
            Self::Event(seq) => Past::replay(log, None, |event| event.seq <= seq),
            Self::Time(time) => Past::replay(log, Some(time), |event| event.time <= time),
        }
    }
}
