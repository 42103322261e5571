//! How a worktree differs from a commit, and one commit from another.
//!
//! All of this only reads, and none of it enters a nested repository, so it needs no walls.

use std::io::Read;
use std::path::{Path, PathBuf};

use relevo_core::internal::{Fate, Worktree};

use super::git::{Git, repository_of};
use super::note::{Note, as_noted};

/// What is in a tree and not in a commit. Ignored files, and what the engine brought, do not count.
pub struct Differences {
    /// The commit's files that are changed or gone.
    pub changed: Vec<PathBuf>,
    /// The files that the commit does not have.
    pub added: Vec<PathBuf>,
}

/// What became of one file between two commits.
pub struct BranchChange {
    /// From the top of the repository.
    pub path: String,
    /// Whether it was added, changed or deleted.
    pub fate: Fate,
}

/// It reads every file, since the tree's own index could have been made to hide a change.
pub fn differences(tree: &Path, commit: &str) -> Result<Differences, String> {
    let scratch =
        tempfile::tempdir().map_err(|error| format!("no temporary folder can be made: {error}"))?;
    let mut git = Git::with_index(tree, scratch.path().join("index"));
    git.run(&["read-tree", commit])?;
    let note = Note::of(tree);
    let mut changed = git.paths(&["ls-files", "-z", "--modified"])?;
    changed.retain(|path| !note.is_foreign(tree, path));
    let mut added = git.paths(&["ls-files", "-z", "--others", "--exclude-standard"])?;
    added.retain(|path| !note.is_foreign(tree, path) && !note.left_out.contains(&as_noted(path)));
    Ok(Differences { changed, added })
}

/// The first way in which the card's branch or tree is not this commit, in words.
pub fn difference_from(tree: &Worktree, commit: &str) -> Result<Option<String>, String> {
    let tip = Git::at(repository_of(&tree.source)).tip_of(&tree.branch);
    if tip.as_deref() != Some(commit) {
        return Ok(Some(format!("the branch {}", tree.branch)));
    }
    if !tree.path.join(".git").exists() {
        return Ok(None);
    }
    let Differences { changed, added } = differences(&tree.path, commit)?;
    Ok(changed.first().or(added.first()).map(|path| as_noted(path)))
}

/// The files that differ between two commits of the repository that this folder lies in.
pub fn changes_between(folder: &Path, from: &str, to: &str) -> Result<Vec<BranchChange>, String> {
    let arguments = [
        "diff-tree",
        "-r",
        "-z",
        "--name-status",
        "--no-renames",
        from,
        to,
    ];
    let fields = Git::at(repository_of(folder)).paths(&arguments)?;
    let as_change = |[status, path]: &[PathBuf; 2]| BranchChange {
        path: as_noted(path),
        fate: match status.to_str() {
            Some("A") => Fate::Added,
            Some("D") => Fate::Deleted,
            _ => Fate::Changed,
        },
    };
    Ok(fields.as_chunks().0.iter().map(as_change).collect())
}

/// The patch between two commits, for one file or for all, cut off after `most_bytes`.
pub fn diff_between(
    folder: &Path,
    from: &str,
    to: &str,
    file: Option<&str>,
    most_bytes: u64,
) -> Result<String, String> {
    let mut arguments = vec![
        "-c",
        "core.quotePath=false",
        "diff-tree",
        "-r",
        "--patch",
        from,
        to,
        "--",
    ];
    arguments.extend(file);
    let mut patch = Vec::new();
    Git::at(repository_of(folder)).stream(&arguments, b"", |output| {
        output.take(most_bytes).read_to_end(&mut patch)
    })?;
    let mut text = String::from_utf8_lossy(&patch).into_owned();
    if patch.len() as u64 == most_bytes {
        text +=
            &format!("\n[The diff is cut here. `git diff {from:.12} {to:.12}` shows all of it.]\n");
    }
    Ok(text)
}
