//! Bringing a card's tree to the commit at which its attempt starts.
//!
//! The work of other cards, and the head of a branch that has sent the card back, are merged in. A
//! conflict is committed with its markers, so that the tree is always at a commit and the agent
//! only has to edit files. Sealing then accepts no work in which the markers remain.

use std::collections::BTreeSet;
use std::path::Path;

use relevo_core::internal::{Origin, Worktree};

use super::git::{Git, repository_of};
use super::making::{discard, ensure};
use super::note::{Note, as_noted, clear, hash_of};
use super::sealing::Sealer;

/// Where an attempt starts.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Start {
    pub commit: String,
    /// What the card's own changes are counted from.
    pub base: String,
    /// The files that are still in conflict.
    pub conflicts: Vec<String>,
}

/// Makes the tree if need be, and merges in what it lacks. `sealer` is called once it exists.
pub fn start<'a>(
    tree: &Worktree,
    sealer: impl Fn() -> Result<Sealer<'a>, String>,
) -> Result<Start, String> {
    let origin = &tree.origin;
    let mut repository = Git::at(repository_of(&tree.source));
    if origin.merged_work.is_some() && repository.tip_of(&tree.branch) == origin.merged_work {
        discard(&tree.path)?;
        repository.run(&["update-ref", "-d", &format!("refs/heads/{}", tree.branch)])?;
    }
    if let Some(target) = &origin.target {
        require_possible_branch(&mut repository, target)?;
    }

    let is_first = repository.tip_of(&tree.branch).is_none();
    let note = ensure(tree, |repository| match origin.earlier_work.first() {
        Some(commit) if origin.merged_work.is_none() => Ok(commit.clone()),
        _ => origin_commit(repository, origin),
    })?;

    // An attempt that was killed has left its work uncommitted. If that cannot be sealed, it is
    // left for this attempt to mend, unless something has to be merged into it.
    let mut leftovers = Ok(());
    if !note.needs_setup {
        leftovers = sealer()?.seal(&BTreeSet::new()).map(drop);
    }
    let mut merge_in = |commits: &[String]| {
        let mut tip = repository
            .tip_of(&tree.branch)
            .ok_or_else(|| format!("the branch {} is gone", tree.branch))?;
        for commit in commits {
            if !repository.follows(&tip, commit) {
                leftovers.clone()?;
                tip = merge(&mut sealer()?, &tip, commit)?;
            }
        }
        Ok::<_, String>(tip)
    };
    let before_its_work = merge_in(&origin.earlier_work)?;
    let target_head = origin
        .target
        .as_ref()
        .and_then(|target| Git::at(&tree.path).tip_of(target));
    let mut later = origin.childrens_work.clone();
    if origin.catches_up {
        later.extend(target_head.clone());
    }
    let commit = merge_in(&later)?;

    let mut shared_with = |other: &str| repository.run(&["merge-base", other, &commit]).ok();
    let base = match (
        target_head.and_then(|head| shared_with(&head)),
        &origin.earlier_base,
    ) {
        (Some(shared), _) => shared,
        (None, Some(base)) if !is_first => base.clone(),
        // A tree of format 1 has work in it, and no record of where that began.
        (None, None) if !note.needs_setup => shared_with("HEAD").unwrap_or(before_its_work),
        (None, _) => before_its_work,
    };
    Ok(Start {
        commit,
        base,
        conflicts: Vec::from_iter(Note::of(&tree.path).conflicts),
    })
}

/// The commit of the card's `base`, or else of its `merge` branch, or else of the owner's checkout.
pub(super) fn origin_commit(repository: &mut Git, origin: &Origin) -> Result<String, String> {
    repository.run(&["rev-parse", "--git-dir"])?;
    if let Some(base) = &origin.base {
        return repository.commit_named(base).ok_or_else(|| {
            format!("its `base`, {base}, is no branch or commit of the repository")
        });
    }
    let target_head = origin
        .target
        .as_ref()
        .and_then(|target| repository.tip_of(target));
    let head = target_head.or_else(|| repository.commit_named("HEAD"));
    head.ok_or_else(|| {
        "the repository has no commit yet that a worktree could start from".to_owned()
    })
}

/// Found only at the merge, a name that git refuses would have cost the night's work.
fn require_possible_branch(repository: &mut Git, branch: &str) -> Result<(), String> {
    if repository.tip_of(branch).is_some() {
        return Ok(());
    }
    if repository
        .commit_named(&format!("refs/remotes/{branch}"))
        .is_some()
    {
        return Err(format!(
            "its `merge`, {branch}, is a remote's branch; name one of your own"
        ));
    }
    let branches =
        repository.run(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])?;
    match branches
        .lines()
        .find(|other| Path::new(other).starts_with(branch) || Path::new(branch).starts_with(other))
    {
        Some(other) => Err(format!(
            "its `merge`, {branch}, cannot be made beside the branch {other}"
        )),
        None => Ok(()),
    }
}

/// Returns the new tip.
fn merge(sealer: &mut Sealer, tip: &str, other: &str) -> Result<String, String> {
    let tree = sealer.tree;
    let mut note = Note::of(&tree.path);
    // These would be in git's way. The inputs among them are carried in again afterwards.
    for (path, _hash) in std::mem::take(&mut note.borrowed) {
        clear(&tree.path, Path::new(&path))?;
    }
    let git = &mut sealer.git;
    git.run(&["read-tree", "--reset", "-u", tip])?;
    let merged = git.run_as_author(&["merge", "--quiet", "--no-commit", "--no-ff", other]);
    let conflicts = git.unmerged_files()?;
    if conflicts.is_empty() {
        merged?;
    }
    git.feed(
        &["update-index", "--add", "--remove", "-z", "--stdin"],
        &conflicts,
    )?;
    let content = git.run(&["write-tree"])?;
    let commit = git.commit(
        &content,
        &[tip, other],
        &format!("Bring in {other:.12} for: {}", sealer.message),
    )?;
    note.conflicts
        .extend(conflicts.iter().map(|path| as_noted(path)));
    for path in conflicts.iter().filter(|path| !sealer.has_markers(path)) {
        note.unmarked_conflicts
            .insert(as_noted(path), hash_of(&tree.path, path));
    }
    // What was merged may need other packages.
    note.needs_setup = true;
    note.save(&tree.path)?;
    sealer.reset_to(&commit)?;
    Ok(commit)
}
