//! Mends the store's git worktrees after the workspace has been moved or copied.
//!
//! A worktree's `.git` file names its record, which is the folder in the repository with its head
//! and its index. The record's `gitdir` file names the worktree in turn. Both paths are absolute.

use std::path::{Path, PathBuf};
use std::{fs, io};

use relevo_core::internal::rebased;

use super::git_folders::linked_git_folder;

/// A workspace that has turned up at another path.
pub struct Move<'a> {
    pub old_root: &'a Path,
    pub new_root: &'a Path,
    pub old_store: &'a Path,
    pub new_store: &'a Path,
    /// Whether the original is still there.
    pub is_copy: bool,
}

impl Move<'_> {
    /// Points each worktree and its record at each other again.
    pub fn relink_worktrees(&self) -> io::Result<()> {
        // The folder is made only for the first isolated card.
        let Ok(trees) = self.new_store.join("worktrees").read_dir() else {
            return Ok(());
        };
        for tree in trees {
            let tree = tree?.path();
            if let Some(record) = self.record_of(&tree) {
                let link = tree.join(".git");
                fs::write(&link, format!("gitdir: {}\n", record.display()))?;
                fs::write(record.join("gitdir"), format!("{}\n", link.display()))?;
            }
        }
        Ok(())
    }

    /// Where the tree's record is now. A copy has none if the repository was not copied too.
    fn record_of(&self, tree: &Path) -> Option<PathBuf> {
        let old_record = linked_git_folder(tree)?;
        let new_link = tree.join(".git");
        let old_link = rebased(&new_link, self.new_store, self.old_store);
        // What was moved may be the workspace, or a folder above it.
        for (from, to) in self.old_root.ancestors().zip(self.new_root.ancestors()) {
            let record = rebased(&old_record, from, to);
            let is_the_originals = self.is_copy && record == old_record;
            if !is_the_originals && (names(&record, &old_link) || names(&record, &new_link)) {
                return Some(record);
            }
        }
        None
    }
}

/// Whether there is a record in this folder, and it belongs to the worktree with this `.git` file.
fn names(record: &Path, link: &Path) -> bool {
    let named = fs::read_to_string(record.join("gitdir"));
    named.is_ok_and(|named| Path::new(named.trim_end()) == link)
}
