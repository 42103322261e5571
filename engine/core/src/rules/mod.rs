//! The rules of the board. They do no I/O and read no clock.
//!
//! A [`Decision`] turns a command into events, and applies each event as it goes, so that the next
//! step sees it. A command is checked in full before its first event, so a refusal changes nothing.
//! Replaying the log runs `apply` alone.
//!
//! Start at `request`, which sends each command to the module that decides it. `decision` has the
//! means to write events, and `guards` has the checks that several commands share. `validate` and
//! `judge` need no state, so they run on the caller's thread.

mod add;
mod announce;
mod apply;
mod attempt;
mod claim;
mod cycles;
mod decision;
mod end;
mod guards;
mod judge;
mod judge_agent;
mod merge;
mod request;
mod retry;
mod review;
mod settle;
mod steer;
mod trigger;
mod undo;
mod validate;

pub use decision::{Decision, Policy};
pub use judge::judge;
pub use judge_agent::{died_at_start, outage};
pub use validate::validate;
