//! Living inside someone's git repository.
//!
//! `git clean -fdx` and `git stash --all` take ignored files too, but they spare a nested repository. So a folder
//! that must last gets an empty `.git` of its own. Git then no longer reads the `.gitignore` inside that folder, and
//! `git add -A` would stumble on it, so the folder is first listed in the outer repository's `info/exclude`. Without
//! an outer repository there is no such list, and the folder is left plain until one appears.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use relevo_core::internal::{create_folder_in, rebased};

/// The branch of the empty repository, by which it is known from one that a person made.
const EMPTY_HEAD: &str = "ref: refs/heads/kept-by-relevo\n";

/// Has git leave `folder` alone, if it lies in a repository. Once that is so, this only reads.
pub(crate) fn protect_from_cleaning(folder: &Path) -> io::Result<()> {
    let folder = folder.canonicalize()?;
    let nested = folder.join(".git");
    let head = fs::read_to_string(nested.join("HEAD"));
    let is_protected = head.is_ok_and(|head| head == EMPTY_HEAD);
    let mut above = folder.ancestors().skip(1);
    let outer = above.find_map(|top| Some((top, common_git_folder(top)?)));
    let Some((top, git_folder)) = outer else {
        if is_protected {
            fs::remove_dir_all(&nested)?;
        }
        return Ok(());
    };
    if !is_protected && common_git_folder(&folder).is_some() {
        return Ok(());
    }
    let excludes = git_folder.join("info");
    create_folder_in(&git_folder, &excludes)?;
    add_line(&excludes.join("exclude"), &pattern_for(&folder, top))?;
    if is_protected {
        return Ok(());
    }
    // A `.gitignore` with a line like `!*/` outranks that list, and only the nearest one outranks it in turn.
    if let Some(parent) = folder.parent()
        && is_shown_by_git(&folder, top)
    {
        add_line(&parent.join(".gitignore"), &pattern_for(&folder, parent))?;
    }
    create_folder_in(&folder, &nested.join("objects"))?;
    create_folder_in(&folder, &nested.join("refs"))?;
    fs::write(nested.join("HEAD"), EMPTY_HEAD)
}

/// Where the repository whose work tree is `top` keeps what all its worktrees share.
fn common_git_folder(top: &Path) -> Option<PathBuf> {
    let own = linked_git_folder(top).unwrap_or_else(|| top.join(".git"));
    if !own.join("HEAD").is_file() {
        return None;
    }
    match fs::read_to_string(own.join("commondir")) {
        Ok(common) => Some(own.join(common.trim_end())),
        Err(_) => Some(own),
    }
}

/// In a worktree or a submodule, `.git` is a file that names the real folder.
fn linked_git_folder(top: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(top.join(".git")).ok()?;
    Some(top.join(link.strip_prefix("gitdir: ")?.trim_end()))
}

/// The line that ignores exactly `folder`, in a list whose paths start at `top`.
fn pattern_for(folder: &Path, top: &Path) -> String {
    let inside = folder.strip_prefix(top).unwrap_or(folder);
    let mut pattern = String::from("/");
    for character in inside.to_string_lossy().chars() {
        match character {
            '*' | '?' | '[' | '\\' => pattern.extend(['\\', character]),
            '\n' | '\r' => pattern.push('?'),
            _ => pattern.push(character),
        }
    }
    pattern + "/"
}

fn add_line(file: &Path, line: &str) -> io::Result<()> {
    // A file that is there and cannot be read cannot be appended to either, which is reported below.
    let content = fs::read(file).unwrap_or_default();
    let content = String::from_utf8_lossy(&content);
    if content.lines().any(|present| present == line) {
        return Ok(());
    }
    let ends_in_line = !content.is_empty() && !content.ends_with('\n');
    let separator = if ends_in_line { "\n" } else { "" };
    let mut file = File::options().append(true).create(true).open(file)?;
    file.write_all(format!("{separator}{line}\n").as_bytes())
}

fn is_shown_by_git(folder: &Path, top: &Path) -> bool {
    const NOT_IGNORED: i32 = 1;
    let answer = Command::new("git")
        .args(["check-ignore", "--quiet", "--no-index"])
        .arg(folder)
        .current_dir(top)
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .stdin(Stdio::null())
        .output();
    answer.is_ok_and(|answer| answer.status.code() == Some(NOT_IGNORED))
}

/// A workspace that has turned up at another path.
pub(crate) struct Move<'a> {
    pub old_root: &'a Path,
    pub new_root: &'a Path,
    pub old_store: &'a Path,
    pub new_store: &'a Path,
    pub is_copy: bool,
}

impl Move<'_> {
    /// A worktree and its repository name each other by absolute paths. This points each pair at each other again.
    pub fn relink_worktrees(&self) -> io::Result<()> {
        let Ok(trees) = self.new_store.join("worktrees").read_dir() else {
            return Ok(());
        };
        for tree in trees {
            let tree = tree?.path();
            if let Some(record) = self.own_record_of(&tree) {
                let link = tree.join(".git");
                fs::write(&link, format!("gitdir: {}\n", record.display()))?;
                fs::write(record.join("gitdir"), format!("{}\n", link.display()))?;
            }
        }
        Ok(())
    }

    /// The folder in which git keeps the tree's head and index. A copy has none if the repository was not copied too.
    fn own_record_of(&self, tree: &Path) -> Option<PathBuf> {
        let old_record = linked_git_folder(tree)?;
        let old_link = rebased(&tree.join(".git"), self.new_store, self.old_store);
        // What was moved may be the workspace, or a folder above it.
        let moved = self.old_root.ancestors().zip(self.new_root.ancestors());
        moved
            .map(|(from, to)| rebased(&old_record, from, to))
            .filter(|record| !self.is_copy || *record != old_record)
            .find(|record| {
                let named = fs::read_to_string(record.join("gitdir")).unwrap_or_default();
                [&old_link, &tree.join(".git")].contains(&&PathBuf::from(named.trim_end()))
            })
    }
}
