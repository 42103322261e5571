//! Removing the worktrees and branches whose work is safe elsewhere.

use std::sync::TryLockError;

use relevo_core::internal::Worktree;

use super::comparing::difference_from;
use super::git::{Git, repository_of};
use super::making::{IN_USE, discard, record_of, turn_at_listing};

/// A tree that no open card needs.
pub enum Removal {
    /// A card's. It goes only if its work has been merged.
    Card {
        /// The card's tree.
        tree: Worktree,
        /// The commit that the card ended on.
        work: String,
        /// The commit that the merge queue made of that, if it did.
        merged: Option<String>,
    },
    /// A queue's, which holds nobody's work.
    Queue(Worktree),
}

/// Removes those that can go, and returns them. `unneeded` is asked once no attempt can take a tree
/// into use. While one is being made or merged in, nothing is removed.
pub fn remove_worktrees<E: From<String>>(
    unneeded: impl FnOnce() -> Result<Vec<Removal>, E>,
    is_dry_run: bool,
) -> Result<Vec<Worktree>, E> {
    let turn = IN_USE.try_write();
    if matches!(turn, Err(TryLockError::WouldBlock)) {
        return Ok(Vec::new());
    }
    let unneeded = unneeded()?;
    // The queue squashes, so git does not count these as merged. Nor the work of the cards before
    // and under them, which is in their history.
    let mut squashed = Vec::new();
    for removal in &unneeded {
        if let Removal::Card {
            tree,
            work,
            merged: Some(merged),
        } = removal
            && is_on_a_real_branch(tree, merged)
        {
            squashed.push(work.clone());
        }
    }
    let mut removed = Vec::new();
    for removal in unneeded {
        let tree = match removal {
            Removal::Card { tree, work, .. } if is_safe_elsewhere(&tree, &work, &squashed) => tree,
            Removal::Card { .. } => continue,
            Removal::Queue(tree) => tree,
        };
        // A copy of a workspace must leave the original's alone.
        if record_of(&tree.path).is_none() {
            continue;
        }
        if !is_dry_run {
            remove(&tree)?;
        }
        removed.push(tree);
    }
    Ok(removed)
}

/// Whatever git cannot tell counts as not merged.
fn is_safe_elsewhere(tree: &Worktree, work: &str, squashed: &[String]) -> bool {
    let mut repository = Git::at(repository_of(&tree.source));
    let is_merged = squashed.iter().any(|later| later == work)
        || is_on_a_real_branch(tree, work)
        || squashed.iter().any(|later| repository.follows(later, work));
    let head = Git::at(&tree.path).commit_named("HEAD");
    is_merged && head.as_deref() == Some(work) && difference_from(tree, work) == Ok(None)
}

fn is_on_a_real_branch(tree: &Worktree, commit: &str) -> bool {
    let arguments = [
        "for-each-ref",
        "--format=%(refname)",
        "--contains",
        commit,
        "refs/heads",
    ];
    let branches = Git::at(repository_of(&tree.source))
        .run(&arguments)
        .unwrap_or_default();
    branches
        .lines()
        .any(|branch| !branch.starts_with("refs/heads/relevo/"))
}

fn remove(tree: &Worktree) -> Result<(), String> {
    let common =
        Git::at(&tree.path).run(&["rev-parse", "--path-format=absolute", "--git-common-dir"])?;
    discard(&tree.path)?;
    let _turn = turn_at_listing();
    // Git refuses if the owner has checked the branch out, and then it is theirs to delete.
    let _ = Git::at(common.as_ref()).run(&["branch", "--delete", "--force", &tree.branch]);
    Ok(())
}
