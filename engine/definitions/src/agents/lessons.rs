//! Adding a lesson to an agent's file, leaving all else byte for byte.

use relevo_core::{Error, Result};

use crate::document::{is_fence, starts_key};

const HEADING: &str = "## Lessons";

/// The file with the lesson at its end and its version raised; and that version.
pub fn add_lesson(text: &str, lesson: &str) -> Result<(String, String)> {
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<_> = text.split_inclusive('\n').map(str::to_owned).collect();
    let mut fences = (0..lines.len()).filter(|&at| is_fence(&lines[at]));
    let (Some(open), Some(close)) = (fences.next(), fences.next()) else {
        return Err(Error::invalid("the file has no front matter"));
    };
    let version = match (open..close).find(|&at| starts_key(&lines[at], "version")) {
        Some(at) => raise(&mut lines[at])?,
        None => {
            lines.insert(close, format!("version: 2{end}"));
            "2".to_owned()
        }
    };
    let mut text = lines.concat();
    text.extend((!text.ends_with('\n')).then_some(end));
    if text
        .lines()
        .rfind(|line| line.starts_with('#'))
        .map(str::trim_end)
        != Some(HEADING)
    {
        text += &format!("{end}{HEADING}{end}{end}");
    }
    Ok((
        format!(
            "{text}- {}{end}",
            lesson
                .trim()
                .lines()
                .collect::<Vec<_>>()
                .join(&format!("{end}  "))
        ),
        version,
    ))
}

/// Adds one to the last number in a `version:` line.
fn raise(line: &mut String) -> Result<String> {
    let value = |line: &str| line.split(" #").next().unwrap_or_default().to_owned();
    let before = value(line);
    let cannot = || {
        Error::invalid("its `version` has no number to raise")
            .with_hint("write it like `version: 1`")
    };
    let last = before
        .rfind(|c: char| c.is_ascii_digit())
        .ok_or_else(cannot)?
        + 1;
    let first = before[..last]
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .len();
    let raised = before[first..last]
        .parse::<u64>()
        .ok()
        .and_then(|number| number.checked_add(1))
        .ok_or_else(cannot)?;
    line.replace_range(first..last, &raised.to_string());
    // Unquoted, YAML would read 1.10 as the number 1.1.
    let version = value(line)
        .split_once(':')
        .unwrap_or_default()
        .1
        .trim()
        .to_owned();
    if version.contains('.') && version.ends_with('0') && version.parse::<f64>().is_ok() {
        *line = line.replacen(&version, &format!("\"{version}\""), 1);
    }
    Ok(version.trim_matches(['"', '\'']).to_owned())
}

#[cfg(test)]
mod tests {
    use super::add_lesson;

    #[test]
    fn only_the_version_and_the_end_change() {
        let (once, version) =
            add_lesson("\u{feff}---\r\nversion:  1.9 # mine\r\n---\r\nBody  ", "a").unwrap();
        assert_eq!(
            (once.as_str(), version.as_str()),
            (
                "\u{feff}---\r\nversion:  \"1.10\" # mine\r\n---\r\nBody  \r\n\r\n## Lessons\r\n\r\n- a\r\n",
                "1.10"
            )
        );
        assert_eq!(
            add_lesson(&once, "b").unwrap().0,
            once.replace("1.10", "1.11") + "- b\r\n"
        );
    }
}
