//! A card's own git worktree and branch.
//!
//! [`ensure`] makes them before the work, and [`commit`] puts what the work left on the branch.
//! Nothing here ever deletes either. Every error is a sentence for the card's reason.

mod git;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use relevo_core::internal::{FolderId, Plan, Step, Worktree, create_folder_in};

use self::git::Git;
use crate::walls::site_of;

/// git fails, rather than waits, when two additions of a worktree meet.
static ADDING: Mutex<()> = Mutex::new(());

/// The state of a card's branch after its work.
pub struct Committed {
    /// The commit at its tip.
    pub head: String,
    /// The files in which it differs from where it began.
    pub changed: Vec<String>,
}

/// Makes the worktree, and the card's folder `dir` inside it. A later attempt finds the tree as the
/// last one left it.
pub fn ensure(tree: &Worktree, dir: &Path) -> Result<(), String> {
    move_branch_into_folder(tree)?;
    if tree.path.join(".git").exists() {
        detach_from_original(tree)?;
    } else {
        add(tree, &tree.path, "--checkout", "HEAD")?;
    }
    create_folder_in(&tree.path, dir)
        .map_err(|error| format!("{} cannot be made: {error}", dir.display()))
}

/// Commits whatever is uncommitted, and moves the card's branch to the result.
pub fn commit(tree: &Worktree, plan: &Plan, attempt_folder: &Path) -> Result<Committed, String> {
    // Without this file, git would take the folder for a part of the repository around it.
    if !tree.path.join(".git").exists() {
        return Err(format!(
            "{} is no longer a git worktree",
            tree.path.display()
        ));
    }
    detach_from_original(tree)?;
    let base = git(&tree.source, &["rev-parse", "HEAD"])?;
    let mut git = Git::Outside;
    if plan.confinement.holds(Step::Work) {
        git = Git::inside(&site_of(plan), attempt_folder)?;
    }
    require_no_conflict(&mut git, &tree.path)?;
    commit_everything(&mut git, &tree.path, plan)?;
    let head = git.run(&tree.path, &["rev-parse", "HEAD"])?;
    advance_branch(&mut git, tree, &head)?;

    let range = format!("{base}...{head}");
    // git fails if the two have no common ancestor. The list only informs, so it is then empty.
    let names = git
        .run(&tree.path, &["diff", "--name-only", "-z", &range])
        .unwrap_or_default();
    let changed = names.split_terminator('\0').map(str::to_owned).collect();
    Ok(Committed { head, changed })
}

/// Runs git with the engine's rights, which is only for what no agent has been able to change.
fn git(dir: &Path, arguments: &[&str]) -> Result<String, String> {
    Git::Outside.run(dir, arguments)
}

/// A stored card may have its branch under the name that is now the branch's folder.
fn move_branch_into_folder(tree: &Worktree) -> Result<(), String> {
    let Some((folder, _name)) = tree.branch.rsplit_once('/') else {
        return Ok(());
    };
    let reference = format!("refs/heads/{folder}");
    if git(
        &tree.source,
        &["rev-parse", "--verify", "--quiet", &reference],
    )
    .is_ok()
    {
        git(&tree.source, &["branch", "--move", folder, &tree.branch])?;
    }
    Ok(())
}

/// Adds a worktree at `path`. The card's branch begins at `start`, unless it exists.
fn add(tree: &Worktree, path: &Path, checkout_flag: &str, start: &str) -> Result<(), String> {
    let _adding = ADDING.lock().unwrap_or_else(PoisonError::into_inner);
    let path = path.to_string_lossy();
    let reference = format!("refs/heads/{}", tree.branch);
    let has_branch = git(&tree.source, &["rev-parse", "--verify", &reference]).is_ok();
    let mut arguments = vec!["worktree", "add", checkout_flag];
    if has_branch {
        arguments.extend(["--force", &path, &tree.branch]);
    } else {
        arguments.extend(["-b", &tree.branch, &path, start]);
    }
    git(&tree.source, &arguments)?;
    Ok(())
}

