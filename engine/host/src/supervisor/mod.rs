//! Runs the background services, each apart from the others, and lets none fail silently.
//!
//! Every [`Service`] gets a thread that repeats its one pass. An error, a panic or a pass that
//! outlasts the service's patience becomes a fault in the shared [`Faults`] table. `health` and the
//! canary read that table directly, so they see a fault whatever else is broken. The supervisor's
//! own thread turns each fault into an alert, and clears the alert after a good pass.

mod faults;
mod reporter;
mod running;
mod service;

pub use faults::{Fault, Faults, store_failing};
pub use running::Supervisor;
pub use service::{DISPATCHER, EVERY_SECOND, NOTIFIER, Service, in_proportion};
