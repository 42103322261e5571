//! Keeps git from deleting a folder that must last.
//!
//! `git clean -fdx` and `git stash --all` take ignored files too, but they spare a nested
//! repository. So the folder gets an empty `.git` of its own.
//!
//! Git then no longer reads the `.gitignore` inside that folder, and `git add -A` would stumble on
//! it. So the folder is first listed in the outer repository's `info/exclude`. Without an outer
//! repository there is no such list, and the folder is left plain until one appears.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use relevo_core::internal::create_folder_in;

use super::git_folders::common_git_folder;
use crate::text::decode_verbatim;

/// The branch of the empty repository, which tells it from one that a person made.
const EMPTY_HEAD: &str = "ref: refs/heads/kept-by-relevo\n";

/// The repository that a folder lies in.
struct Repository<'a> {
    /// The top of its work tree.
    top: &'a Path,
    git_folder: PathBuf,
}

impl<'a> Repository<'a> {
    fn around(folder: &'a Path) -> Option<Self> {
        folder.ancestors().skip(1).find_map(|top| {
            let git_folder = common_git_folder(top)?;
            Some(Self { top, git_folder })
        })
    }

    fn exclude(&self, folder: &Path) -> io::Result<()> {
        let info = self.git_folder.join("info");
        create_folder_in(&self.git_folder, &info)?;
        add_line(&info.join("exclude"), &pattern_for(folder, self.top))
    }
}

/// Has git leave `folder` alone, if it lies in a repository. Once that is so, this only reads.
pub fn protect_from_cleaning(folder: &Path) -> io::Result<()> {
    let folder = folder.canonicalize()?;
    let nested = folder.join(".git");
    let head = fs::read_to_string(nested.join("HEAD"));
    let is_protected = head.is_ok_and(|head| head == EMPTY_HEAD);
    let Some(outer) = Repository::around(&folder) else {
        if is_protected {
            fs::remove_dir_all(&nested)?;
        }
        return Ok(());
    };
    if is_protected {
        // The outer repository may be a new one.
        return outer.exclude(&folder);
    }
    // A person has made it a repository, which git spares already.
    if common_git_folder(&folder).is_some() {
        return Ok(());
    }
    outer.exclude(&folder)?;
    // A `.gitignore` with a line like `!*/` outranks that list. Only a nearer one outranks it.
    if let Some(parent) = folder.parent()
        && is_shown_by_git(&folder, outer.top)
    {
        add_line(&parent.join(".gitignore"), &pattern_for(&folder, parent))?;
    }
    create_folder_in(&folder, &nested.join("objects"))?;
    create_folder_in(&folder, &nested.join("refs"))?;
    fs::write(nested.join("HEAD"), EMPTY_HEAD)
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
    // A missing file is made below. One that cannot be opened is reported there.
    let content = fs::read(file).unwrap_or_default();
    let content = decode_verbatim(&content);
    if content.lines().any(|present| present == line) {
        return Ok(());
    }
    let lacks_line_end = !content.is_empty() && !content.ends_with('\n');
    let separator = if lacks_line_end { "\n" } else { "" };
    let mut file = File::options().append(true).create(true).open(file)?;
    file.write_all(format!("{separator}{line}\n").as_bytes())
}

/// False also if git is not installed, since nothing would clean the folder then.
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
