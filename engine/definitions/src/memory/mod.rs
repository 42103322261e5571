//! Shared memory: plain files under `.memory/`.

pub mod list;
mod recall;

use std::path::Path;

use relevo_core::Result;
use walkdir::WalkDir;

use crate::text::read_definition;

pub use recall::{LeftOut, Recall};

pub const MEMORY: &str = ".memory";
pub const TASKS: &str = ".memory/plan/tasks.md";
pub const CURRENT_TASK: &str = ".memory/plan/current-task.md";
pub const QUESTIONS: &str = ".memory/open-questions.md";

/// Every file of the memory, from the workspace, in order.
pub fn files(root: &Path) -> Vec<String> {
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let walk = WalkDir::new(root.join(MEMORY))
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_shown)
        .flatten();
    let paths = walk
        .filter(|entry| entry.file_type().is_file())
        .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned()));
    paths
        .filter(|path| {
            [".md", ".markdown", ".txt"]
                .iter()
                .any(|ending| path.to_lowercase().ends_with(ending))
        })
        .collect()
}

/// A file that is not there is an empty list.
pub fn read_list(root: &Path, file: &str) -> Result<Vec<list::Item>> {
    let path = root.join(file);
    if path.exists() {
        read_definition(&path, file).map(|text| list::items(&text))
    } else {
        Ok(Vec::new())
    }
}

pub fn open_questions(root: &Path) -> Result<Vec<list::Item>> {
    Ok(read_list(root, QUESTIONS)?
        .into_iter()
        .filter(list::Item::is_open_question)
        .collect())
}
