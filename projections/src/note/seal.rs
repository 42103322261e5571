//! Tells what a person typed into a note from what the engine wrote.
//!
//! A note is read as plain lines on purpose, and not with a Markdown parser. Nothing here depends
//! on headings or fences, and a parser would lose the seal: after a fence that a person has left
//! open, pulldown-cmark gives the rest of the note, seal included, as the text of a code block.

use std::collections::HashSet;
use std::fmt;

pub const OPENING: &str = "<!-- relevo ";
const CLOSING: &str = "-->";
const FINGERPRINT_LENGTH: usize = 8;

/// The comment that ends the engine's text.
pub struct Seal<'a> {
    uuid: &'a str,
    /// One for each line that is not blank.
    fingerprints: Vec<String>,
}

/// What a person has typed into a note.
pub struct Typed {
    /// Each passage above the seal, or inside it, that the engine did not write.
    pub above: Vec<String>,
    /// Everything below the seal.
    pub below: String,
}

/// A note, cut at its seal.
struct Parts<'a> {
    above: &'a str,
    in_seal: &'a str,
    below: &'a str,
}

impl<'a> Seal<'a> {
    /// The seal for the engine's `text` about a card.
    pub fn of(uuid: &'a str, text: &str) -> Self {
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        Self {
            uuid,
            fingerprints: lines.map(fingerprint).collect(),
        }
    }

    /// Reads an earlier version of the note. A line is the engine's if that version's seal lists
    /// it, or if this one does.
    pub fn typed_in(&self, note: &str) -> Typed {
        let parts = Parts::of(note);
        let mut engine_lines: HashSet<_> = self.fingerprints.iter().map(String::as_str).collect();
        let mut stray_words = Vec::new();
        for word in parts.in_seal.split_whitespace() {
            if is_fingerprint(word) {
                engine_lines.insert(word);
            } else if word != self.uuid {
                stray_words.push(word);
            }
        }
        let lines: Vec<_> = parts.above.lines().collect();
        let above = lines
            .split(|line| engine_lines.contains(fingerprint(line).as_str()))
            .map(|passage| passage.join("\n"))
            .chain([stray_words.join(" ")])
            .filter(|passage| !passage.trim().is_empty())
            .map(|passage| passage.trim_matches('\n').to_owned())
            .collect();
        let below = parts.below.strip_prefix('\n').unwrap_or(parts.below);
        Typed {
            above,
            below: below.to_owned(),
        }
    }
}

impl fmt::Display for Seal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fingerprints = self.fingerprints.join(" ");
        write!(f, "{OPENING}{} {fingerprints} {CLOSING}", self.uuid)
    }
}

impl<'a> Parts<'a> {
    fn of(note: &'a str) -> Self {
        let starts_a_line = |&at: &usize| at == 0 || note[..at].ends_with('\n');
        let start = note
            .match_indices(OPENING)
            .map(|(at, _)| at)
            .find(starts_a_line);
        let (above, rest) = note.split_at(start.unwrap_or(note.len()));
        let opened = rest.strip_prefix(OPENING);
        match opened.and_then(|opened| opened.split_once(CLOSING)) {
            Some((in_seal, below)) => Self {
                above,
                in_seal,
                below,
            },
            // A seal that has lost its end cannot be told from what follows, so all of it is kept.
            None => Self {
                above,
                in_seal: "",
                below: rest,
            },
        }
    }
}

/// Leaves out what an editor may change by itself: a byte order mark, and space at either end.
fn fingerprint(line: &str) -> String {
    let line = line.trim_start_matches('\u{feff}').trim();
    blake3::hash(line.as_bytes()).to_hex()[..FINGERPRINT_LENGTH].to_owned()
}

fn is_fingerprint(word: &str) -> bool {
    word.len() == FINGERPRINT_LENGTH && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::Seal;

    #[test]
    fn a_fence_left_open_above_the_seal_does_not_hide_it() {
        let old = Seal::of("uuid", "# Old title");
        let note = format!("# Old title\n\n```\nmine\n\n{old}\nbelow\n");
        let typed = Seal::of("uuid", "# New title").typed_in(&note);
        assert_eq!(typed.above, ["```\nmine"]);
        assert_eq!(typed.below, "below\n");
    }
}
