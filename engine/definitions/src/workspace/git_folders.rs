//! Finds where git keeps a repository, by reading its files instead of starting git.

use std::fs;
use std::path::{Path, PathBuf};

/// Where the repository whose work tree is `top` keeps what all its worktrees share.
pub fn common_git_folder(top: &Path) -> Option<PathBuf> {
    let own = linked_git_folder(top).unwrap_or_else(|| top.join(".git"));
    if !own.join("HEAD").is_file() {
        return None;
    }
    match fs::read_to_string(own.join("commondir")) {
        Ok(common) => Some(own.join(common.trim_end())),
        // Only an added worktree has that file.
        Err(_) => Some(own),
    }
}

/// In a worktree or a submodule, `.git` is a file that names the real folder.
pub fn linked_git_folder(top: &Path) -> Option<PathBuf> {
    // Anywhere else it is a folder or is missing, and the read fails.
    let link = fs::read_to_string(top.join(".git")).ok()?;
    Some(top.join(link.strip_prefix("gitdir: ")?.trim_end()))
}
