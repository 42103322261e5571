//! Giving a card its worktree, and mending one that a crash, a copy or a restore has left.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};
use std::{fs, io};

use relevo_core::internal::{FolderId, Worktree, create_folder_in};

use super::git::{Git, repository_of};
use super::note::Note;

/// Git fails, rather than waits, when it meets a worktree that is being added.
static LISTING: Mutex<()> = Mutex::new(());

/// Cleaning up takes this for writing.
pub(super) static IN_USE: RwLock<()> = RwLock::new(());

/// While this is held, no worktree is cleaned up.
pub fn in_use() -> RwLockReadGuard<'static, ()> {
    IN_USE.read().unwrap_or_else(PoisonError::into_inner)
}

/// Hold it to add, remove or list worktrees.
pub(super) fn turn_at_listing() -> MutexGuard<'static, ()> {
    LISTING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes the worktree, unless an earlier attempt has. A new branch begins at `first_commit`.
///
/// No process of the card may be running.
pub fn ensure(
    tree: &Worktree,
    first_commit: impl FnOnce(&mut Git) -> Result<String, String>,
) -> Result<Note, String> {
    let mut repository = Git::at(repository_of(&tree.source));
    move_branch_into_folder(&mut repository, &tree.branch)?;
    let mut note = Note::of(&tree.path);
    if note.is_half_made {
        discard(&tree.path)?;
    } else if tree.path.exists() && !is_its_own(tree, &note) {
        set_aside(&tree.path)?;
    }
    if tree.path.exists() {
        detach_from_original(tree)?;
    } else {
        let commit = match repository.tip_of(&tree.branch) {
            Some(tip) => tip,
            None => first_commit(&mut repository)?,
        };
        note = add_anew(tree, commit)?;
    }
    note.branch = Some(tree.branch.clone());
    note.save(&tree.path)?;
    remove_stale_locks(tree);
    Ok(note)
}

fn add_anew(tree: &Worktree, commit: String) -> Result<Note, String> {
    let folder = tree.path.parent().unwrap_or(&tree.path);
    create_folder_in(folder.parent().unwrap_or(folder), folder)
        .map_err(|error| format!("{} cannot be made: {error}", folder.display()))?;
    Note {
        is_half_made: true,
        ..Note::default()
    }
    .save(&tree.path)?;
    add(tree, &tree.path, "--checkout", &commit)?;
    Ok(Note {
        sealed: Some(commit),
        needs_setup: true,
        ..Note::default()
    })
}

/// After a restore, a card can have the number of one that the board no longer knows.
fn is_its_own(tree: &Worktree, note: &Note) -> bool {
    if !tree.path.join(".git").exists() {
        return false;
    }
    let checked_out = || {
        Git::at(&tree.path)
            .run(&["symbolic-ref", "--short", "HEAD"])
            .ok()
    };
    let Some(branch) = note.branch.clone().or_else(checked_out) else {
        return true;
    };
    card_of(&branch).is_none_or(|card| Some(card) == card_of(&tree.branch))
}

/// The number and the hash in the name of a card's branch. A copy's branch has the same.
fn card_of(branch: &str) -> Option<(&str, &str)> {
    let mut parts = branch.strip_prefix("relevo/")?.split(['-', '/']);
    parts.next().zip(parts.next())
}

/// Keeps another card's tree whole, under a name that no card has.
fn set_aside(path: &Path) -> Result<(), String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut free = (1..).map(|number| path.with_file_name(format!("{name}-earlier-{number}")));
    let aside = free
        .find(|aside| !aside.exists())
        .expect("some number is free");
    let record = record_of(path);
    let cannot = |error: io::Error| {
        format!(
            "{} is not this card's worktree, and cannot be moved: {error}",
            path.display()
        )
    };
    fs::rename(path, &aside).map_err(cannot)?;
    if let Some(record) = record {
        fs::write(
            record.join("gitdir"),
            format!("{}\n", aside.join(".git").display()),
        )
        .map_err(cannot)?;
    }
    Ok(())
}

