//! Having the operating system enforce a table of walls. Each system has a `Sandbox` with the same
//! methods.

#[cfg(target_os = "linux")]
mod linux;
// Its profile is only text, so it is built and tested on every system.
#[cfg_attr(target_os = "linux", allow(dead_code))]
mod seatbelt;
mod stand_ins;
mod start;

#[cfg(target_os = "linux")]
pub use linux::{Sandbox, cure_for, repair_main};
#[cfg(not(target_os = "linux"))]
pub use seatbelt::{Sandbox, cure_for, repair_main};
pub use stand_ins::sweep_stand_ins;
pub use start::{Start, Streams};
