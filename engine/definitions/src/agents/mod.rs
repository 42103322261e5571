//! An agent: one Markdown file. Any Claude Code subagent file is one.
//!
//! `agent` has the type, `parse` finds and reads the files, and `lessons` adds to one.

mod agent;
mod lessons;
mod parse;

pub use agent::{Agent, owning_skill};
pub use lessons::{Revision, add_lesson, lessons_in};
