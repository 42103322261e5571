//! Internal to Relevo: finds what changed in a folder, and takes changes back.
//!
//! A [`Ledger`] remembers how one folder looked last. Each new look lists the folder, copies what
//! is new or changed into the [`Archive`], and notes the differences for every attempt that is at
//! work there. [`plan_undo`] works out how to take such changes back from the disk as it is now, and
//! [`apply`] does it. Nothing here follows a link, or knows who made a change.
//!
//! | Word | Meaning |
//! |---|---|
//! | [`Root`] | A folder or a file that is recorded. |
//! | [`Look`] | One pass over a root. |
//! | [`Ledger`] | What the last look at a root found, with the records that are open on it. |
//! | [`OpenRecord`] | What the looks have found changed since one attempt began. |
//! | [`Window`] | The events between two looks, which tell who was at work when a change was made. |

#![warn(missing_docs)]

mod archive;
mod entry;
mod ignore;
mod ledger;
mod listing;
mod moves;
mod slot;
mod undo;

pub use archive::Archive;
pub use ignore::Ignore;
pub use ledger::{Ledger, Look, Noted, OpenRecord, Progress, Window};
pub use listing::Root;
pub use moves::pair_moves;
pub use undo::{Hindrance, Left, Reversal, UndoPlan, apply, plan_undo};
