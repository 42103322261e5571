//! The conflict copies that sync clients have left beside what people write for Relevo.
//!
//! None of them is loaded, so an edit that only a copy has is not in force.

use std::path::{Path, PathBuf};

use relevo_files::Search;

use crate::layout::SETTINGS_FILE;
use crate::library::{TOOLBOXES, is_numbered_copy, list};
use crate::memory::MEMORY;
use crate::workspace::Workspace;

const FOLDERS: [&str; 7] = [
    "flows",
    "agents",
    "skills",
    ".claude/agents",
    ".claude/skills",
    TOOLBOXES,
    MEMORY,
];

impl Workspace {
    /// By their paths from the workspace.
    pub fn conflict_copies(&self) -> Vec<String> {
        let mut copies = Vec::new();
        for folder in FOLDERS {
            let listing = list(&self.root.join(folder));
            copies.extend(listing.conflicts);
            if folder.ends_with("flows") || folder.ends_with("agents") {
                copies.extend(
                    listing
                        .files
                        .into_iter()
                        .filter(|file| is_numbered_copy(file)),
                );
            }
        }
        copies.extend(self.copies_beside(&self.root.join(SETTINGS_FILE)));
        for flow in self.flows.entries().iter().flat_map(|entry| &entry.parsed) {
            copies.extend(
                flow.tasks
                    .iter()
                    .flat_map(|plan| self.copies_beside(&self.root.join(plan))),
            );
        }
        let mut paths: Vec<_> = copies
            .iter()
            .map(|copy| self.as_recorded(&copy.to_string_lossy()))
            .collect();
        paths.sort();
        paths.dedup();
        paths
    }

    fn copies_beside(&self, file: &Path) -> Vec<PathBuf> {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let search = Search {
            top: file.parent().unwrap_or(&self.root),
            pattern: Some(&format!("{}[ ._]*", globset::escape(&stem))),
            may_follow: &|_| false,
        };
        search.run().conflicts
    }
}
