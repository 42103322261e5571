//! A limit on how many cards of a queue or a label run at once, and on how often they start.

use std::fmt;

use super::time::Span;

/// One limit of the settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Throttle {
    /// The cards that it covers.
    pub over: Throttled,
    /// How many of them may run at once.
    pub most_running: Option<u32>,
    /// The time from one start to the next.
    pub interval: Option<Span>,
}

/// Which cards a limit covers.
#[derive(Clone, Debug, PartialEq)]
pub enum Throttled {
    /// Those of this queue.
    Queue(String),
    /// Those with this label.
    Label(String),
}

impl fmt::Display for Throttled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(name) => write!(f, "the queue `{name}`"),
            Self::Label(name) => write!(f, "the label `{name}`"),
        }
    }
}
