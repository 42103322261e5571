//! What the attempts of a period add up to.
//!
//! A [`StatsQuery`] walks the cards and decides which groups each attempt belongs to. Each group
//! has a tally, which becomes its [`Stats`] at the end.

mod query;
mod tally;

pub use query::{Grouping, StatsQuery};
pub use tally::{Failures, Percentiles, Stats};
