//! From what a card and its workspace say to the table of [`Walls`].
//!
//! [`Site`] builds it in this order: what is hidden, what is protected, the card's folder, the owner's
//! `writes` and `reads`, the declared outputs, and the scripts of checks. Only the owner's word opens
//! what an earlier step has hidden or protected. Last, a replay has all but its copy closed again.

mod git;
mod known;
mod restrictions;
mod site;

pub use known::credentials_in_home;
pub use site::Site;
