//! Finds the code, the comments and the headings of a Markdown text, with pulldown-cmark.
//!
//! Everything is returned as ranges of bytes, so that a caller can change one spot of a person's
//! file and leave the rest as it was saved.
//!
//! In CommonMark, a fence or a comment that is never closed swallows the rest of the file, and an
//! HTML tag swallows the lines after it. Here that would silently hide tasks and questions. So the
//! parser is given a copy of the same length in which such stray markup is plain text.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::document::Document;

/// Each fence that is never closed costs one more parse of the text.
const MOST_STRAY_FENCES: usize = 16;
/// Takes the place of stray markup in the parser's copy.
const PLAIN: &str = "x";

/// A heading that is written with `#` at the start of a line.
pub struct Heading<'a> {
    /// The number of `#`.
    pub level: usize,
    /// As it is written, with any markup.
    pub title: &'a str,
    /// Its whole line.
    pub range: Range<usize>,
}

/// The structure of one text.
pub struct Outline<'a> {
    text: &'a str,
    /// Where the front matter ends, or 0.
    body_start: usize,
    /// Code blocks and code spans, in order.
    code: Vec<Range<usize>>,
    headings: Vec<Heading<'a>>,
}

impl<'a> Outline<'a> {
    /// Any kind of line end is understood.
    pub fn of(text: &'a str) -> Self {
        Self::up_to(text, text.len())
    }

    /// For a caller that needs no headings. It stops parsing after the last line that could be
    /// code, because a list is read again and again while a person's saves compete with ours.
    pub fn of_code(text: &'a str) -> Self {
        let begins_indented_code = |(before, line): (&str, &str)| {
            let ends_a_block = before.trim().is_empty() || before.starts_with('#');
            ends_a_block && (line.starts_with("    ") || line.starts_with('\t'))
        };
        if text
            .lines()
            .zip(text.lines().skip(1))
            .any(begins_indented_code)
        {
            return Self::of(text);
        }
        let last_mark = text.rfind('`').max(text.rfind('~'));
        let end = match last_mark {
            Some(mark) => text[mark..]
                .find(['\n', '\r'])
                .map_or(text.len(), |rest| mark + rest),
            None => 0,
        };
        Self::up_to(text, end)
    }

    fn up_to(text: &'a str, end: usize) -> Self {
        let mut copy = text.replace("\r\n", " \n").replace('\r', "\n");
        let mut outline = Self {
            text,
            body_start: front_matter_length(&copy),
            code: Vec::new(),
            headings: Vec::new(),
        };
        blank(&mut copy, 0..outline.body_start);
        disarm_html(&mut copy);
        for _ in 0..MOST_STRAY_FENCES {
            let Some(stray) = outline.parse(&copy[..end]) else {
                break;
            };
            copy.replace_range(stray.clone(), &PLAIN.repeat(stray.len()));
        }
        outline
    }

    /// The headings, in order. A `#` in code, in a comment or in front matter makes none.
    pub fn headings(&self) -> &[Heading<'a>] {
        &self.headings
    }

