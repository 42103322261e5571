//! Taking changes back.
//!
//! [`plan_undo`] goes through the changes from the newest back, on a picture of the disk, and ends
//! with the steps from the disk to that picture. Steps are changes too, so they can be listed in an
//! event and taken back in turn. [`apply`] carries them out, and can be run again after a crash.

mod apply;
mod disk;
mod hindrance;
mod merge;
mod plan;

pub use apply::apply;
pub use hindrance::{Hindrance, Left};
pub use plan::{Reversal, UndoPlan, plan_undo};
