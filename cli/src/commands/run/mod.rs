//! `relevo run`: works the board, or one run of a flow, until nothing more can be done.
//!
//! `starting` reads the arguments and starts the flow, and `backfill` does that for a range of days.
//! `session` becomes the engine if there is
//! none, and otherwise follows the one that there is. `progress` says what happens meanwhile, and
//! `verdict` what is left at the end.

mod backfill;
mod progress;
mod session;
mod starting;
mod verdict;

pub use session::{Limits, work_on};
pub use starting::{Args, run};
