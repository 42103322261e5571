//! Requests and answers about changes to files: listing them, taking them back, and erasing copies.

use relevo_core::internal::{Attempt, Fate, FileState, NotKept, Proof};
use relevo_core::{Actor, CardId, Event, Seq, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whose changes.
#[derive(clap::Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    /// The id or key of a card; the cards under it count too
    #[arg(value_name = "ID", group = "subject")]
    pub card: Option<String>,
    /// All attempts that ended from this time on: 2h, yesterday, 'yesterday 22:00'
    #[arg(long, value_name = "TIME", group = "subject")]
    pub since: Option<String>,
    /// With --since, only those that ended before this time
    #[arg(long, value_name = "TIME", requires = "since")]
    pub until: Option<String>,
    /// One event, such as an undo
    #[arg(long, value_name = "SEQ", group = "subject")]
    pub event: Option<String>,
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ChangesQuery {
    #[command(flatten)]
    #[serde(flatten)]
    pub subject: Subject,
    /// Instead of the card's own changes: what changed in the definitions and its inputs since its job last succeeded
    #[arg(long, requires = "card")]
    #[serde(default)]
    pub before: bool,
    /// Show what each change changed
    #[arg(long)]
    #[serde(default)]
    pub diff: bool,
}

/// What has changed, oldest first.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    pub files: Vec<ChangedFile>,
    /// The work of the cards that had worktrees.
    pub branches: Vec<BranchChanges>,
    /// The events about settings, agents, flows, skills and tokens.
    pub definitions: Vec<Event>,
    /// For `before`, the card with which the job last succeeded.
    pub last_success: Option<CardId>,
    /// The cards asked about that ran with no record of their changes.
    pub unrecorded: Vec<CardId>,
}

/// What a card changed in git.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BranchChanges {
    pub card: CardId,
    /// The branch that its work was merged into, or else its own.
    pub branch: String,
    pub commit: String,
    pub merged: bool,
    /// Whether the merge has been taken back.
    pub reverted: bool,
    pub files: Vec<BranchFile>,
    /// The owner gets it for the card that they name, and for any card with `diff`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// A file that a card's branch changes, by its path from the top of the repository.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BranchFile {
    pub change: Fate,
    pub path: String,
}

/// One change to one file, link or folder.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub change: Fate,
    pub path: String,
    /// Where it was before, if it was moved.
    pub from: Option<String>,
    /// The event that lists it.
    pub event: Seq,
    pub time: Time,
    /// The card that was running. An undo that a person asked for has none.
    pub card: Option<CardId>,
    pub attempt: Option<u32>,
    pub actor: Actor,
    /// Without one, it was only made during the attempt: a person or a sync client could have made it.
    pub proof: Option<Proof>,
    /// The other attempts that could have made it.
    pub others: Vec<Attempt>,
    /// Whether it may have been made after the attempt's end, while no engine ran.
    pub may_be_later: bool,
    /// Whether an undo made it.
    pub by_undo: bool,
    /// The undo that has taken it back.
    pub undone_by: Option<Seq>,
    pub before: Option<FileState>,
    pub after: Option<FileState>,
    /// It is there if it was asked for, and you may read both versions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// Something in a recorded folder of which there is no copy.
#[derive(Serialize, Deserialize)]
pub struct Unkept {
    pub path: String,
    pub cause: NotKept,
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct UndoRequest {
    #[command(flatten)]
    #[serde(flatten)]
    pub subject: Subject,
    /// Only show the plan
    #[arg(long)]
    #[serde(default)]
    pub dry_run: bool,
    /// Also take back what another attempt may have changed, or someone after the attempt's end
    #[arg(long)]
    #[serde(default)]
    pub doubtful: bool,
}

/// What an undo did, or would do.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Undone {
    /// Its event. It has none if it changed nothing.
    pub event: Option<Seq>,
    pub steps: Vec<UndoStep>,
    /// What it could not take back.
    pub left: Vec<LeftAlone>,
    /// What it left because that may not be the work of these attempts.
    pub doubtful: Vec<LeftAlone>,
    /// The cards asked about that ran with no record of their changes.
    pub unrecorded: Vec<CardId>,
    /// The merges that it takes back, newest first.
    pub reverts: Vec<Revert>,
    /// The cards whose work is only on branches of their own, which stay as they are.
    pub on_branches: Vec<CardId>,
    /// The cards that have become outdated.
    pub outdated: Vec<CardId>,
}

/// A merge that an undo takes back.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Revert {
    /// The card whose work was merged.
    pub card: CardId,
    pub branch: String,
    pub commit: String,
    /// The card of the merge queue that reverts it. A dry run has none.
    pub by: Option<CardId>,
}

/// One change that an undo makes.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct UndoStep {
    /// What the undo does to the path, so `added` for a file that it brings back.
    pub change: Fate,
    pub path: String,
    pub from: Option<String>,
    pub is_folder: bool,
    /// Whether the file keeps a later edit.
    pub merged: bool,
    /// Whether all that it takes back is proven. Otherwise a person could have made that meanwhile.
    pub proven: bool,
}

/// A path that an undo leaves as it is.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct LeftAlone {
    pub path: String,
    /// In words for people.
    pub cause: String,
}

#[derive(clap::Args, Clone, Serialize, Deserialize)]
#[group(required = true, multiple = false)]
pub struct EraseSubject {
    /// Every recorded version of this file, or of those in this folder or glob
    pub path: Option<String>,
    /// The logs, prompts and recorded files of this card and of those under it
    #[arg(long, value_name = "ID")]
    pub card: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct EraseRequest {
    pub subject: EraseSubject,
    pub dry_run: bool,
}

/// What was erased, or would be.
#[derive(Default, Serialize, Deserialize)]
pub struct Erased {
    pub logs: u64,
    pub files: u64,
    pub bytes: u64,
    /// How many of those files other paths or cards have too, and lose with them.
    pub shared: u64,
}
