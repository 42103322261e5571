//! Keeps `board/` in step with the log: a note for each card but the routine ones, in a folder for each
//! state.
//!
//! A pass lists the notes, works out which cards have changed or are misplaced since its mark, and
//! rewrites only those. It touches no file but the notes of this board's cards.

mod notes;
mod pass;
mod routine;

pub use pass::{Depth, Mirror};
