//! The files of one attempt, in `.relevo/attempts/CARD.NUMBER`.
//!
//! They are how an engine and a keeper talk when the other may be gone: the plan says what to do,
//! the permit that it may go on, and each step's record how far it got. None of them is synced,
//! because after a reboot the attempt starts over whatever they say.

mod adoption;
mod layout;
mod permit;
mod plan;
mod record;
mod small_files;

pub use adoption::Lost;
pub use layout::{AttemptFolder, FORMAT};
pub use record::{Entry, HEARTBEAT_MS, StepRecord};
pub use small_files::{read_json, write_json, write_whole};
