//! The Markdown lists of tasks and questions, read and marked without touching anything else.
//!
//! pulldown-cmark says which lines are code, through [`Outline`]. Every other line that starts with
//! a bullet is an item, and belongs to the nearest item above that is indented less. Each item
//! knows where its mark stands, so marking it replaces only those bytes.
//!
//! The parser's own items and nesting are not used, because CommonMark loses what the manual
//! promises. It does not count a line as under `1. [ ] task` if it is indented by two spaces, and
//! it takes `4. [ ] task` right after a line of prose for more prose. It knows no `[wip]` either.

use std::ops::Range;

use crate::markdown::Outline;

/// How far a task has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    /// `[ ]` or `[todo]`.
    Todo,
    /// `[/]` or `[wip]`.
    Wip,
    /// `[x]`, `[-]` or `[done]`.
    Done,
}

impl Mark {
    fn parse(word: &str) -> Option<Self> {
        match word.to_lowercase().as_str() {
            " " | "\u{a0}" | "todo" => Some(Self::Todo),
            "/" | "wip" => Some(Self::Wip),
            "x" | "-" | "done" => Some(Self::Done),
            _ => None,
        }
    }
}

/// One task or question.
#[derive(Debug)]
pub struct Item {
    /// The rest of its first line, after the bullet and the mark.
    pub text: String,
    /// The lines under it, and the items right under it.
    pub details: String,
    /// An item with no mark can be a question, but is no task.
    pub mark: Option<Mark>,
    /// The index of the item that it is indented under.
    pub parent: Option<usize>,
    /// The bytes between its brackets. With no mark, the empty range where one would go.
    mark_range: Range<usize>,
    indent: usize,
}

impl Item {
    /// Whether it is a task that is neither done nor struck out.
    pub fn is_open_task(&self) -> bool {
        matches!(self.mark, Some(Mark::Todo | Mark::Wip)) && !self.is_struck_out()
    }

    /// Whether it stands under no other item, and is neither done nor struck out.
    pub fn is_open_question(&self) -> bool {
        self.parent.is_none() && self.mark != Some(Mark::Done) && !self.is_struck_out()
    }

    fn is_struck_out(&self) -> bool {
        self.text.starts_with("~~")
    }

    /// Its text, with its details below.
    pub fn in_full(&self) -> String {
        let whole = format!("{}\n{}", self.text, self.details);
        whole.trim_end().to_owned()
    }

    /// The list that this item was read from, with the item marked in the style that it has.
    pub fn marked(&self, list: &str, mark: Mark) -> String {
        let mut list = list.to_owned();
        if self.mark != Some(mark) {
            list.replace_range(self.mark_range.clone(), self.spelling_of(mark));
        }
        list
    }

    /// A checkbox has no way to say `wip`, so it stays empty.
    fn spelling_of(&self, mark: Mark) -> &'static str {
        const UNMARKED: usize = 0;
        const CHECKBOX: usize = 1;
        match (self.mark_range.len(), mark) {
            (UNMARKED, Mark::Done) => "[x] ",
            (UNMARKED, _) => "[ ] ",
            (CHECKBOX, Mark::Done) => "x",
            (CHECKBOX, _) => " ",
            (_, Mark::Todo) => "todo",
            (_, Mark::Wip) => "wip",
            (_, Mark::Done) => "done",
        }
    }
}

/// The items of a list, in order. Front matter, comments and code hold none.
pub fn items(list: &str) -> Vec<Item> {
    let outline = Outline::of_code(list);
    let text = outline.without_any_comments();
    let mut items: Vec<Item> = Vec::new();
    // The items that the next line could be under, outermost first.
    let mut ancestors: Vec<usize> = Vec::new();
    let mut end = 0;
    for source in text.split_inclusive(['\n', '\r']) {
        end += source.len();
        let line = Line::new(source, end);
        if line.content.is_empty() {
            continue;
        }
        ancestors.retain(|&ancestor| items[ancestor].indent < line.indent);
        let parent = ancestors.last().copied();
        let item = if outline.is_literal(line.offset_of(line.content)) {
            None
        } else {
            line.item(parent)
        };
        if let Some(parent) = parent {
            items[parent].details += &match &item {
                Some(item) => format!("- {}\n", item.text),
                None => format!("{}\n", source.trim()),
            };
        }
        // A plain item under another is only one of its details.
        if let Some(item) = item
            && (item.mark.is_some() || parent.is_none())
        {
            ancestors.push(items.len());
            items.push(item);
        }
    }
    items
}

