//! Internal to Relevo: everything that it knows about each kind of agent client.
//!
//! A kind is one file in `kinds/` that implements [`Harness`], and one line in the table there. The
//! settings, the runner and the host all ask a [`HarnessKind`], and none of them names a kind.
//!
//! This crate starts no process. [`HarnessKind::plan_launch`] says what to start, and an
//! [`OutputReader`] is given what the process prints.

#![warn(missing_docs)]

mod harness;
mod kind;
mod kinds;
mod launch;
mod permissions;
mod prices;
mod reader;
mod transcript;

pub use harness::{Abilities, Harness, ProcessEnd, Style};
pub use kind::HarnessKind;
pub use kinds::AcpSession;
pub use launch::BOARD_VARIABLES;
pub use launch::{ConfigFile, Launch, Link, Setup, anchored};
pub use permissions::{Permissions, Subject};
pub use prices::list_price;
pub use reader::OutputReader;
pub use transcript::{Effect, Outcome, Said, Summary, Transcript, ending_of_status, items, text};
