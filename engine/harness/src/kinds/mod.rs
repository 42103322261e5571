//! The kinds of harness, a file each, and the one table that lists them.

mod claude;
mod codex;
mod command;
mod gemini;
mod openai;
mod opencode;

use crate::harness::Harness;

/// Every kind that Relevo knows.
pub const TABLE: &[&dyn Harness] = &[
    &claude::ClaudeCode,
    &codex::Codex,
    &gemini::Gemini,
    &opencode::Opencode,
    &command::Command,
    &openai::Openai,
];

/// A harness whose settings name no kind is the user's own script.
pub const DEFAULT: &dyn Harness = &command::Command;
