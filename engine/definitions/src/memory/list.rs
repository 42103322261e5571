//! The Markdown lists of tasks and questions, read and marked without touching anything else.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Todo,
    Wip,
    Done,
}

#[derive(Debug)]
pub struct Item {
    pub text: String,
    /// The lines under it, and the items right under it.
    pub details: String,
    pub mark: Option<Mark>,
    /// The item that it is indented under.
    pub parent: Option<usize>,
    /// What stands between its brackets; with no mark, where one would go.
    place: Range<usize>,
    indent: usize,
}

impl Item {
    pub fn is_open_task(&self) -> bool {
        matches!(self.mark, Some(Mark::Todo | Mark::Wip)) && !self.text.starts_with("~~")
    }

    pub fn is_open_question(&self) -> bool {
        self.parent.is_none() && self.mark != Some(Mark::Done) && !self.text.starts_with("~~")
    }

    pub fn in_full(&self) -> String {
        format!("{}\n{}", self.text, self.details)
            .trim_end()
            .to_owned()
    }

    /// The list with this item marked, in the style that it has. A checkbox has no way to say `wip`.
    pub fn marked(&self, list: &str, mark: Mark) -> String {
        let new = match (self.place.len(), mark) {
            _ if self.mark == Some(mark) => return list.to_owned(),
            (0, Mark::Done) => "[x] ",
            (0, _) => "[ ] ",
            (1, Mark::Done) => "x",
            (1, _) => " ",
            (_, Mark::Todo) => "todo",
            (_, Mark::Wip) => "wip",
            (_, Mark::Done) => "done",
        };
        [&list[..self.place.start], new, &list[self.place.end..]].concat()
    }
}

/// The text with its HTML comments turned into spaces, so that every offset stays. One in backticks is no comment.
pub fn without_comments(text: &str) -> String {
    let mut out = String::new();
    for (start, _) in text.match_indices("<!--") {
        let is_code = text[..start]
            .rsplit('\n')
            .next()
            .unwrap_or_default()
            .matches('`')
            .count()
            % 2
            == 1;
        if let Some(length) = text[start..]
            .find("-->")
            .filter(|_| start >= out.len() && !is_code)
        {
            out += &text[out.len()..start];
            out.extend(
                text[start..start + length + 3]
                    .bytes()
                    .map(|byte| if byte == b'\n' { '\n' } else { ' ' }),
            );
        }
    }
    let rest = &text[out.len()..];
    out + rest
}

/// Front matter, comments and fenced code hold none. A fence that is never closed hides nothing.
pub fn items(list: &str) -> Vec<Item> {
    let text = without_comments(list);
    let (mut items, mut open, mut offset, mut fence) =
        (Vec::<Item>::new(), Vec::<usize>::new(), 0, None);
    for line in text.split_inclusive(['\n', '\r']) {
        let (start, trimmed, indent) = (offset, line.trim(), line.len() - line.trim_start().len());
        offset += line.len();
        let item = fence
            .is_none()
            .then(|| parse_item(line, start, indent))
            .flatten();
        let opens = |mark: &&str| {
            trimmed
                .strip_prefix(mark)
                .is_some_and(|rest| !rest.trim_start_matches('`').contains('`'))
                && text[offset..]
                    .lines()
                    .any(|later| later.trim().starts_with(mark))
        };
        fence = match fence {
            Some(mark) => Some(mark).filter(|mark| !trimmed.starts_with(mark)),
            None => ["```", "~~~"]
                .into_iter()
                .chain((start == 0).then_some("---"))
                .find(opens),
        };
        if trimmed.is_empty() {
            continue;
        }
        open.retain(|&above| items[above].indent < indent);
        let parent = open.last().copied();
        parent.into_iter().for_each(|above| {
            items[above].details += &item.as_ref().map_or_else(
                || format!("{trimmed}\n"),
                |item| format!("- {}\n", item.text),
            )
        });
        if let Some(item) = item.filter(|item| item.mark.is_some() || parent.is_none()) {
            open.push(items.len());
            items.push(Item { parent, ..item });
        }
    }
    items
}

/// The first open task that has no open one under it.
pub fn next_task(items: &[Item]) -> Option<usize> {
    (0..items.len()).find(|&at| {
        items[at].is_open_task()
            && !items
                .iter()
                .any(|item| item.parent == Some(at) && item.is_open_task())
    })
}

fn parse_item(line: &str, start: usize, indent: usize) -> Option<Item> {
    let (bullet, rest) = line.trim_start().split_once(char::is_whitespace)?;
    let is_number = bullet
        .strip_suffix(['.', ')'])
        .is_some_and(|digits| digits.parse::<u32>().is_ok());
    let rest =
        Some(rest.trim_start()).filter(|_| is_number || ["-", "*", "+"].contains(&bullet))?;
    let at = |tail: &str| start + line.len() - tail.len();
    let marked = rest
        .trim_start_matches(['*', '`'])
        .strip_prefix('[')
        .and_then(|open| {
            let (word, text) = open
                .split_once(']')
                .filter(|(_, text)| !text.starts_with('('))?;
            let mark = match word.to_lowercase().as_str() {
                " " | "\u{a0}" | "todo" => Mark::Todo,
                "/" | "wip" => Mark::Wip,
                "x" | "-" | "done" => Mark::Done,
                _ => return None,
            };
            Some((
                Some(mark),
                at(open)..at(open) + word.len(),
                text.trim_start_matches(['*', '`']),
            ))
        });
    let (mark, place, text) = marked.unwrap_or((None, at(rest)..at(rest), rest));
    let says_something = text.contains(char::is_alphanumeric);
    says_something.then(|| Item {
        text: text.trim().to_owned(),
        details: String::new(),
        mark,
        parent: None,
        place,
        indent,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_stray_markup_hides_a_task_and_subtasks_come_first() {
        let found = items(
            "---\n- [ ] Strip `<!--`\n  - [ ] part\n\n  why\n```make``` first\n- [ ] ~~no~~\n```\n- [ ] and `-->`",
        );
        assert_eq!(
            found.iter().map(Item::in_full).collect::<Vec<_>>(),
            ["Strip `<!--`\n- part\nwhy", "part", "~~no~~", "and `-->`"]
        );
        assert_eq!(
            (next_task(&found), found[2].is_open_task()),
            (Some(1), false)
        );
    }

    #[test]
    fn marking_an_item_changes_nothing_else() {
        let list = "<!-- - [todo] no ñ -->\r\n1. **[TODO]** a  \r\n   - how\r\n* [ ] b\r\n```\r\n- [ ] code\r\n```\r\n- [x](link)\r\n- [ ]\r\n";
        let found = items(list);
        assert_eq!(
            found.iter().map(Item::in_full).collect::<Vec<_>>(),
            ["a\n- how", "b", "[x](link)"]
        );
        assert_eq!(
            found[0].marked(list, Mark::Wip),
            list.replace("TODO", "wip")
        );
        assert_eq!(
            found[1].marked(list, Mark::Done),
            list.replace("[ ] b", "[x] b")
        );
        assert_eq!(
            found[2].marked(list, Mark::Done),
            list.replace("[x](", "[x] [x](")
        );
    }
}
