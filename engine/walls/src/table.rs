//! The table that says what may be done to each path.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::links::{real, resolve};

/// What a confined process may do to a path and all that is under it, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Nothing.
    Hidden,
    /// Only read it, even if it is a declared output: writing it would give a later process more
    /// rights.
    Protected,
    /// Only read it. This is the rule for a path that has no other.
    Read,
    /// Read and write it.
    Write,
}

/// What a path is expected to be, where it does not exist yet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    File,
    Folder,
}

/// The rules for one attempt. Of the rules above a path, the nearest holds.
#[derive(Clone, Debug, Default)]
pub struct Walls {
    /// By real path. A parent sorts before all that is under it.
    pub(crate) rules: BTreeMap<PathBuf, Access>,
    /// The paths whose rule must hold even before they exist.
    pub(crate) shapes: BTreeMap<PathBuf, Shape>,
    /// Links that lead to something protected or hidden, and so must not be replaced.
    pub(crate) fixed_links: BTreeSet<PathBuf>,
    /// Files that must not appear, and that nothing can stand in for.
    pub(crate) unwanted: Vec<PathBuf>,
    /// What has been opened by name. Only there are other programs' sockets left in reach.
    pub(crate) granted: Vec<PathBuf>,
    /// The folders in which some agent may have made a link.
    pub(crate) agents_folders: Vec<PathBuf>,
    /// The card's folder.
    pub(crate) folder: PathBuf,
    /// Why the work cannot be done within these walls, if it cannot.
    pub(crate) obstacle: Option<String>,
    /// Set if the projects further down in writable folders are not looked for.
    pub(crate) is_outline: bool,
}

impl Walls {
    /// What may be done to whatever this absolute path leads to.
    pub fn access_to(&self, path: &Path) -> Access {
        self.rule_for(&real(path))
    }

    /// Whether the name itself may be made, replaced or removed. Only its last part may be a link.
    pub fn may_change(&self, path: &Path) -> bool {
        self.rule_for(path) == Access::Write && !self.fixed_links.contains(path)
    }

    /// Lifts the protection of the files in a worktree. The engine's own git must be able to bring
    /// any tracked file up to date, be it a client's settings or the script of a check.
    pub fn open_checkout(&mut self, checkout: &Path) {
        let checkout = real(checkout);
        let link = checkout.join(".git");
        let is_in_it =
            |path: &Path| path.starts_with(&checkout) && path != checkout && path != link;
        self.rules
            .retain(|path, access| *access == Access::Hidden || !is_in_it(path));
        self.shapes.retain(|path, _| !is_in_it(path));
        self.fixed_links.retain(|path| !is_in_it(path));
        self.rules.insert(checkout, Access::Write);
    }

    /// Why the card's work cannot be done within these walls, with what would allow it.
    pub fn obstacle(&self) -> Option<&str> {
        self.obstacle.as_deref()
    }

    pub(crate) fn rule_for(&self, real: &Path) -> Access {
        let nearest = real.ancestors().find_map(|above| self.rules.get(above));
        nearest.copied().unwrap_or(Access::Read)
    }

    /// The rule for the folder that holds this real path.
    pub(crate) fn rule_around(&self, real: &Path) -> Access {
        real.parent()
            .map_or(Access::Read, |parent| self.rule_for(parent))
    }

    /// Whether the path goes through a link that an agent could have made.
    pub(crate) fn has_agents_link(&self, path: &Path) -> bool {
        let could_be_an_agents = |link: &PathBuf| {
            let is_in_reach = |folder: &PathBuf| link.starts_with(folder);
            self.agents_folders.iter().any(is_in_reach)
                && !self.fixed_links.contains(link)
                && self.rule_for(link) >= Access::Read
        };
        resolve(path).links.iter().any(could_be_an_agents)
    }

    /// The folders between a writable folder and something in it that is not writable. To rename
    /// one of them would take that thing out from under its rule.
    pub(crate) fn fixed_folders(&self) -> BTreeSet<&Path> {
        let mut folders = BTreeSet::new();
        let restricted = self
            .rules
            .iter()
            .filter(|(_, access)| **access != Access::Write)
            .map(|(path, _)| path);
        for path in restricted.chain(&self.fixed_links) {
            for above in path.ancestors().skip(1) {
                if self.rule_around(above) == Access::Write {
                    folders.insert(above);
                }
            }
        }
        folders
    }
}
