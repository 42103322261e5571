//! Alerts: one open condition for each thing that is wrong, cleared when it no longer is.
//!
//! A [`pass`] gathers [`Finding`]s from the cards, the machine and the gates that hold agents back.
//! It compares them with the conditions that are open in the log, and records the difference as
//! events. An event that names channels puts a message in the outbox, which the notifier sends.
//!
//! A service that finds trouble of its own hands its findings to [`reconcile`].

mod cards;
mod conditions;
mod digest;
mod finding;
mod gates;
mod half_files;
mod happenings;
mod machine;
mod news;
mod passes;

pub use conditions::{open_conditions, reconcile};
pub use finding::Finding;
pub use happenings::{LOST, OVERDUE, PASSED_OVER, happened};
pub use machine::{conflict_copies, free_mib, low_disk, note_crash};
pub use passes::{last_pass, pass, update_gates};
