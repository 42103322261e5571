//! Internal to Relevo: does one attempt, and gathers the evidence that the core judges.
//!
//! The [`Driver`] walks an attempt's steps. Each step's process runs under a keeper, a separate
//! process that outlives the engine and records in the [`AttemptFolder`] how the step ended. The
//! work runs only once however often it is asked for, so an engine adopts an attempt after a crash
//! by driving it again.

#![warn(missing_docs)]

mod acp;
mod bare_model;
mod board;
mod driver;
mod environment;
mod files;
mod folder;
mod keeper;
mod lease;
mod long_lists;
mod processes;
mod redact;
mod scripts;
mod walls;
mod worktree;

pub use acp::acp_main;
pub use bare_model::{ask_model_main, without_fence};
pub use board::Board;
pub use driver::priced_usage;
pub use driver::{Driver, SecretMissing, Worked};
pub use files::{Parcel, Place, describe_file, exists, is_gone, missing_input};
pub use folder::{AttemptFolder, Lost};
pub use keeper::{Job, Keepers, Processes, keeper_main};
pub use lease::LeaseFile;
pub use redact::Redactor;
pub use walls::{SOCKET_VARIABLE, guard_of, read_body, site_of, walls_with_clients};
pub use worktree::{
    BranchChange, Removal, Target, changes_between, check_out_for_replay, diff_between,
    difference_from, remove_worktrees, repository_of,
};
