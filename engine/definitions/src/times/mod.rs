//! Times as people type them.
//!
//! [`parse_time`] reads a duration from now, or else a day, a time of day and a zone. [`Start`]
//! also remembers how a card's `at` was given.
//!
//! humantime reads the durations, and chrono the dates, times of day and offsets. The words around
//! them are read here, because interim 0.2 and parse_datetime 0.18 were both tried, and each gets
//! five of the six forms in docs/past.md wrong. For both, `yesterday` is 24 hours ago, `last month`
//! is not its first day, `monday 08:00` and `2h` cannot be made to point back, and `2027-01` is an
//! error. Both also take `5` for a time and guess at `03/01/2027`, and interim can panic.

mod days;
mod parse;
mod start;

pub use days::Toward;
pub use parse::parse_time;
pub use start::Start;