    /// The heading of the first level that the text begins with.
    pub fn title(&self) -> Option<&Heading<'a>> {
        let first = self.headings.first()?;
        let is_title = first.range.start == 0 && first.level == 1 && !first.title.is_empty();
        is_title.then_some(first)
    }

    /// Whether the byte at `offset` is in code or in the front matter.
    pub fn is_literal(&self, offset: usize) -> bool {
        let next = self.code.partition_point(|code| code.end <= offset);
        let is_code = self.code.get(next).is_some_and(|code| code.start <= offset);
        is_code || offset < self.body_start
    }

    /// The text with its HTML comments turned into spaces, so that every offset stays.
    pub fn without_html_comments(&self) -> String {
        let mut text = self.text.to_owned();
        self.blank_between(&mut text, "<!--", "-->", |_| true);
        text
    }

    /// The same, and also without Obsidian's comments, which stand between two `%%`. Only a `%%`
    /// that begins a line opens one, because it is common elsewhere, as in `printf 100%%`.
    pub fn without_any_comments(&self) -> String {
        let mut text = self.without_html_comments();
        self.blank_between(&mut text, "%%", "%%", is_at_line_start);
        text
    }

    /// Unlike in CommonMark, a comment that starts in one list item may end in a later one: whoever
    /// wrote that meant to hide what is in between.
    fn blank_between(&self, text: &mut String, open: &str, close: &str, opens: fn(&str) -> bool) {
        let mut searched = 0;
        while let Some(found) = text[searched..].find(open) {
            let start = searched + found;
            searched = start + open.len();
            if self.is_literal(start) || !opens(&text[..start]) {
                continue;
            }
            let Some(length) = text[searched..].find(close) else {
                return;
            };
            searched += length + close.len();
            blank(text, start..searched);
        }
    }

    /// Notes the code and the headings of `copy`. Returns the first fence that is never closed.
    fn parse(&mut self, copy: &str) -> Option<Range<usize>> {
        self.code.clear();
        self.headings.clear();
        let mut stray = None;
        let mut indented = Vec::new();
        let mut has_list = false;
        for (event, range) in Parser::new(copy).into_offset_iter() {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                    match unclosed_fence(copy, range.clone()) {
                        Some(fence) => stray = stray.or(Some(fence)),
                        None => self.code.push(range),
                    }
                }
                Event::Start(Tag::Item) => has_list = true,
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => {
                    let block = copy[range.clone()].trim_start();
                    if block.starts_with("```") || block.starts_with("~~~") {
                        self.code.push(range);
                    } else {
                        indented.push(range);
                    }
                }
                Event::Code(_) => self.code.push(range),
                Event::Start(Tag::Heading { level, .. }) => {
                    let is_one_line = !copy[range.clone()].trim_end().contains('\n');
                    if is_one_line && is_at_line_start(&copy[..range.start]) {
                        self.headings.push(Heading {
                            level: level as usize,
                            title: self.text[range.clone()].trim_start_matches('#').trim(),
                            range,
                        });
                    }
                }
                _ => {}
            }
        }
        // Some people indent their whole list, so indentation makes code only beside a plain one.
        if has_list {
            self.code.extend(indented);
            self.code.sort_unstable_by_key(|code| code.start);
        }
        stray
    }
}

/// Whether only indentation stands between the end of `before` and the start of its last line.
fn is_at_line_start(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t']);
    before.is_empty() || before.ends_with(['\n', '\r'])
}

fn front_matter_length(text: &str) -> usize {
    if !text.starts_with("---") {
        return 0;
    }
    match Document::split("", text) {
        Ok(Some(document)) => document.front_length(),
        // Dashes that are never closed are a rule, and hide nothing.
        Ok(None) | Err(_) => 0,
    }
}

/// Turns a range into spaces, but keeps its line ends.
fn blank(text: &mut String, range: Range<usize>) {
    let spaces: String = text[range.clone()]
        .bytes()
        .map(|byte| match byte {
            b'\n' | b'\r' => char::from(byte),
            _ => ' ',
        })
        .collect();
    text.replace_range(range, &spaces);
}

/// Makes plain text of each `<`, unless it opens a comment that is closed later.
fn disarm_html(copy: &mut String) {
    let last_close = copy.rfind("-->").unwrap_or(0);
    let brackets: Vec<_> = copy.match_indices('<').map(|(at, _)| at).collect();
    for at in brackets {
        let opens_comment = at < last_close && copy[at..].starts_with("<!--");
        if !opens_comment {
            copy.replace_range(at..=at, PLAIN);
        }
    }
}

/// The opening fence of this code block, if its last line does not close it.
fn unclosed_fence(copy: &str, block: Range<usize>) -> Option<Range<usize>> {
    let start = block.start + copy[block.clone()].find(['`', '~'])?;
    let source = &copy[start..block.end];
    let symbol = source.chars().next()?;
    let fence_length = source.len() - source.trim_start_matches(symbol).len();
    if let Some((_, last_line)) = source.trim_end().rsplit_once('\n') {
        let closing = last_line.trim_start_matches([' ', '\t', '>']);
        if closing.len() >= fence_length && closing.chars().all(|other| other == symbol) {
            return None;
        }
    }
    Some(start..start + fence_length)
}

#[cfg(test)]
mod tests {
    use super::Outline;

    #[test]
    fn a_hash_in_code_a_comment_or_front_matter_is_no_heading() {
        let text = "---\n# yaml\n---\n# One *a*\r\n```sh\n# shell\n```\n<!--\n# hidden\n-->\n\
                    #tag\n\n> # quoted\n\n## Learn C#\n";
        let outline = Outline::of(text);
        let headings = outline.headings().iter();
        let found: Vec<_> = headings.map(|found| (found.level, found.title)).collect();
        assert_eq!(found, [(1, "One *a*"), (2, "Learn C#")]);
    }

    #[test]
    fn a_comment_is_blanked_unless_it_is_shown_as_code() {
        let code = "`<!-- a -->`\n\n```html\n<!-- b -->\n```\n";
        let text = format!("{code}c<!-- ñ\n-->d <!-- open");
        let expected = format!("{code}c       \n   d <!-- open");
        assert_eq!(Outline::of(&text).without_html_comments(), expected);
    }
}
