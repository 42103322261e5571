//! Adding to a tree what git does not check out: submodules, and the settings' `copy` and `link`.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use relevo_core::internal::{Worktree, is_glob};
use relevo_walls::Guard;
use walkdir::WalkDir;

use super::comparing::{Differences, differences};
use super::git::{Git, is_checkout, repository_of};
use super::note::{Note, as_noted, hash_of, make_room};
use crate::files::Place;

/// Adds what is missing. `guard` says which of the owner's files the card may not have.
pub fn furnish(tree: &Worktree, guard: &Guard) -> Result<(), String> {
    let repository = repository_of(&tree.source);
    add_submodules(repository, &tree.path)?;
    let mut note = Note::of(&tree.path);
    note.brought.extend(tree.plan.clone());
    note.save(&tree.path)?;
    for (entries, is_link) in [(&tree.copy, false), (&tree.link, true)] {
        for path in entries
            .iter()
            .flat_map(|entry| matches_of(repository, entry))
        {
            let original = repository.join(&path);
            if guard.hides(&original) {
                return Err(format!(
                    "[worktrees] in the settings names {}, which holds a key that agents may not read; give the card `secrets` instead",
                    path.display()
                ));
            }
            // It is tracked, or an earlier attempt has brought it.
            if tree.path.join(&path).symlink_metadata().is_ok() {
                continue;
            }
            // Whatever the work added to such a folder would be left out with it.
            let is_ignored = || {
                Git::at(repository).confirms(&[
                    "--no-literal-pathspecs",
                    "check-ignore",
                    "--quiet",
                    "--",
                    &as_noted(&path),
                ])
            };
            if !is_link && original.is_dir() && !is_ignored() {
                return Err(format!(
                    "`copy` in [worktrees] names the folder {}, which git does not ignore",
                    path.display()
                ));
            }
            note.brought.insert(as_noted(&path));
            note.save(&tree.path)?;
            let place = make_room(&tree.path, &path)?;
            let brought = if is_link {
                symlink(&original, &place)
            } else {
                copy_all(&original, &place, guard)
            };
            brought.map_err(|error| {
                format!(
                    "{} cannot be brought into the worktree: {error}",
                    path.display()
                )
            })?;
        }
    }
    Ok(())
}

/// An entry that the checkout lacks is passed over, since one list serves every repository.
fn matches_of(repository: &Path, entry: &str) -> Vec<PathBuf> {
    let place = Place::new(repository, None);
    let found = if is_glob(entry) {
        place.files(entry)
    } else {
        vec![place.locate(entry)]
    };
    let existing = found.iter().filter(|path| path.exists());
    existing
        .filter_map(|path| Some(path.strip_prefix(repository).ok()?.components().collect()))
        .collect()
}

fn copy_all(original: &Path, copy: &Path, guard: &Guard) -> io::Result<()> {
    for entry in WalkDir::new(original) {
        let entry = entry?;
        let below = entry.path().strip_prefix(original).unwrap_or(entry.path());
        let place = if entry.depth() == 0 {
            copy.to_owned()
        } else {
            copy.join(below)
        };
        if entry.depth() > 0 && entry.path_is_symlink() {
            symlink(fs::read_link(entry.path())?, place)?;
        } else if entry.path().is_dir() {
            fs::create_dir(place)?;
        } else if entry.path().is_file() && !guard.hides(entry.path()) {
            fs::copy(entry.path(), place)?;
        }
    }
    Ok(())
}

/// Each comes from the owner's own checkout of it. An address in `.gitmodules` may be an agent's
/// choice, and would be fetched with the owner's keys.
fn add_submodules(original: &Path, checkout: &Path) -> Result<(), String> {
    if !checkout.join(".gitmodules").exists() {
        return Ok(());
    }
    for entry in Git::at(checkout).paths(&["ls-tree", "-r", "-z", "HEAD"])? {
        let entry = entry.to_string_lossy();
        let Some((commit, path)) = entry
            .strip_prefix("160000 commit ")
            .and_then(|rest| rest.split_once('\t'))
        else {
            continue;
        };
        let source = original.join(path);
        let place = checkout.join(path);
        let is_in_place =
            is_checkout(&place) && Git::at(&place).commit_named("HEAD").as_deref() == Some(commit);
        if is_checkout(&source) && !is_in_place {
            make_room(checkout, Path::new(path))?;
            clone_at(&source, commit, &place).map_err(|cause| format!("the submodule {path} cannot be put at {commit:.12}; fetch that in your own checkout ({cause})"))?;
            add_submodules(&source, &place)?;
        }
    }
    Ok(())
}

/// The clone borrows the source's objects, and cannot change them.
fn clone_at(source: &Path, commit: &str, place: &Path) -> Result<(), String> {
    Git::at(source).run(&[
        "-c",
        "protocol.file.allow=always",
        "clone",
        "--quiet",
        "--shared",
        "--no-checkout",
        ".",
        &place.to_string_lossy(),
    ])?;
    Git::at(place)
        .run(&["checkout", "--quiet", "--detach", commit])
        .map(drop)
}

/// Makes at `tree.path` a furnished checkout of this commit, which leaves no trace in the repository.
pub fn check_out_for_replay(tree: &Worktree, commit: &str, guard: &Guard) -> Result<(), String> {
    clone_at(repository_of(&tree.source), commit, &tree.path)?;
    furnish(tree, guard)
}

impl Note {
    /// Call once `setup` has passed. Whatever it made or changed is no part of the work.
    pub fn finish_setup(tree: &Path, has_run: bool) -> Result<(), String> {
        let mut note = Self::of(tree);
        note.needs_setup = false;
        if has_run {
            let Differences { changed, added } = differences(tree, "HEAD")?;
            note.made_by_setup.extend(
                added
                    .iter()
                    .map(|path| (as_noted(path), hash_of(tree, path))),
            );
            for path in changed {
                note.borrow(tree, &path);
            }
        }
        note.save(tree)
    }
}