/// A copied worktree still uses the original's head and index. This gives it its own, and leaves
/// its files as they are.
fn detach_from_original(tree: &Worktree) -> Result<(), String> {
    let link = tree.path.join(".git");
    let Some(git_dir) = git_dir_of(&tree.path) else {
        return Ok(());
    };
    if points_back(&git_dir, &link) {
        return Ok(());
    }
    // If the original's repository is gone, the tree starts from the head of this one.
    let start = git(&tree.path, &["rev-parse", "HEAD"]).unwrap_or_else(|_| "HEAD".to_owned());
    let cannot_link = |error: io::Error| {
        let path = tree.path.display();
        format!("{path} cannot be linked to its repository: {error}")
    };
    // git adds a worktree only in an empty folder, so the copy takes the place of a new one.
    let empty = tempfile::tempdir_in(&tree.path).map_err(cannot_link)?;
    add(tree, empty.path(), "--no-checkout", &start)?;
    git(empty.path(), &["read-tree", "HEAD"])?;
    let own_git_dir = git(empty.path(), &["rev-parse", "--absolute-git-dir"])?;
    let back_link = Path::new(&own_git_dir).join("gitdir");
    fs::write(back_link, format!("{}\n", link.display())).map_err(cannot_link)?;
    fs::write(&link, format!("gitdir: {own_git_dir}\n")).map_err(cannot_link)
}

/// The folder in which the repository keeps this worktree's head and index. `None` if its `.git`
/// is no file that names one, as in a repository of its own.
fn git_dir_of(worktree: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(worktree.join(".git")).ok()?;
    let git_dir = link.strip_prefix("gitdir: ")?.trim_end();
    Some(worktree.join(git_dir))
}

/// Whether `git_dir` belongs to the worktree whose `.git` file is `link`.
fn points_back(git_dir: &Path, link: &Path) -> bool {
    // A folder that is gone belongs to no worktree.
    let Ok(named) = fs::read_to_string(git_dir.join("gitdir")) else {
        return false;
    };
    let named = git_dir.join(named.trim_end());
    FolderId::of(link).is_ok_and(|id| id.is_at(&named))
}

fn require_no_conflict(git: &mut Git, worktree: &Path) -> Result<(), String> {
    let unmerged = git.run(worktree, &["diff", "--name-only", "-z", "--diff-filter=U"])?;
    for file in unmerged.split_terminator('\0') {
        // A file that was deleted, or is not text, has no markers.
        let Ok(text) = fs::read_to_string(worktree.join(file)) else {
            continue;
        };
        if text.lines().any(|line| line.starts_with("<<<<<<< ")) {
            return Err(format!(
                "{file} still has the markers of a merge conflict, so nothing was committed"
            ));
        }
    }
    Ok(())
}

fn commit_everything(git: &mut Git, worktree: &Path, plan: &Plan) -> Result<(), String> {
    git.run(worktree, &["add", "--all"])?;
    if git.run(worktree, &["status", "--porcelain"])?.is_empty() {
        return Ok(());
    }
    let message = format!(
        "{}\n\nRelevo card {}, attempt {}",
        plan.fields.title, plan.attempt.card, plan.attempt.number
    );
    let mut arguments = Vec::new();
    let has_identity = git.run(worktree, &["config", "user.email"]).is_ok();
    if !has_identity {
        arguments.extend(["-c", "user.name=Relevo"]);
        arguments.extend(["-c", "user.email=relevo@localhost"]);
    }
    arguments.extend(["commit", "--quiet", "--message", &message]);
    git.run(worktree, &arguments)?;
    Ok(())
}

/// The work may have moved to another branch, but later cards merge the card's own.
fn advance_branch(git: &mut Git, tree: &Worktree, head: &str) -> Result<(), String> {
    let branch = &tree.branch;
    let reference = format!("refs/heads/{branch}");
    let follows = git
        .run(
            &tree.path,
            &["merge-base", "--is-ancestor", &reference, head],
        )
        .is_ok();
    if !follows {
        return Err(format!(
            "the worktree was left on {head}, which does not follow from {branch}"
        ));
    }
    git.run(&tree.path, &["update-ref", &reference, head])?;
    Ok(())
}
