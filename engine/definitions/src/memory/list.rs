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
    /// The lines under it that are not items with marks of their own.
    pub details: String,
    pub mark: Option<Mark>,
    /// What stands between its brackets; with no mark, where one would go.
    place: Range<usize>,
    indent: usize,
}

impl Item {
    pub fn is_open_task(&self) -> bool {
        matches!(self.mark, Some(Mark::Todo | Mark::Wip))
    }

    pub fn is_open_question(&self) -> bool {
        self.mark != Some(Mark::Done) && !self.text.starts_with("~~")
    }

    pub fn in_full(&self) -> String {
        format!("{}\n{}", self.text, self.details).trim_end().to_owned()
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

/// The text with its HTML comments turned into spaces, so that every offset stays.
pub fn without_comments(text: &str) -> String {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((start, length)) = rest.find("<!--").and_then(|start| Some((start, rest[start..].find("-->")? + 3)))
    {
        out += &rest[..start];
        out.extend(rest[start..start + length].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        rest = &rest[start + length..];
    }
    out + rest
}

/// Front matter, comments and fenced code hold none.
pub fn items(list: &str) -> Vec<Item> {
    let text = without_comments(list);
    let (mut items, mut offset, mut fence, mut inside) = (Vec::<Item>::new(), 0, None, false);
    for line in text.split_inclusive(['\n', '\r']) {
        let (start, trimmed) = (offset, line.trim());
        offset += line.len();
        let indent = line.len() - line.trim_start().len();
        let item = fence.is_none().then(|| parse_item(line, start, indent)).flatten();
        fence = match fence {
            Some(mark) => Some(mark).filter(|mark| !trimmed.starts_with(mark)),
            None => {
                ["```", "~~~"].into_iter().chain((start == 0).then_some("---")).find(|mark| trimmed.starts_with(mark))
            }
        };
        let above = items.last_mut().filter(|above| inside && indent > above.indent);
        match (item, above) {
            _ if trimmed.is_empty() => {}
            (Some(item), above) if item.mark.is_some() || above.is_none() => {
                items.push(item);
                inside = true;
            }
            (_, Some(above)) => above.details += &format!("{trimmed}\n"),
            _ => inside = false,
        }
    }
    items
}

fn parse_item(line: &str, start: usize, indent: usize) -> Option<Item> {
    let (bullet, rest) = line.trim_start().split_once([' ', '\t'])?;
    let is_number = bullet.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
    let rest = Some(rest.trim_start()).filter(|_| is_number || ["-", "*", "+"].contains(&bullet))?;
    let at = |tail: &str| start + line.len() - tail.len();
    let marked = rest.trim_start_matches(['*', '`']).strip_prefix('[').and_then(|open| {
        let (word, text) = open.split_once(']').filter(|(_, text)| !text.starts_with('('))?;
        let mark = match word.to_lowercase().as_str() {
            " " | "todo" => Mark::Todo,
            "/" | "wip" => Mark::Wip,
            "x" | "-" | "done" => Mark::Done,
            _ => return None,
        };
        Some((Some(mark), at(open)..at(open) + word.len(), text.trim_start_matches(['*', '`'])))
    });
    let (mark, place, text) = marked.unwrap_or((None, at(rest)..at(rest), rest));
    let says_something = text.contains(char::is_alphanumeric);
    says_something.then(|| Item { text: text.trim().to_owned(), details: String::new(), mark, place, indent })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marking_an_item_changes_nothing_else() {
        let list = "<!-- - [todo] no ñ -->\r\n1. **[TODO]** a  \r\n   - how\r\n\t* [ ] b\r\n```\r\n- [ ] code\r\n```\r\n- [x](link)\r\n- [ ]\r\n";
        let found = items(list);
        assert_eq!(found.iter().map(Item::in_full).collect::<Vec<_>>(), ["a\n- how", "b", "[x](link)"]);
        assert_eq!(found[0].marked(list, Mark::Wip), list.replace("TODO", "wip"));
        assert_eq!(found[1].marked(list, Mark::Done), list.replace("[ ] b", "[x] b"));
        assert_eq!(found[2].marked(list, Mark::Done), list.replace("[x](", "[x] [x]("));
    }
}
