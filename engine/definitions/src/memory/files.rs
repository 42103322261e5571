//! The files of the memory. All paths are from the workspace.

use std::path::Path;

use relevo_core::{Error, Result};
use relevo_files::has_placeholder;

use super::list::{Item, items};
use crate::library::files_in;
use crate::text::{Opener, read_definition_with};

/// The folder that holds all of it.
pub const MEMORY: &str = ".memory";
/// What the project is for.
pub const GOALS: &str = ".memory/goals.md";
/// The plan: a list of tasks.
pub const TASKS: &str = ".memory/plan/tasks.md";
/// The task that is being worked on.
pub const CURRENT_TASK: &str = ".memory/plan/current-task.md";
/// A list of questions. One that is open stops the loop.
pub const QUESTIONS: &str = ".memory/open-questions.md";
/// Tells people how the folder is laid out.
pub const README: &str = ".memory/README.md";

const TEXT_ENDINGS: [&str; 3] = [".md", ".markdown", ".txt"];

/// Every text file of the memory, in order.
pub fn files(root: &Path) -> Vec<String> {
    let mut files = Vec::new();
    for path in files_in(&root.join(MEMORY)) {
        let relative = path.strip_prefix(root).unwrap_or(&path);
        // A name that is not Unicode could not be recorded in an event.
        let Some(file) = relative.to_str() else {
            continue;
        };
        let lowered = file.to_lowercase();
        if TEXT_ENDINGS.iter().any(|ending| lowered.ends_with(ending)) {
            files.push(file.to_owned());
        }
    }
    files
}

/// The items of a list. A file that is not there is an empty list.
pub fn read_list(open: Opener, root: &Path, file: &str) -> Result<Vec<Item>> {
    let path = root.join(file);
    if !path.exists() && has_placeholder(&path) {
        return Err(Error::invalid("the file is only in the cloud").at(file));
    }
    if !path.exists() {
        return Ok(Vec::new());
    }
    Ok(items(&read_definition_with(open, &path, file)?))
}

/// The questions that nobody has answered or ticked off.
pub fn open_questions(open: Opener, root: &Path) -> Result<Vec<Item>> {
    let mut questions = read_list(open, root, QUESTIONS)?;
    questions.retain(Item::is_open_question);
    Ok(questions)
}
