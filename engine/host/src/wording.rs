//! Small helpers for messages, and for showing users' text on a terminal or in a log.

use relevo_core::CardId;
use relevo_core::internal::Attempt;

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

/// Like `card 3`, `cards 3 and 4`, or the first few with a count of the rest.
pub fn cards_in_words(cards: &[CardId]) -> String {
    const MOST_NAMED: usize = 8;
    let mut names: Vec<_> = cards
        .iter()
        .take(MOST_NAMED)
        .map(CardId::to_string)
        .collect();
    if cards.len() > MOST_NAMED {
        names.push(format!("{} more", cards.len() - MOST_NAMED));
    }
    match &names[..] {
        [] => "no card".to_owned(),
        [only] => format!("card {only}"),
        [first @ .., last] => format!("cards {} and {last}", first.join(", ")),
    }
}

/// The cards of these attempts, which are in order.
pub fn attempts_in_words(attempts: &[Attempt]) -> String {
    let mut cards: Vec<_> = attempts.iter().map(|attempt| attempt.card).collect();
    cards.dedup();
    cards_in_words(&cards)
}
