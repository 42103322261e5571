//! From what a card and its workspace say to the table of [`Walls`].
//!
//! The defaults come first, then the owner's `writes` and `reads`, and last the declared outputs.
//! A later rule for the same path replaces an earlier one.

mod git;
mod known;
mod restrictions;
mod site;

pub use site::Site;
