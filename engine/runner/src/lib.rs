//! Internal to Relevo: does one attempt, and gathers the evidence that the core judges.
//!
//! The [`Driver`] walks an attempt's steps. Each step's process runs under a keeper, a separate process that outlives
//! the engine and records how the step ended. The work can be asked for again and runs only once, so adopting
//! an attempt after a crash is just driving it again.

mod bare_model;
mod driver;
mod environment;
mod files;
mod folder;
mod keeper;
mod lease;
mod long_lists;
mod redact;
mod worktree;

pub use bare_model::ask_model_main;
pub use driver::{Board, Driver, SecretMissing, Worked};
pub use files::{Parcel, describe_file, exists, expand, missing_input, read_body};
pub use folder::AttemptFolder;
pub use folder::Lost;
pub use keeper::{Job, Keepers, Processes, keeper_main};
pub use lease::LeaseFile;
pub use redact::Redactor;
