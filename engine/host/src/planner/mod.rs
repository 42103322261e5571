//! Turns a card into the self-contained plan that a runner needs.
//!
//! A runner cannot read the board, and may be on another machine. So whatever an attempt must know
//! of its card's past, or of other cards, is looked up here and put in the plan or its card file.
//! An agent's part of the plan is added later, once its harness has been chosen.

mod card_file;
mod decisions;
mod handover;
mod kin;
mod merge;
mod origin;
mod plan;
mod results;
mod skips;
mod worktree;

pub use card_file::card_file;
pub use handover::Handover;
pub use kin::builds_on_branches;
pub use merge::{QUEUE_TREE, card_behind_merge};
pub use plan::plan;
pub use results::with_earlier_results;
pub use skips::{has_begun_work, known_skip};
pub use worktree::{as_placed, own_tree};
