//! What the engine remembers of one worktree. It lies beside the tree, where no agent can reach it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files::describe_file;
use crate::folder::{read_json, write_json};

/// Its paths are from the top of the tree. A tree of format 1 has no note, and gets the defaults.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    /// The branch that the tree was made for, which says whose it is.
    pub branch: Option<String>,
    /// Set until git has checked all of it out.
    pub is_half_made: bool,
    /// The last commit that the engine made or examined. Later ones may hold anything.
    pub sealed: Option<String>,
    /// Set until `setup` has run on what the tree now holds.
    pub needs_setup: bool,
    /// The files and folders that are never work: what `copy` and `link` brought, and the run's plan.
    pub brought: BTreeSet<String>,
    /// The files that `setup` made, each with its hash then. They are work only once they change.
    pub made_by_setup: BTreeMap<String, Option<String>>,
    /// The files that an input or `setup` replaced, each with its hash then, or none if it was
    /// removed. They are work only once they change.
    pub borrowed: BTreeMap<String, Option<String>>,
    /// The new files that were kept out of the last commit as unfit.
    pub left_out: BTreeSet<String>,
    /// The files in which a merge by the engine left conflicts.
    pub conflicts: BTreeSet<String>,
    /// Those of them that can hold no markers, as when one side deleted it, each with its hash then.
    pub unmarked_conflicts: BTreeMap<String, Option<String>>,
}

impl Note {
    /// Where the note of this tree is.
    pub fn file_of(tree: &Path) -> PathBuf {
        tree.with_extension("json")
    }

    pub fn of(tree: &Path) -> Self {
        read_json(&Self::file_of(tree)).unwrap_or_default()
    }

    pub fn save(&self, tree: &Path) -> Result<(), String> {
        write_json(&Self::file_of(tree), self)
            .map_err(|error| format!("the note on {} cannot be written: {error}", tree.display()))
    }

    /// Notes a file, as it is now, as no part of the work.
    pub fn borrow(&mut self, tree: &Path, path: &Path) {
        self.borrowed.insert(as_noted(path), hash_of(tree, path));
    }

    pub fn is_brought(&self, path: &Path) -> bool {
        path.ancestors()
            .any(|above| self.brought.contains(&as_noted(above)))
    }

    /// Whether it is no part of the work: it never is, or it is still as the engine left it.
    pub fn is_foreign(&self, tree: &Path, path: &Path) -> bool {
        let name = as_noted(path);
        let as_left = self.borrowed.get(&name).or(self.made_by_setup.get(&name));
        self.is_brought(path) || as_left.is_some_and(|hash| *hash == hash_of(tree, path))
    }
}

/// Git ends the name of a folder with a slash.
pub fn as_noted(path: &Path) -> String {
    path.to_string_lossy().trim_end_matches('/').to_owned()
}

/// For a link it is the target, and `None` stands for no file.
pub fn hash_of(tree: &Path, path: &Path) -> Option<String> {
    match fs::read_link(tree.join(path)) {
        Ok(target) => Some(target.to_string_lossy().into_owned()),
        Err(_) => describe_file(tree, &as_noted(path)).map(|file| file.hash),
    }
}

/// Removes a file, a link or a folder from a tree, if it is there. It fails if a link is on the
/// way, which could lead the engine to any file of the owner's.
pub fn clear(tree: &Path, path: &Path) -> Result<PathBuf, String> {
    let whole = tree.join(path);
    let mut folders = path.ancestors().skip(1);
    if let Some(link) =
        folders.find(|folder| *folder != Path::new("") && tree.join(folder).is_symlink())
    {
        return Err(format!(
            "{} cannot be put in the worktree, where {} is a link",
            path.display(),
            link.display()
        ));
    }
    let removed = match whole.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(&whole),
        Ok(_) => fs::remove_file(&whole),
        Err(_) => Ok(()),
    };
    removed.map_err(|error| format!("{} cannot be removed: {error}", whole.display()))?;
    Ok(whole)
}

/// The same, and it makes the folder that the path lies in.
pub fn make_room(tree: &Path, path: &Path) -> Result<PathBuf, String> {
    let whole = clear(tree, path)?;
    let folder = whole.parent().unwrap_or(tree);
    fs::create_dir_all(folder)
        .map_err(|error| format!("{} cannot be made: {error}", folder.display()))?;
    Ok(whole)
}
