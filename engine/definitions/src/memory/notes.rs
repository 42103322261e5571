//! Turns the files of the memory into the pieces of text that are ranked.

use std::cmp::Reverse;
use std::path::Path;

use relevo_core::Result;

use super::files::{CURRENT_TASK, GOALS, QUESTIONS, README, TASKS, files};
use crate::library::stem;
use crate::markdown::Outline;
use crate::text::{Opener, read_definition_with};

/// A file with more bytes than this is ranked a section at a time.
const LONG_NOTE: usize = 2000;
/// A section that has had no line end by this length is cut at a space.
const LONGEST_SECTION: usize = LONG_NOTE * 3 / 2;

/// A short file, or one section of a long one.
pub struct Note {
    pub file: String,
    /// The file's name, without the date that it starts with.
    pub title: String,
    pub text: String,
}

/// The files that are ranked. The newest comes first, which settles ties.
pub fn note_files(root: &Path) -> Vec<String> {
    let mut files = files(root);
    files.retain(|file| ![GOALS, CURRENT_TASK, TASKS, QUESTIONS, README].contains(&file.as_str()));
    files.sort_by_cached_key(|file| {
        let modified = root.join(file).metadata().and_then(|file| file.modified());
        // A file that cannot be examined goes last. Reading it will say why.
        Reverse((modified.ok(), file.clone()))
    });
    files
}

/// A file's text without its comments. It is empty if the file is not there.
pub fn read_text(open: Opener, root: &Path, file: &str) -> Result<String> {
    let path = root.join(file);
    if !path.exists() {
        return Ok(String::new());
    }
    let text = read_definition_with(open, &path, file)?;
    let visible = Outline::of_code(&text).without_html_comments();
    let lines: Vec<_> = visible.trim().lines().map(str::trim_end).collect();
    let text = lines.join("\n");
    if [GOALS, CURRENT_TASK].contains(&file) {
        return Ok(without_stock_title(&text).to_owned());
    }
    Ok(text)
}

/// `memory init` writes these titles, so they do not show that a file has anything to say.
fn without_stock_title(text: &str) -> &str {
    if let Some(heading) = Outline::of(text).title()
        && ["goals", "current task"].contains(&heading.title.to_lowercase().as_str())
    {
        return text[heading.range.end..].trim();
    }
    text
}

/// The notes that one file's text makes.
pub fn notes_of(file: &str, text: &str) -> Vec<Note> {
    let name = stem(file);
    let title = name.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-');
    let note = |section: &str| Note {
        file: file.to_owned(),
        title: title.to_owned(),
        text: section.trim().to_owned(),
    };
    sections(text).into_iter().map(note).collect()
}

/// Cuts a long text before each heading of the second level, and wherever a section grows long.
fn sections(text: &str) -> Vec<&str> {
    if text.len() <= LONG_NOTE {
        return vec![text];
    }
    let outline = Outline::of(text);
    let headings = outline.headings().iter();
    let heading_starts: Vec<_> = headings
        .filter(|heading| heading.level == 2)
        .map(|heading| heading.range.start)
        .collect();

    let mut sections = Vec::new();
    let mut start = 0;
    let mut end = 0;
    for word in text.split_inclusive([' ', '\n']) {
        let section = &text[start..end];
        let wants_break = section.len() > LONG_NOTE || heading_starts.binary_search(&end).is_ok();
        if (wants_break && section.ends_with('\n')) || section.len() > LONGEST_SECTION {
            sections.push(section);
            start = end;
        }
        end += word.len();
    }
    sections.push(&text[start..]);
    sections
}

#[cfg(test)]
mod tests {
    use super::sections;

    #[test]
    fn a_long_note_is_cut_at_its_headings_but_not_inside_code() {
        let prose = "word ".repeat(250);
        let first = format!("## One\n{prose}\n```sh\n## a comment\n```\n");
        let second = format!("## Two\n{prose}");
        assert_eq!(sections(&format!("{first}{second}")), [&first, &second]);
    }
}
