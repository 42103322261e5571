//! The record of what changes in a card's folder, and of who may have changed it.
//!
//! [`open`] looks at an attempt's [`scope`] just before its work, and [`close`] looks again when it
//! ends. What differs gets its [`attribution`] and becomes one event. Between the two, a [`mark`] in
//! the store says that the record is open, so that the next engine can close it after a crash.
//! `relevo-record` does the looking, in the [`ledgers`] that this module keeps for it. Its first
//! page explains the words root, look, ledger and window.

mod attribution;
mod catching_up;
mod closing;
mod company;
mod coverage;
mod findings;
mod ledgers;
mod losses;
mod mark;
mod opening;
mod scope;

pub use catching_up::catch_up;
pub use closing::{Closed, close, forget, is_open};
pub use coverage::Coverage;
pub use ledgers::{edit_ledgers, read_ledgers, remove_unused_ledgers};
pub use losses::{alert_about_put_back, clear_alerts_about};
pub use opening::{PROGRESS_TOOL, open};
pub use scope::in_place;
