//! Finding and ending the processes of a step.
//!
//! Nothing is signalled by name or by a stored id alone, since ids are reused. A process is ended
//! only if the system's table shows, just before, that it belongs to the attempt.
//!
//! The table comes from `procfs` on Linux and from `sysinfo` elsewhere. Tests build both, so the
//! code for macOS is also run on Linux.

mod ending;
mod entry;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;
#[cfg(test)]
mod tests;

pub use ending::{
    Group, MARKER, become_keeper, end_descendants, end_orphans, interrupt_client, reap,
};
