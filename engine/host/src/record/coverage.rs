//! Whether a recorded path is among some that a card declares, for a great many paths at a time.

use std::path::Path;

use globset::GlobMatcher;
use relevo_core::internal::{fixed_part, glob_matcher, is_glob, join_path};
use relevo_definitions::workspace::{Workspace, expand_home};
use relevo_walls::real;

/// Files, folders and globs.
#[derive(Default)]
pub struct Coverage {
    names: Vec<String>,
    globs: Vec<GlobMatcher>,
}

impl Coverage {
    /// `declared` start from `dir`. The record knows a file by its real path, so a declared path that
    /// goes through a link counts in both forms.
    pub fn of<'a>(
        workspace: &Workspace,
        dir: Option<&str>,
        declared: impl IntoIterator<Item = &'a String>,
    ) -> Self {
        let mut coverage = Self::default();
        for path in declared {
            let path = join_path(dir, &expand_home(path).to_string_lossy());
            let path = workspace.as_recorded(&path);
            let fixed = fixed_part(&path);
            let real_start = real(&workspace.root.join(fixed));
            let real_start = workspace.as_recorded(&real_start.to_string_lossy());
            let rest = path[fixed.len()..].trim_start_matches('/');
            coverage.add(join_path(Some(&real_start), rest));
            coverage.add(path);
        }
        coverage
    }

    /// Whether the path is one of the files, lies in one of the folders, or matches one of the globs.
    pub fn covers(&self, recorded: &str) -> bool {
        let path = Path::new(recorded);
        let is_at_or_under =
            |name: &String| path.starts_with(name) && path.is_absolute() == name.starts_with('/');
        self.names.iter().any(is_at_or_under) || self.globs.iter().any(|glob| glob.is_match(path))
    }

    /// Whether the path is declared by its own name, and not only through a folder or a glob.
    pub fn names(&self, recorded: &str) -> bool {
        self.names.iter().any(|name| name == recorded)
    }

    fn add(&mut self, path: String) {
        if self.names.contains(&path) {
            return;
        }
        if is_glob(&path) {
            self.globs.extend(glob_matcher(&path));
            // Its folders may have such characters in their names.
            if let Some((folder, name)) = path.rsplit_once('/') {
                self.globs
                    .extend(glob_matcher(&format!("{}/{name}", globset::escape(folder))));
            }
        }
        self.names.push(path);
    }
}
