//! The server's side of remote workers.
//!
//! A worker polls. The [`Assigner`] claims cards for its free slots and prepares each on a thread
//! of its own; a poll takes along those that are ready. The worker does the work, streams its log,
//! and sends back the outputs, and the server finishes the attempt like any other.

mod assigner;
mod ending;
mod harnesses;
mod packing;
mod roster;

pub use assigner::Assigner;
pub use ending::{end, renew};
pub use packing::pack_skill;
pub use roster::Roster;
