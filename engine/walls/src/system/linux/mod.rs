//! Linux: bubblewrap, with a mount for each rule.
//!
//! The process gets a view of the machine in which everything is read-only but its own folders, and
//! a table of processes with only its own in it. A mount holds on to a file and not to a name, so a
//! missing file needs a stand-in, and one that the owner replaces needs a repair.

mod cures;
mod mounts;
mod repair;
mod sandbox;
mod sockets;

pub use cures::cure_for;
pub use repair::repair_main;
pub use sandbox::Sandbox;
