//! Shared memory: plain files under `.memory/`.
//!
//! `files` names and finds them, [`list`] reads the plan and the questions, and [`Recall`] chooses
//! what an agent is told.

mod files;
pub mod list;
mod notes;
mod recall;

pub use files::{CURRENT_TASK, MEMORY, QUESTIONS, TASKS, files, open_questions, read_list};
pub use recall::{LeftOut, Recall};
