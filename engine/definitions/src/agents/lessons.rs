//! Adds a lesson to an agent's file, and leaves all else in it byte for byte.

use relevo_core::{Error, Result};

use crate::document::{is_fence, starts_key};
use crate::markdown::Outline;
use crate::text::decode_verbatim;

const TITLE: &str = "Lessons";

/// An agent's file after a lesson.
pub struct Revision {
    /// The whole file.
    pub text: String,
    /// The version that it now has.
    pub version: String,
}

/// Puts the lesson at the end of the file, under `## Lessons`, and raises the file's version.
pub fn add_lesson(saved: &str, lesson: &str) -> Result<Revision> {
    let unmarked = decode_verbatim(saved.as_bytes());
    let mark = &saved[..saved.len() - unmarked.len()];
    let line_end = if saved.contains("\r\n") { "\r\n" } else { "\n" };

    let Revision { mut text, version } = with_version_raised(&unmarked, line_end)?;
    if !text.ends_with('\n') {
        text += line_end;
    }
    if !ends_in_lessons(&text) {
        text += &format!("{line_end}## {TITLE}{line_end}{line_end}");
    }
    let lines: Vec<_> = lesson.trim().lines().collect();
    let item = lines.join(&format!("{line_end}  "));
    Ok(Revision {
        text: format!("{mark}{text}- {item}{line_end}"),
        version,
    })
}

/// The items of the lists under the heading of lessons, each on one line.
pub fn lessons_in(text: &str) -> Vec<String> {
    let outline = Outline::of(text);
    let headings = outline.headings();
    let mut lessons = Vec::new();
    for (index, heading) in headings
        .iter()
        .enumerate()
        .filter(|(_, heading)| heading.title == TITLE)
    {
        let end = headings
            .get(index + 1)
            .map_or(text.len(), |next| next.range.start);
        let list = format!("\n{}", &text[heading.range.end..end]);
        lessons.extend(
            list.split("\n- ")
                .skip(1)
                .map(|item| item.split_whitespace().collect::<Vec<_>>().join(" ")),
        );
    }
    lessons
}

fn ends_in_lessons(text: &str) -> bool {
    let outline = Outline::of(text.trim_start());
    let last = outline.headings().last();
    last.is_some_and(|heading| heading.level == 2 && heading.title == TITLE)
}

/// A file with no `version` counts as version 1.
fn with_version_raised(text: &str, line_end: &str) -> Result<Revision> {
    let mut lines: Vec<_> = text.split_inclusive('\n').map(str::to_owned).collect();
    let mut fences = (0..lines.len()).filter(|&line| is_fence(&lines[line]));
    let (Some(open), Some(close)) = (fences.next(), fences.next()) else {
        return Err(Error::invalid("the file has no front matter"));
    };
    let version = match (open..close).find(|&line| starts_key(&lines[line], "version")) {
        Some(line) => raise(&mut lines[line])?,
        None => {
            lines.insert(close, format!("version: 2{line_end}"));
            "2".to_owned()
        }
    };
    let text = lines.concat();
    Ok(Revision { text, version })
}

/// Adds one to the last number in a `version:` line, and returns the new version.
fn raise(line: &mut String) -> Result<String> {
    let entry = without_comment(line);
    let end = entry.trim_end_matches(|c: char| !c.is_ascii_digit()).len();
    let start = entry[..end]
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .len();
    let raised = match entry[start..end].parse::<u64>() {
        Ok(number) if number < u64::MAX => number + 1,
        _ => {
            let error = Error::invalid("its `version` has no number to raise");
            return Err(error.with_hint("write it like `version: 1`"));
        }
    };
    line.replace_range(start..end, &raised.to_string());

    let (_key, version) = without_comment(line).split_once(':').unwrap_or_default();
    let version = version.trim().to_owned();
    // Without quotes, YAML would read 1.10 as the number 1.1.
    if version.contains('.') && version.ends_with('0') && version.parse::<f64>().is_ok() {
        *line = line.replacen(&version, &format!("\"{version}\""), 1);
    }
    Ok(version.trim_matches(['"', '\'']).to_owned())
}

fn without_comment(line: &str) -> &str {
    line.split_once(" #")
        .map_or(line, |(entry, _comment)| entry)
}

#[cfg(test)]
mod tests {
    use super::add_lesson;

    #[test]
    fn only_the_version_and_the_end_change() {
        let saved = "\u{feff}---\r\nversion:  1.9 # mine\r\n---\r\nBody  ";
        let once = add_lesson(saved, "a").unwrap();
        let expected = "\u{feff}---\r\nversion:  \"1.10\" # mine\r\n---\r\nBody  \r\n\r\n\
                        ## Lessons\r\n\r\n- a\r\n";
        assert_eq!(once.text, expected);
        assert_eq!(once.version, "1.10");
        let twice = add_lesson(&once.text, "b").unwrap();
        assert_eq!(twice.text, expected.replace("1.10", "1.11") + "- b\r\n");
    }

    #[test]
    fn a_hash_in_code_neither_ends_the_lessons_nor_starts_them() {
        let headings_after = |body: &str| {
            let revised = add_lesson(&format!("---\n---\n{body}"), "a").unwrap();
            revised.text.matches("## Lessons").count()
        };
        assert_eq!(headings_after("## Lessons\n```sh\n# build\n```\n"), 1);
        assert_eq!(headings_after("```\n## Lessons\n```\n"), 2);
    }
}
