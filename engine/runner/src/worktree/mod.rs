//! A card's own git worktree and branch, and the merge queue's.
//!
//! - `making` gives a card its tree and mends one that was damaged, copied or left by another card.
//! - `starting` merges into it the work that it goes on from.
//! - `furnishing` and `carrying` add what git does not bring: submodules, ignored files and inputs.
//! - `sealing` commits the work and nothing else, and `comparing` says how a tree differs from a
//!   commit, on which every verdict depends.
//! - `landing` moves a branch of the owner's, and `removal` cleans up after merged work.
//!
//! An agent can leave things in its tree that make git run programs. So git changes a tree only
//! from inside the card's walls, and what it does outside them only reads. Every error is a
//! sentence for the card's reason.

mod carrying;
mod comparing;
mod furnishing;
mod git;
mod landing;
mod making;
mod note;
mod removal;
mod sealing;
mod starting;

pub use carrying::{carry_inputs, from_top};
pub use comparing::{BranchChange, changes_between, diff_between, difference_from, differences};
pub use furnishing::{check_out_for_replay, furnish};
pub use git::{Git, repository_of};
pub use landing::{Advance, Candidate, Target};
pub use making::{ensure, in_use};
pub use note::{Note, clear};
pub use removal::{Removal, remove_worktrees};
pub use sealing::{Sealed, Sealer};
pub use starting::{Start, start};
