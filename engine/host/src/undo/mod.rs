//! Taking back what attempts changed.
//!
//! [`choice`] picks the changes, `relevo-record` plans the steps, and [`journal`] takes them so that
//! a crash leaves no undo half done. [`aftermath`] tells the rest of the board.

mod aftermath;
mod choice;
mod journal;
mod procedure;

pub use journal::{is_under_way, resume};
pub use procedure::{put_back, undo};
