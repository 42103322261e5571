//! What the engine hands to a runner for one attempt.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::agent::AgentPlan;
use super::confinement::Confinement;
use super::evidence::{FileRecord, Step};
use super::spec::CardSpec;
use super::time::{Span, Time};
use super::token::Attempt;
use super::worktree::Worktree;

/// All that a runner needs for one attempt, except its secrets. It is kept on disk, so that another
/// engine can adopt the attempt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// The attempt that it is for.
    pub attempt: Attempt,
    /// In a replay, the number of the attempt that it repeats, which its process is told.
    pub shown_attempt: Option<u32>,
    /// When the attempt began.
    pub claimed: Time,
    /// The workspace's folder.
    pub workspace: PathBuf,
    /// What the card asks for.
    pub fields: CardSpec,
    /// The shell command of each step that this attempt has.
    pub commands: Vec<(Step, String)>,
    /// The agent that does the work, in place of a command.
    pub agent: Option<AgentPlan>,
    /// The card's own git worktree. `fields.dir` then lies inside it.
    pub worktree: Option<Worktree>,
    /// The inputs that it reads from other cards' worktrees, as the card names them.
    pub handed_over: Vec<String>,
    /// What its processes may touch.
    pub confinement: Confinement,
    /// For a reviewer, the recorded paths of the result that it judges.
    pub under_review: Option<Vec<String>>,
    /// Variables that the engine adds.
    pub env: BTreeMap<String, String>,
    /// The limit for each step, with the defaults applied.
    pub timeout: Span,
    /// The longest that the work may show no sign of life.
    pub silence: Option<Span>,
    /// The attempt from whose start outputs count as fresh, which may be this one.
    pub baseline_of: u32,
    /// Why there is nothing to do, if that is known in advance.
    pub skip: Option<String>,
    /// Whether only its outputs and checks remain, because its children did the work.
    pub closing: bool,
    /// What earlier attempts said as they went on to wait for children.
    pub said_earlier: Said,
    /// The inputs as the last failed attempt found them, so that this one can be told which of them
    /// that attempt changed.
    pub earlier_inputs: Vec<FileRecord>,
    /// What the process finds in `RELEVO_CARD_FILE`.
    pub card_file: serde_json::Value,
    /// On a remote worker or a shared board, the file that says how long the lease lasts. The
    /// attempt's processes are ended when it has run out.
    pub lease_file: Option<PathBuf>,
    /// The most bytes of output that are kept.
    pub log_limit: u64,
    /// The size in bytes of the largest file whose content is kept.
    pub file_limit: u64,
}

/// What attempts have said of their result. A plan on disk may hold it as a pair.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Said {
    /// The last summary.
    pub summary: Option<String>,
    /// All the outputs that they added.
    pub outputs: Vec<String>,
}

/// What an attempt gets in memory only, because it must never reach a disk.
#[derive(Clone, Default)]
pub struct Credentials {
    /// The passed part of the engine's environment, and the card's secrets.
    pub env: BTreeMap<String, String>,
    /// Variables for an agent's client alone, not for the card's checks.
    pub harness_env: BTreeMap<String, String>,
    /// Every value that must not be written anywhere.
    pub redact: Vec<String>,
    /// Set while secrets are still being fetched. It waits a bounded time for them, and gives more
    /// values to redact.
    pub late_secrets: Option<Arc<dyn Fn() -> Vec<String> + Send + Sync>>,
    /// Why the card's own secrets are not in `env`. Work that runs already has them, but no process
    /// may start.
    pub missing_secret: Option<super::Reason>,
    /// The same for `harness_env`, which only an agent's client needs.
    pub missing_harness_secret: Option<super::Reason>,
}
