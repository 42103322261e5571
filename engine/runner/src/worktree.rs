//! A card's own git worktree and branch. Nothing here ever deletes either.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::{fs, io};

use relevo_core::internal::{FolderId, Plan, Worktree, create_folder_in};

fn git(dir: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut git = Command::new("git");
    // Nobody is there to answer a hook or to unlock a signing key.
    git.args([
        "-c",
        "core.hooksPath=/dev/null",
        "-c",
        "commit.gpgSign=false",
        "-C",
    ])
    .arg(dir)
    .args(arguments);
    match git
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .stdin(Stdio::null())
        .output()
    {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned()),
        Ok(output) => Err(format!(
            "git in {} failed: {}",
            dir.display(),
            String::from_utf8_lossy(&output.stderr).trim()
        )),
        Err(error) => Err(format!("git cannot be run: {error}")),
    }
}

/// git fails, rather than waits, when two additions of a worktree meet.
static ADDING: Mutex<()> = Mutex::new(());

/// A later attempt finds the tree as the last one left it. `dir` is the card's folder inside it.
pub fn ensure(tree: &Worktree, dir: &Path) -> Result<(), String> {
    if tree.path.join(".git").exists() {
        make_own(tree)?;
    } else {
        add(tree, &tree.path, "--checkout", "HEAD")?;
    }
    create_folder_in(&tree.path, dir)
        .map_err(|error| format!("{} cannot be made: {error}", dir.display()))
}

/// Adds a worktree at `path`. The card's branch begins at `start`, unless it exists.
fn add(tree: &Worktree, path: &Path, checkout: &str, start: &str) -> Result<(), String> {
    let _adding = ADDING.lock();
    let path = path.to_string_lossy();
    let branch = tree.branch.as_str();
    let existing = git(
        &tree.source,
        &["rev-parse", "--verify", &format!("refs/heads/{branch}")],
    );
    match existing {
        Ok(_) => git(
            &tree.source,
            &["worktree", "add", checkout, "--force", &path, branch],
        )?,
        Err(_) => git(
            &tree.source,
            &["worktree", "add", checkout, "-b", branch, &path, start],
        )?,
    };
    Ok(())
}

/// The folder in which the repository keeps this worktree's head and index.
fn record_of(path: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(path.join(".git")).ok()?;
    Some(path.join(link.strip_prefix("gitdir: ")?.trim_end()))
}

/// A copied worktree still uses the original's head and index. This gives it its own, and leaves its files as they are.
fn make_own(tree: &Worktree) -> Result<(), String> {
    let Some(record) = record_of(&tree.path) else {
        return Ok(());
    };
    // A record that is gone names no tree.
    let named = fs::read_to_string(record.join("gitdir")).unwrap_or_default();
    let named = record.join(named.trim_end());
    let link = tree.path.join(".git");
    if FolderId::of(&link).is_ok_and(|id| id.is_at(&named)) {
        return Ok(());
    }
    let start = git(&tree.path, &["rev-parse", "HEAD"]).unwrap_or_else(|_| "HEAD".to_owned());
    let cannot = |error: io::Error| {
        format!(
            "{} cannot be linked to its repository: {error}",
            tree.path.display()
        )
    };
    // git adds a worktree only in an empty folder.
    let empty = tempfile::tempdir_in(&tree.path).map_err(cannot)?;
    add(tree, empty.path(), "--no-checkout", &start)?;
    git(empty.path(), &["read-tree", "HEAD"])?;
    let record = git(empty.path(), &["rev-parse", "--absolute-git-dir"])?;
    fs::write(
        Path::new(&record).join("gitdir"),
        format!("{}\n", link.display()),
    )
    .map_err(cannot)?;
    fs::write(&link, format!("gitdir: {record}\n")).map_err(cannot)
}

/// Commits whatever is uncommitted. Returns the branch's head, and the files in which it differs from where it began.
pub fn commit(tree: &Worktree, plan: &Plan) -> Result<(String, Vec<String>), String> {
    // Without this file, git would take the folder for a part of whatever repository lies around it.
    if !tree.path.join(".git").exists() {
        return Err(format!(
            "{} is no longer a git worktree",
            tree.path.display()
        ));
    }
    make_own(tree)?;
    let unmerged = git(
        &tree.path,
        &["diff", "--name-only", "-z", "--diff-filter=U"],
    )?;
    let has_markers = |file: &&str| {
        fs::read_to_string(tree.path.join(file))
            .is_ok_and(|text| text.lines().any(|line| line.starts_with("<<<<<<< ")))
    };
    if let Some(file) = unmerged.split('\0').find(has_markers) {
        return Err(format!(
            "{file} still has the markers of a merge conflict, so nothing was committed"
        ));
    }
    git(&tree.path, &["add", "--all"])?;
    if !git(&tree.path, &["status", "--porcelain"])?.is_empty() {
        let message = format!(
            "{}\n\nRelevo card {}, attempt {}",
            plan.fields.title, plan.attempt.card, plan.attempt.number
        );
        let unnamed = git(&tree.path, &["config", "user.email"]).is_err();
        let identity: &[_] = if unnamed {
            &[
                "-c",
                "user.name=Relevo",
                "-c",
                "user.email=relevo@localhost",
            ]
        } else {
            &[]
        };
        git(
            &tree.path,
            &[identity, &["commit", "--quiet", "--message", &message]].concat(),
        )?;
    }
    let (head, base) = (
        git(&tree.path, &["rev-parse", "HEAD"])?,
        git(&tree.source, &["rev-parse", "HEAD"])?,
    );
    // The work may have moved to another branch, and later cards merge this one.
    let own = format!("refs/heads/{}", tree.branch);
    git(&tree.path, &["merge-base", "--is-ancestor", &own, &head]).map_err(|_| {
        format!(
            "the worktree was left on {head}, which does not follow from {}",
            tree.branch
        )
    })?;
    git(&tree.path, &["update-ref", &own, &head])?;
    let changed = git(
        &tree.path,
        &["diff", "--name-only", "-z", &format!("{base}...{head}")],
    )
    .unwrap_or_default();
    Ok((
        head,
        changed
            .split('\0')
            .filter(|path| !path.is_empty())
            .map(str::to_owned)
            .collect(),
    ))
}
