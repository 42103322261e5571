//! Makes sense of the TOML parser's errors.
//!
//! Serde reports a mistake only as a sentence, such as ``unknown field `x`, expected `a` or `b` ``.
//! [`Mistake::of`] is the one place that reads those sentences.

use relevo_core::Error;

use crate::layout::SETTINGS_FILE;
use crate::names::unknown;
use crate::text::{hint_about_unseen_space, place};

enum Mistake<'a> {
    UnknownName {
        /// What our error calls it.
        what: &'static str,
        name: &'a str,
        known: Vec<&'a str>,
    },
    WrongValue {
        expected: &'a str,
    },
    NoDuration,
    Other,
}

impl<'a> Mistake<'a> {
    fn of(message: &'a str) -> Self {
        for (start, what) in [
            ("unknown field `", "setting"),
            ("unknown variant `", "kind"),
        ] {
            if let Some(rest) = message.strip_prefix(start) {
                let mut quoted = rest.split('`').step_by(2);
                let name = quoted.next().unwrap_or_default();
                let known = quoted.collect();
                return Self::UnknownName { what, name, known };
            }
        }
        if (message.starts_with("invalid type") || message.starts_with("invalid value"))
            && let Some((_, expected)) = message.rsplit_once(", expected ")
        {
            return Self::WrongValue { expected };
        }
        if message.ends_with("is not a duration") {
            return Self::NoDuration;
        }
        Self::Other
    }
}

/// The text with the word at fault corrected, if only its letter case is wrong. The length stays,
/// and so do the places of later errors.
pub fn with_case_corrected(text: &str, error: &toml::de::Error) -> Option<String> {
    let Mistake::UnknownName { name, known, .. } = Mistake::of(error.message()) else {
        return None;
    };
    let intended = known
        .into_iter()
        .find(|known| known.eq_ignore_ascii_case(name))?;
    let span = error.span()?;
    let start = span.start + text.get(span)?.find(name)?;
    Some([&text[..start], intended, &text[start + name.len()..]].concat())
}

/// The error in plain words, with its place. A value of the wrong type is not quoted, because it
/// may be a secret in the wrong place.
pub fn explain(text: &str, error: &toml::de::Error) -> Error {
    let message = error.message();
    let mut explained = match Mistake::of(message) {
        Mistake::UnknownName { what, name, known } => unknown(what, name, &known),
        Mistake::WrongValue { expected } => {
            Error::invalid(format!("this value should be {}", in_plain_words(expected)))
        }
        Mistake::NoDuration => {
            Error::invalid(message).with_hint("write it like \"90s\", \"15m\" or \"7d\"")
        }
        Mistake::Other => Error::invalid(message.trim()),
    };
    let offset = error.span().map_or(0, |span| span.start);
    let line_start = text[..text.floor_char_boundary(offset)]
        .rfind('\n')
        .map_or(0, |end| end + 1);
    if let Some(hint) = text[line_start..]
        .lines()
        .next()
        .and_then(hint_about_unseen_space)
    {
        explained = explained.with_hint(hint);
    }
    explained.at(place(SETTINGS_FILE, text, offset))
}

fn in_plain_words(expected: &str) -> &str {
    match expected.trim() {
        "a nonzero usize" => "a whole number above zero",
        "usize" | "u32" | "u64" => "a whole number",
        "a string" => "text in quotes",
        "a sequence" => "a list, like [\"a\", \"b\"]",
        other if other.starts_with("struct") || other == "a map" => "a table",
        other => other,
    }
}
