//! The first files of a memory, which `relevo memory init` writes.

use std::fs;

use relevo_core::{Error, Result};
use relevo_definitions::memory::MEMORY;

use super::text::appended;
use super::writer::MemoryWriter;
use crate::adding::Author;

/// Each file's path in the workspace, with its content.
macro_rules! starter_files {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../../starter/", $path)))),*] };
}

const FILES: [(&str, &str); 7] = starter_files![
    ".claude/skills/context-load/SKILL.md",
    ".claude/skills/context-save/SKILL.md",
    ".memory/README.md",
    ".memory/goals.md",
    ".memory/open-questions.md",
    ".memory/plan/current-task.md",
    ".memory/plan/tasks.md",
];
/// Tells an assistant that is used by hand about the memory.
const SECTION: &str = include_str!("../../starter/section.md");
const GUIDES: [&str; 2] = ["CLAUDE.md", "AGENTS.md"];
const WHAT: &str = "set up";

/// Returns the files that it made or added to. It overwrites nothing.
pub fn write_starter(memory: &MemoryWriter, author: Author) -> Result<Vec<String>> {
    let root = &memory.board.workspace.root;
    for name in ["decisions", "learnings", "research"] {
        let folder = root.join(MEMORY).join(name);
        fs::create_dir_all(&folder).map_err(|error| Error::io("create", &folder, error))?;
    }
    let mut written = Vec::new();
    for (path, content) in FILES {
        let unless_there = |old: &str| if old.is_empty() { content } else { old }.to_owned();
        if memory.write(author, path, WHAT, unless_there)? {
            written.push(path.to_owned());
        }
    }
    let mut guides: Vec<_> = GUIDES
        .into_iter()
        .filter(|name| root.join(name).exists())
        .collect();
    if guides.is_empty() {
        guides.push(GUIDES[0]);
    }
    for guide in guides {
        if memory.write(author, guide, WHAT, with_section)? {
            written.push(guide.to_owned());
        }
    }
    written.sort();
    Ok(written)
}

fn with_section(guide: &str) -> String {
    if guide.contains("relevo memory") {
        guide.to_owned()
    } else if guide.is_empty() {
        SECTION.to_owned()
    } else {
        appended(guide, &format!("\n{SECTION}"))
    }
}
