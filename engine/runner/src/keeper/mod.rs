//! The keeper: a process between the engine and a step, so that the step outlives the engine.
//!
//! The engine's side is in `pool`, and all the rest runs in `relevo keeper`. That program reads one
//! [`Job`] a line on stdin, which keeps secrets off the disk, and answers each on stdout. It locks
//! the step's record while it works. So a second keeper that is given the same job waits, and then
//! reads the result.
//!
//! `program` takes the jobs, and `supervise` runs one, through `confined` if it has walls.
//! What the process prints goes through
//! `output`, then through `client` if it is an agent's, and through `capture` into the log.

mod capture;
mod client;
mod confined;
mod ending;
mod job;
mod output;
mod pool;
mod program;
mod signals;
mod stream;
mod supervise;

pub use client::read_sessions;
pub use job::{Job, Walled};
pub use pool::{Keepers, Processes};
pub use program::keeper_main;
