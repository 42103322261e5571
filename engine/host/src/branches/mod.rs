//! What is done with cards' branches outside any attempt.
//!
//! `diffs` shows a card's work and holds an approval to it, `reverts` takes merged work back, and
//! `cleaning` removes the worktrees that nothing needs.

mod cleaning;
mod diffs;
mod reverts;

pub use cleaning::remove_merged_worktrees;
pub use diffs::{branch_changes, require_submitted_commit};
pub use reverts::revert_merges;
