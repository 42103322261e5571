//! Letting a confined process commit, without letting it set what git runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use relevo_core::internal::Worktree;

use crate::links::real;
use crate::table::{Access, Shape, Walls};

/// Where git keeps what belongs to one checkout.
struct Repository {
    /// The checkout's head and index.
    own: PathBuf,
    /// The objects, branches, hooks and configuration. For a plain checkout it is `own`.
    common: PathBuf,
}

impl Repository {
    /// An agent could have written a `.git` file, so the folder that one names counts only if it
    /// belongs to this checkout.
    fn of(checkout: &Path) -> Option<Self> {
        let entry = checkout.join(".git");
        if entry.symlink_metadata().ok()?.is_dir() {
            let repository = Self {
                own: entry.clone(),
                common: entry,
            };
            return repository.own.join("HEAD").exists().then_some(repository);
        }
        let named = fs::read_to_string(&entry).ok()?;
        let own = real(&checkout.join(named.strip_prefix("gitdir: ")?.trim_end()));
        if path_in(&own, "gitdir").is_some_and(|back| back == entry) {
            // A linked worktree's record is `worktrees/NAME` in the common folder.
            let common = own.ancestors().nth(2)?.to_owned();
            return Some(Self { own, common });
        }
        let is_submodule = checkout
            .ancestors()
            .any(|above| own.starts_with(above.join(".git/modules")));
        is_submodule.then(|| Self {
            common: own.clone(),
            own,
        })
    }
}

/// The path that one of git's one-line files holds.
fn path_in(folder: &Path, file: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(folder.join(file)).ok()?;
    Some(real(&folder.join(text.trim_end())))
}

/// Opens the repository that the card's folder lies in. If there is none, none may be made there.
pub fn open_enclosing(walls: &mut Walls) {
    let folder = walls.folder.clone();
    for checkout in folder.ancestors() {
        // The store has a repository of its own, which is nobody's to use.
        if walls.rule_for(checkout) == Access::Hidden {
            break;
        }
        if let Some(repository) = Repository::of(checkout) {
            walls.rules.insert(repository.common, Access::Write);
            protect_checkout(walls, checkout);
            return;
        }
    }
    walls.protect(&folder.join(".git"), Some(Shape::Folder));
}

/// Whether the process could read this path from the history of the repository that it lies in. It
/// would also take the path for deleted, and commit that.
pub fn shows_in_history(walls: &Walls, path: &Path) -> bool {
    let mut checkouts = path.ancestors().skip(1);
    let Some((checkout, repository)) =
        checkouts.find_map(|above| Some((above, Repository::of(above)?)))
    else {
        return false;
    };
    if walls.rule_for(&repository.common) == Access::Hidden {
        return false;
    }
    let mut git = Command::new("git");
    git.args([
        "--literal-pathspecs",
        "-c",
        "core.fsmonitor=false",
        "ls-files",
        "--",
    ]);
    // Where git cannot be run, the process cannot run it either.
    let listed = git.arg(path).current_dir(checkout).output();
    listed.is_ok_and(|listed| !listed.stdout.is_empty())
}

/// Opens just enough of a card's worktree for commits on its own branch.
pub fn open_worktree(walls: &mut Walls, tree: &Worktree) {
    let checkout = real(&tree.path);
    let Some(Repository { own, common }) = Repository::of(&checkout) else {
        return;
    };
    // Git takes `packed-refs.lock` at every commit, so the folder itself must be writable.
    walls.rules.insert(common.clone(), Access::Write);
    for entry in entries_of(&common) {
        if entry
            .extension()
            .is_none_or(|extension| extension != "lock")
        {
            walls.protect(&entry, None);
        }
    }
    walls.protect(&common.join("objects/info"), None);
    walls.protect(&common.join("objects/pack"), None);
    walls.rules.insert(own, Access::Write);
    for folder in ["objects", "lfs"] {
        walls.rules.insert(common.join(folder), Access::Write);
    }
    // A branch is moved by renaming a file beside it, which is why it has a folder to itself.
    if let Some((own_folder, _name)) = tree.branch.rsplit_once('/') {
        for top in ["refs/heads", "logs/refs/heads"] {
            let folder = common.join(top).join(own_folder);
            walls.shapes.insert(folder.clone(), Shape::Folder);
            walls.rules.insert(folder, Access::Write);
        }
    }
    protect_checkout(walls, &checkout);
}

/// Protects the hooks and configuration of the repository checked out here, if one is.
pub fn protect_checkout(walls: &mut Walls, checkout: &Path) {
    let Some(repository) = Repository::of(checkout) else {
        return;
    };
    if repository.own != checkout.join(".git") {
        walls.protect(&checkout.join(".git"), None);
    }
    if let Some(hooks) = hooks_path(&repository.common) {
        walls.protect(&checkout.join(hooks), Some(Shape::Folder));
    }
    if repository.own == repository.common {
        protect_git_folder(walls, &repository.common);
        return;
    }
    for file in ["commondir", "gitdir"] {
        walls.protect(&repository.own.join(file), None);
    }
    protect_or_forbid(walls, repository.own.join("config.worktree"));
    protect_git_folder(walls, &repository.common);
}

fn protect_git_folder(walls: &mut Walls, folder: &Path) {
    walls.protect(&folder.join("hooks"), Some(Shape::Folder));
    walls.protect(&folder.join("config"), None);
    walls.protect(&folder.join("worktrees"), Some(Shape::Folder));
    // This file would have git read another folder's hooks and configuration.
    protect_or_forbid(walls, folder.join("commondir"));
    protect_or_forbid(walls, folder.join("config.worktree"));
    protect_submodules(walls, &folder.join("modules"));
}

/// A submodule's folder is named for its path, so it can lie several levels down.
fn protect_submodules(walls: &mut Walls, folder: &Path) {
    for entry in entries_of(folder) {
        if entry.join("HEAD").is_file() {
            protect_git_folder(walls, &entry);
        } else if !entry.is_symlink() {
            protect_submodules(walls, &entry);
        }
    }
}

/// Git refuses to work beside a stand-in for one of these files.
fn protect_or_forbid(walls: &mut Walls, file: PathBuf) {
    if file.exists() {
        walls.protect(&file, None);
    } else {
        walls.unwanted.push(file);
    }
}

/// `core.hooksPath`, as tools such as husky set it.
fn hooks_path(common: &Path) -> Option<String> {
    let config = fs::read_to_string(common.join("config")).ok()?;
    config.lines().find_map(|line| {
        let (key, value) = line.split_once('=')?;
        let is_hooks_path = key.trim().eq_ignore_ascii_case("hooksPath");
        // Husky names `.husky/_`, whose hooks run the scripts in the folder above.
        let folder = value.trim().trim_matches('"').trim_end_matches("/_");
        is_hooks_path.then(|| folder.to_owned())
    })
}

/// A folder that cannot be listed is out of the confined process's reach too.
fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}
