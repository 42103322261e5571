use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AgentPlan, Attempt, CardSpec, FileRecord, Span, Step, Time};

/// All that a runner needs for one attempt, but its secrets. It is kept on disk so that another engine can adopt it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub attempt: Attempt,
    /// In a replay: the number of the attempt that it repeats, which its process is told.
    pub shown_attempt: Option<u32>,
    pub claimed: Time,
    pub workspace: PathBuf,
    pub fields: CardSpec,
    /// The shell command of each step that this attempt has.
    pub commands: Vec<(Step, String)>,
    /// Takes the place of the work's command.
    pub agent: Option<AgentPlan>,
    /// Then `fields.dir` lies inside it.
    pub worktree: Option<Worktree>,
    /// For a reviewer: the recorded paths of the result that it judges.
    pub under_review: Option<Vec<String>>,
    /// Variables that the engine adds.
    pub env: BTreeMap<String, String>,
    pub timeout: Span,
    pub silence: Option<Span>,
    /// The attempt whose baseline this one inherits, or its own number.
    pub baseline_of: u32,
    /// Set when it is known in advance that there is nothing to do.
    pub skip: Option<String>,
    /// Only its outputs and checks remain: its children did the work.
    pub closing: bool,
    /// The summary and the added outputs of earlier attempts that went on to wait for children.
    pub said_earlier: (Option<String>, Vec<String>),
    /// The inputs as the last failed attempt found them, to tell this one what that changed in place.
    pub earlier_inputs: Vec<FileRecord>,
    /// What the process finds in `RELEVO_CARD_FILE`.
    pub card_file: serde_json::Value,
    /// Its processes are ended once this says so.
    pub lease_file: Option<PathBuf>,
    pub log_limit: u64,
    pub file_limit: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worktree {
    /// A folder of the repository that it branches from.
    pub source: PathBuf,
    pub path: PathBuf,
    pub branch: String,
}

/// What an attempt gets in memory only.
#[derive(Clone, Default)]
pub struct Credentials {
    /// The passed part of the engine's environment, and the card's secrets.
    pub env: BTreeMap<String, String>,
    /// For an agent's client alone, not for the card's checks.
    pub harness_env: BTreeMap<String, String>,
    /// Every value that must not be written anywhere.
    pub redact: Vec<String>,
    /// Set while secrets are still being fetched. It waits a bounded time for them, and gives more values to redact.
    pub late_secrets: Option<Arc<dyn Fn() -> Vec<String> + Send + Sync>>,
    /// Why the card's own secrets are not in `env`. Work that runs already has them, but no process may start.
    pub missing_secret: Option<super::Reason>,
    /// The same for `harness_env`, which only an agent's client needs.
    pub missing_harness_secret: Option<super::Reason>,
}
