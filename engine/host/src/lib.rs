//! Internal to Relevo: the running engine.
//!
//! The core says what is true. This crate makes things happen:
//!
//! - A [`Host`] holds a board's store, and is the set of handles that everything else is given.
//! - [`operations`] are what a caller can ask for. The binary's commands, HTTP routes and MCP tools
//!   each call one.
//! - [`services`] are the background jobs, which the [`supervisor`] runs for a [`Resident`] host.
//! - [`attempt`] is the life of an attempt, whether its work is done here, on a remote [`worker`],
//!   or by an outside one.
//!
//! The other modules decide things for those four, and start nothing by themselves.

pub mod activity;
mod adding;
mod admission;
pub mod agents;
pub mod alerts;
pub mod attempt;
pub mod backup;
pub mod board;
mod branches;
pub mod caller;
pub mod checkup;
mod confinement;
mod credentials;
pub mod current_flow;
pub mod definitions_audit;
pub mod doctor;
pub mod eval;
pub mod health;
mod heap;
mod host;
pub mod installing;
pub mod keys;
pub mod lessons;
mod lineage;
mod listings;
pub mod locking;
pub mod memory;
mod mentions;
pub mod moving;
pub mod notify;
pub mod offered_harnesses;
pub mod operations;
mod own_keys;
mod planner;
pub mod readable;
mod record;
pub mod redirect;
pub mod rehearsal;
pub mod remote;
pub mod replay;
mod replies;
mod resident;
mod retention;
pub mod runs;
pub mod salvage;
mod selection;
pub mod self_test;
pub mod services;
pub mod shared;
pub mod signatures;
pub mod skills;
mod steady_clock;
pub mod supervisor;
pub mod threads;
mod undo;
pub mod units;
mod walls_proof;
pub mod wording;
pub mod worker;

pub use host::Host;
pub use record::PROGRESS_TOOL;
pub use resident::{Resident, Services};
