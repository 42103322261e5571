//! Adding the rules that take something away.

use std::path::Path;

use walkdir::WalkDir;

use crate::links::resolve;
use crate::table::{Access, Shape, Walls};

/// Definitions lie no deeper in their folders, and a larger folder need not be walked to its end.
const DEPTH_OF_LINKS: usize = 3;

impl Walls {
    /// With a `shape`, the rule holds even if the path does not exist yet.
    pub(crate) fn protect(&mut self, path: &Path, shape: Option<Shape>) {
        self.restrict(path, Access::Protected, shape);
    }

    /// A protected folder of definitions may hold links to files that lie elsewhere.
    pub(crate) fn protect_targets_in(&mut self, folder: &Path) {
        // What cannot be listed cannot be loaded as a definition either.
        let entries = WalkDir::new(folder).max_depth(DEPTH_OF_LINKS).min_depth(1);
        for entry in entries.into_iter().flatten() {
            if entry.path_is_symlink() {
                self.protect(entry.path(), None);
            }
        }
    }

    /// Sets a path's rule to one that is no wider than it has. What is hidden stays so.
    pub(crate) fn restrict(&mut self, path: &Path, access: Access, shape: Option<Shape>) {
        let resolved = resolve(path);
        self.fixed_links.extend(resolved.links);
        if self.rule_for(&resolved.real) == Access::Hidden {
            return;
        }
        if let Some(shape) = shape {
            self.shapes.insert(resolved.real.clone(), shape);
        }
        self.rules.insert(resolved.real, access);
    }
}
