//! Writing the shared memory in `.memory/`.
//!
//! Every write goes through one [`MemoryWriter`], is durable, and is an event. So is each edit that
//! a person makes directly, once the writer has noticed it.

mod notes;
mod starter;
mod text;
mod writer;

pub use notes::save_note;
pub use starter::write_starter;
pub use text::{appended, with_line_ends_of};
pub use writer::MemoryWriter;
