//! The part of a plan that says which git worktree an attempt uses, and what for.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A git worktree in which one card works apart from the others.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Worktree {
    /// The folder of the owner's checkout that the card would work in without isolation.
    pub source: PathBuf,
    /// The worktree's own folder.
    pub path: PathBuf,
    /// The branch that is checked out in it.
    pub branch: String,
    /// What the attempt does there.
    pub purpose: Purpose,
    /// The commits that its work goes on from.
    pub origin: Origin,
    /// The files of the owner's checkout that it gets copies of, as paths or globs from its top.
    pub copy: Vec<String>,
    /// Those that it gets links to.
    pub link: Vec<String>,
    /// The plan that its task is from. The engine marks that in the owner's checkout, so it is not work.
    pub plan: Option<String>,
}

/// What an attempt does in its worktree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// It does the card's own work.
    #[default]
    Work,
    /// It judges the work of the card whose tree this is.
    Review {
        /// What that work is a change to.
        base: String,
        /// The commit that was submitted.
        commit: String,
    },
    /// It puts a commit on the branch `origin.target`. The tree is that of the branch's queue.
    Merge(Landing),
}

/// What the merge queue is to put on a branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    /// The commit whose changes it brings, or takes back.
    pub commit: String,
    /// Whether it takes them back.
    pub reverts: bool,
    /// The message of the new commit. No other commit has its last line.
    pub message: String,
}

/// Where a card's work comes from, and where it is to go.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The card's `base`.
    pub base: Option<String>,
    /// The card's `merge`.
    pub target: Option<String>,
    /// The commits of the card above it, and of the cards that it comes after.
    pub earlier_work: Vec<String>,
    /// The commits of its children that are done.
    pub childrens_work: Vec<String>,
    /// The files that those cards changed, from the top of the repository. No input replaces them.
    pub handed_files: Vec<String>,
    /// What its earlier attempts counted their changes from.
    pub earlier_base: Option<String>,
    /// Set once the queue has sent its work back, which must then take in the target's head.
    pub catches_up: bool,
    /// Its commit that has been merged, if it is to start again after that.
    pub merged_work: Option<String>,
}