/// The index of each open task that has no open one under it.
pub fn ready_tasks(items: &[Item]) -> impl Iterator<Item = usize> {
    let has_open_subtask = move |task| {
        let mut subtasks = items.iter().filter(|item| item.parent == Some(task));
        subtasks.any(Item::is_open_task)
    };
    (0..items.len()).filter(move |&task| items[task].is_open_task() && !has_open_subtask(task))
}

/// One line of a list.
struct Line<'a> {
    /// What follows the indentation and any `>`, up to and with the line end.
    content: &'a str,
    /// The offset in the list at which the line ends.
    end: usize,
    /// Without the `> ` of quotes, so that a callout's tasks nest as others do.
    indent: usize,
    is_quoted: bool,
}

/// What stands in brackets at the start of an item.
struct Marker<'a> {
    mark: Mark,
    range: Range<usize>,
    text_after: &'a str,
}

impl<'a> Line<'a> {
    fn new(source: &'a str, end: usize) -> Self {
        let content = source.trim_start_matches(|c: char| c.is_whitespace() || c == '>');
        let margin = &source[..source.len() - content.len()];
        let is_quoted = margin.contains('>');
        let mut indent = margin.len();
        if is_quoted {
            indent -= margin.matches('>').count() + margin.matches("> ").count();
        }
        Self {
            content,
            end,
            indent,
            is_quoted,
        }
    }

    /// Where `tail`, which runs to the end of this line, starts in the list.
    fn offset_of(&self, tail: &str) -> usize {
        self.end - tail.len()
    }

    fn item(&self, parent: Option<usize>) -> Option<Item> {
        let (bullet, rest) = self.content.split_once(char::is_whitespace)?;
        if !is_bullet(bullet) {
            return None;
        }
        let rest = rest.trim_start();
        let marker = self.marker(rest);
        // A plain list in a quote is somebody's words, and no question of ours.
        if self.is_quoted && marker.is_none() {
            return None;
        }
        let text = marker.as_ref().map_or(rest, |marker| marker.text_after);
        if !text.contains(char::is_alphanumeric) {
            return None;
        }
        let start = self.offset_of(rest);
        Some(Item {
            text: text.trim().to_owned(),
            details: String::new(),
            mark: marker.as_ref().map(|marker| marker.mark),
            parent,
            mark_range: marker.map_or(start..start, |marker| marker.range),
            indent: self.indent,
        })
    }

    /// The mark may be bold or in backticks, as in `**[todo]**`.
    fn marker(&self, after_bullet: &'a str) -> Option<Marker<'a>> {
        const EMPHASIS: [char; 2] = ['*', '`'];
        let inside = after_bullet
            .trim_start_matches(EMPHASIS)
            .strip_prefix('[')?;
        let (word, after) = inside.split_once(']')?;
        let is_link = after.starts_with('(');
        if is_link {
            return None;
        }
        let start = self.offset_of(inside);
        Some(Marker {
            mark: Mark::parse(word)?,
            range: start..start + word.len(),
            text_after: after.trim_start_matches(EMPHASIS),
        })
    }
}

fn is_bullet(word: &str) -> bool {
    match word.strip_suffix(['.', ')']) {
        Some(number) => number.parse::<u32>().is_ok(),
        None => ["-", "*", "+"].contains(&word),
    }
}

#[cfg(test)]
mod tests {
    use super::{Item, Mark, items, ready_tasks};

    fn in_full(list: &str) -> Vec<String> {
        items(list).iter().map(Item::in_full).collect()
    }

