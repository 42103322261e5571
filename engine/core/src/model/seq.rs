//! The order of events.

/// An event's place in the log, counting up from 1 without gaps.
pub type Seq = u64;
