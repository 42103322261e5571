//! Carrying a card's inputs from the owner's checkout into its worktree.
//!
//! An input is seen as it is in the workspace, committed or not. The exception is a file of which
//! the branch has a later version: one that the card or those before it have changed, or one that
//! was merged since the owner's commit and that the owner has not edited.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use relevo_core::internal::{CardSpec, Worktree};
use relevo_walls::Guard;

use super::git::{Git, repository_of};
use super::note::{Note, as_noted, clear, make_room};
use super::starting::Start;
use crate::files::{Place, describe_file};

/// `fields` are the card's, with its `dir` in the worktree.
pub fn carry_inputs(
    tree: &Worktree,
    start: &Start,
    fields: &CardSpec,
    guard: &Guard,
) -> Result<(), String> {
    let inputs = fields
        .inputs
        .iter()
        .chain(&fields.body_file)
        .map(String::as_str);
    let inputs: Vec<_> = inputs
        .chain(fields.item())
        .filter(|input| !input.starts_with('/'))
        .collect();
    if inputs.is_empty() {
        return Ok(());
    }
    let repository = repository_of(&tree.source);
    let folder = tree
        .source
        .strip_prefix(repository)
        .unwrap_or(Path::new(""));
    let in_checkout = CardSpec {
        dir: Some(as_noted(folder)),
        env: fields.env.clone(),
        ..CardSpec::default()
    };
    let files_in = |checkout: &Path| {
        let place = Place::of(checkout, &in_checkout);
        let files = inputs.iter().flat_map(|input| place.files(input));
        files
            .filter_map(|file| from_top(checkout, &file))
            .collect::<BTreeSet<_>>()
    };
    let owners = files_in(repository);
    let uncommitted = uncommitted_files(repository)?;
    let later = later_on_branch(tree, start, &uncommitted)?;
    let mut note = Note::of(&tree.path);
    for path in owners.union(&files_in(&tree.path)) {
        let original = repository.join(path);
        let is_furnishing =
            note.is_brought(path) || note.made_by_setup.contains_key(&as_noted(path));
        if later.contains(path) || is_furnishing || guard.hides(&original) {
            continue;
        }
        let name = as_noted(path);
        let hash_in = |checkout: &Path| describe_file(checkout, &name).map(|file| file.hash);
        if !owners.contains(path) {
            if !uncommitted.contains(path) && !note.borrowed.contains_key(&name) {
                continue;
            }
            clear(&tree.path, path)?;
        } else if hash_in(repository) != hash_in(&tree.path) {
            let place = make_room(&tree.path, path)?;
            copy(guard, &original, &place).map_err(|error| {
                format!("the input {name} cannot be copied into the worktree: {error}")
            })?;
        } else {
            continue;
        }
        note.borrow(&tree.path, path);
    }
    note.save(&tree.path)
}

/// `None` if the file lies outside the checkout.
pub fn from_top(checkout: &Path, file: &Path) -> Option<PathBuf> {
    let mut path = PathBuf::new();
    for part in file.strip_prefix(checkout).ok()?.components() {
        if part != std::path::Component::ParentDir {
            path.push(part);
        } else if !path.pop() {
            return None;
        }
    }
    Some(path)
}

/// The files of a checkout that differ from its head, untracked ones among them.
pub(super) fn uncommitted_files(checkout: &Path) -> Result<BTreeSet<PathBuf>, String> {
    let arguments = [
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=all",
        "--ignore-submodules=dirty",
    ];
    let entries = Git::at(checkout).paths(&arguments)?;
    // Each begins with two letters of status and a space.
    Ok(entries
        .iter()
        .map(|entry| PathBuf::from(&entry.to_string_lossy()[3..]))
        .collect())
}

fn later_on_branch(
    tree: &Worktree,
    start: &Start,
    uncommitted: &BTreeSet<PathBuf>,
) -> Result<BTreeSet<PathBuf>, String> {
    let mut repository = Git::at(repository_of(&tree.source));
    let mut later = BTreeSet::from_iter(repository.files_between(&start.base, &start.commit)?);
    later.extend(tree.origin.handed_files.iter().map(PathBuf::from));
    // A branch that shares no history with the owner's has nothing that is later.
    if let Ok(shared) = repository.run(&["merge-base", "HEAD", &start.commit]) {
        let merged_since = repository.files_between(&shared, &start.commit)?;
        later.extend(
            merged_since
                .into_iter()
                .filter(|path| !uncommitted.contains(path)),
        );
    }
    Ok(later)
}

fn copy(guard: &Guard, original: &Path, place: &Path) -> io::Result<()> {
    let mut source = guard.open(original)?;
    io::copy(&mut source, &mut File::create_new(place)?)?;
    fs::set_permissions(place, source.metadata()?.permissions())
}
