//! Internal to Relevo: the one way in which a folder is listed.
//!
//! Inputs, outputs, `each`, `watch`, the definitions and the memory all go through [`Search`]. It
//! follows linked folders, and leaves out what browsers, editors and sync clients keep there for a
//! while. What it cannot see into becomes a [`Gap`], so that no caller takes that for absent.

#![warn(missing_docs)]

mod names;
mod search;
mod writers;

pub use names::{behind_placeholder, has_placeholder, is_conflict_copy, is_hidden};
pub use search::{Cause, Gap, Listing, Search};
pub use writers::open_for_writing;