    #[test]
    fn no_stray_markup_hides_a_task_and_subtasks_come_first() {
        let list = "---\n- [ ] Strip `<!--`\n  - [ ] part\n\n  why\n```make``` first\n\
                    - [ ] ~~no~~\n```\n- [ ] and `-->`";
        let expected = ["Strip `<!--`\n- part\nwhy", "part", "~~no~~", "and `-->`"];
        assert_eq!(in_full(list), expected);
        assert_eq!(ready_tasks(&items(list)).next(), Some(1));
        assert!(!items(list)[2].is_open_task());
    }

    #[test]
    fn marking_an_item_changes_nothing_else() {
        let list = "<!-- - [todo] no ñ -->\r\n1. **[TODO]** a  \r\n   - how\r\n* [ ] b\r\n\
                    ```\r\n- [ ] code\r\n```\r\n- [x](link)\r\n- [ ]\r\n";
        assert_eq!(in_full(list), ["a\n- how", "b", "[x](link)"]);
        let marked = |index: usize, mark| items(list)[index].marked(list, mark);
        assert_eq!(marked(0, Mark::Wip), list.replace("TODO", "wip"));
        assert_eq!(marked(1, Mark::Done), list.replace("[ ] b", "[x] b"));
        assert_eq!(marked(2, Mark::Done), list.replace("[x](", "[x] [x]("));
    }

    #[test]
    fn a_checkbox_in_code_a_comment_or_front_matter_is_no_task() {
        for hidden in [
            "````markdown\n```\n- [ ] no\n```\n````\n",
            "~~~\n- [ ] no\n~~~\n",
            "Like this:\n\n    ```\n    - [ ] no\n    ```\n",
            "> ```\n> - [ ] no\n> ```\n",
            "<details>\n```\n- [ ] no\n```\n</details>\n",
            "~~~ stray\n```\n- [ ] no\n```\n",
            "<!-- stray\n```\n- [ ] no\n```\n",
            "<!--\n```\n- [ ] no\n-->\n",
            "Later: <!--\n- [ ] no\n\n- [ ] nor this\n-->\n",
            "%%\n- [ ] no\n%%\n",
            "---\ntags:\n- no\n---\n",
        ] {
            for line_end in ["\n", "\r\n", "\r"] {
                let list = format!("{hidden}- [ ] real\n").replace('\n', line_end);
                assert_eq!(in_full(&list), ["real"], "{list:?}");
                let marked = items(&list)[0].marked(&list, Mark::Done);
                assert_eq!(marked, list.replace("[ ] real", "[x] real"));
            }
        }
    }

    #[test]
    fn lists_that_commonmark_would_lose_are_read_by_their_indentation() {
        assert_eq!(in_full("1. [ ] a\n  - [ ] b\n"), ["a\n- b", "b"]);
        assert_eq!(in_full("# Plan\n\n\t- [ ] a\n"), ["a"]);
        assert_eq!(in_full("Phase two:\n4. [ ] a\n"), ["a"]);
        assert_eq!(in_full("<details>\n- [ ] a\n</details>\n"), ["a"]);
        assert_eq!(in_full("- [ ] 1%%\n- [ ] 2%%\n"), ["1%%", "2%%"]);
    }

    #[test]
    fn an_indented_example_beside_a_plain_list_is_code() {
        assert_eq!(in_full("Like so:\n\n    - [ ] example\n\n- [ ] a\n"), ["a"]);
    }

    #[test]
    fn code_under_a_task_is_one_of_its_details() {
        let list = "- [ ] a\n  ```\n  - [ ] b\n  ```\n";
        assert_eq!(in_full(list), ["a\n```\n- [ ] b\n```"]);
    }

    #[test]
    fn a_callout_holds_tasks_but_no_plain_items() {
        let list = "- [ ] a\n> [!todo] Soon\n> - [ ] b\n>   - [ ] c\n> - said\n";
        assert_eq!(in_full(list), ["a", "b\n- c", "c"]);
        let marked = items(list)[1].marked(list, Mark::Done);
        assert_eq!(marked, list.replace("[ ] b", "[x] b"));
    }
}
