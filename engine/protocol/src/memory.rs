//! Requests and answers about the shared memory.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::flags::named;

/// The name of the flow behind `relevo memory loop`.
pub const LOOP: &str = "memory-loop";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    Decision,
    Learning,
    Research,
    Question,
}

#[derive(clap::Args, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecallQuery {
    /// What the notes should bear on [default: the current task]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub task: Option<String>,
    /// At most this many characters [default: `memory.budget` in the settings, or 12000]
    #[arg(long, value_name = "CHARS")]
    pub budget: Option<usize>,
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewNote {
    /// decision, learning, research or question
    #[arg(value_parser = named::<NoteKind>)]
    pub kind: NoteKind,
    /// What to remember
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// A few words, which name its file [default: the first of the text]
    #[arg(long)]
    pub topic: Option<String>,
}

/// A file of the memory that was written.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct MemoryFile {
    pub file: String,
}
