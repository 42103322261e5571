//! The record of what changes in a card's folder, and of who may have changed it.
//!
//! [`open`] looks at an attempt's [`scope`] just before its work, and [`close`] looks again when it
//! ends. What differs gets its [`attribution`] and becomes one event. Between the two, a [`mark`] in
//! the store says that the record is open, so that the next engine can close it after a crash.
//! `relevo-record` does the looking, in the [`ledgers`] that this module keeps for it.

mod attribution;
mod closing;
mod company;
mod coverage;
mod ledgers;
mod losses;
mod mark;
mod opening;
mod scope;

pub use closing::{catch_up, close, forget, is_open};
pub use coverage::Coverage;
pub use ledgers::{all_ledgers, each_ledger, remove_unused_ledgers};
pub use losses::clear_alerts_about;
pub use opening::{PROGRESS_TOOL, open};
