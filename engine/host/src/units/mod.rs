//! The files that make a system keep a server running, and check on it from outside.
//!
//! A [`Service`] gives the text of the files, and the [`Action`]s that start and stop it. It writes
//! and runs nothing itself, so either manager's files can be shown and tested on any system.

mod action;
mod job;
mod launchd;
mod service;
mod systemd;

pub use action::Action;
pub use service::{Manager, Service};