/// Removes a tree with its note and its record in the repository. Its branch stays.
pub(super) fn discard(path: &Path) -> Result<(), String> {
    let _turn = turn_at_listing();
    let cannot = |error: io::Error| format!("{} cannot be removed: {error}", path.display());
    // From here on it is nobody's work, so a crash leaves nothing that could be taken for some.
    Note {
        is_half_made: true,
        ..Note::default()
    }
    .save(path)?;
    if let Some(record) = record_of(path) {
        fs::remove_dir_all(record).map_err(cannot)?;
    }
    if path.exists() {
        fs::remove_dir_all(path).map_err(cannot)?;
    }
    fs::remove_file(Note::file_of(path)).map_err(cannot)
}

/// A git that was killed leaves its locks. Call it only while no process of the card runs.
pub(super) fn remove_stale_locks(tree: &Worktree) {
    let Some(record) = record_of(&tree.path) else {
        return;
    };
    let of_branch = format!("../../refs/heads/{}", tree.branch);
    for locked in ["index", "HEAD", "ORIG_HEAD", "AUTO_MERGE", &of_branch] {
        // There seldom is one, and git names one that cannot be removed.
        let _ = fs::remove_file(record.join(format!("{locked}.lock")));
    }
}

/// A stored card may have its branch under the name that is now the branch's folder.
fn move_branch_into_folder(repository: &mut Git, branch: &str) -> Result<(), String> {
    if let Some((folder, _name)) = branch.rsplit_once('/')
        && repository.tip_of(folder).is_some()
    {
        repository.run(&["branch", "--move", folder, branch])?;
    }
    Ok(())
}

/// Adds a worktree at `path`. The card's branch begins at `start`, unless it exists.
fn add(tree: &Worktree, path: &Path, checkout_flag: &str, start: &str) -> Result<(), String> {
    let _turn = turn_at_listing();
    let mut repository = Git::at(repository_of(&tree.source));
    if repository.tip_of(&tree.branch).is_none() {
        repository.run(&["branch", "--no-track", &tree.branch, start])?;
    }
    // Forced twice, it also replaces the record of a tree that has been deleted or was half made.
    let path = path.to_string_lossy();
    repository
        .run(&[
            "worktree",
            "add",
            "--quiet",
            "--force",
            "--force",
            checkout_flag,
            &path,
            &tree.branch,
        ])
        .map(drop)
}

/// A copied worktree still uses the original's head and index. This gives it its own, and leaves
/// its files as they are.
pub(super) fn detach_from_original(tree: &Worktree) -> Result<(), String> {
    let link = tree.path.join(".git");
    if !link.is_file() || record_of(&tree.path).is_some() {
        return Ok(());
    }
    // If the original's repository is gone, the tree starts from the head of this one.
    let start = Git::at(&tree.path)
        .commit_named("HEAD")
        .unwrap_or_else(|| "HEAD".to_owned());
    let cannot_link = |error: io::Error| {
        format!(
            "{} cannot be linked to its repository: {error}",
            tree.path.display()
        )
    };
    // Git adds a worktree only in an empty folder, so the copy takes the place of a new one.
    let empty = tempfile::tempdir_in(&tree.path).map_err(cannot_link)?;
    add(tree, empty.path(), "--no-checkout", &start)?;
    let mut new = Git::at(empty.path());
    new.run(&["read-tree", "HEAD"])?;
    let record = new.run(&["rev-parse", "--absolute-git-dir"])?;
    fs::write(
        Path::new(&record).join("gitdir"),
        format!("{}\n", link.display()),
    )
    .map_err(cannot_link)?;
    fs::write(&link, format!("gitdir: {record}\n")).map_err(cannot_link)
}

/// The folder in which the repository keeps this worktree's head and index. `None` if the one that
/// it names is gone, or belongs to the tree that this is a copy of.
pub(super) fn record_of(worktree: &Path) -> Option<PathBuf> {
    let link = worktree.join(".git");
    let named = fs::read_to_string(&link).ok()?;
    let record = worktree.join(named.strip_prefix("gitdir: ")?.trim_end());
    let back = fs::read_to_string(record.join("gitdir")).ok()?;
    let points_back = FolderId::of(&link)
        .ok()?
        .is_at(&record.join(back.trim_end()));
    points_back.then_some(record)
}
