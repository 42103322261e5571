//! Small helpers for messages, and for showing users' text on a terminal or in a log.

use std::borrow::Cow;

/// A number with its noun, like "1 task" or "3 tasks".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// Makes control characters visible, so that no card can move the cursor, retitle a window or
/// reorder a line.
pub fn plain(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut visible = String::new();
    for c in text.chars() {
        if is_unsafe(c) {
            visible.extend(c.escape_default())
        } else {
            visible.push(c)
        }
    }
    visible.into()
}

/// The same, on one line.
pub fn one_line(text: &str) -> String {
    plain(text).replace('\n', " | ").replace('\t', " ")
}

/// Whether a terminal would act on this character rather than show it.
pub fn is_unsafe(c: char) -> bool {
    let changes_direction = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    changes_direction || (c.is_control() && c != '\n' && c != '\t')
}
