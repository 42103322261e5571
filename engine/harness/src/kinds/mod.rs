//! The kinds of harness, a file each, and the one table that lists them.

mod acp;
mod claude;
mod claude_rules;
mod codex;
mod command;
mod gemini;
mod gemini_settings;
mod openai;
mod opencode;

pub use acp::AcpSession;

use crate::harness::Harness;

/// Every kind that Relevo knows.
pub const TABLE: &[&dyn Harness] = &[
    &claude::ClaudeCode,
    &codex::Codex,
    &gemini::Gemini,
    &opencode::Opencode,
    &acp::Acp,
    &command::Command,
    &openai::Openai,
];

/// A harness whose settings name no kind is the user's own script.
pub const DEFAULT: &dyn Harness = &command::Command;
