//! Matches names that are almost right, and suggests the right ones.

use relevo_core::Error;
use relevo_core::internal::composed;

/// From 0 to 1. A name that is less alike than this is not suggested.
const LEAST_LIKENESS: f64 = 0.5;
const MOST_CHARACTERS_SHOWN: usize = 100;

/// The known name that is most like this one, if any is near.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| composed(text).to_lowercase().replace(['-', ' '], "_");
    let name = plain(name);
    let mut nearest = None;
    let mut best_likeness = LEAST_LIKENESS;
    for candidate in known {
        let likeness = strsim::normalized_damerau_levenshtein(&name, &plain(candidate));
        if likeness >= best_likeness {
            best_likeness = likeness;
            nearest = Some(candidate);
        }
    }
    nearest
}

/// A hint that gives the nearest name, or else all of them.
pub fn suggestion(name: &str, known: &[&str]) -> Option<String> {
    if known.is_empty() {
        return None;
    }
    Some(match nearest(name, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("the choices are: {}", known.join(", ")),
    })
}

/// The error for a name that is not known. `what` is its kind, such as `agent`.
pub fn unknown(what: &str, name: &str, known: &[&str]) -> Error {
    let shown: String = name.chars().take(MOST_CHARACTERS_SHOWN).collect();
    let error = Error::invalid(format!("unknown {what} `{shown}`"));
    match suggestion(&shown, known) {
        Some(hint) => error.with_hint(hint),
        None => error,
    }
}

/// The known name that differs from this one only in letter case, `-`, `_` and spaces. If there is
/// none, the name itself.
pub fn as_known<'a, 'known: 'a>(
    name: &'a str,
    known: impl IntoIterator<Item = &'known str>,
) -> &'a str {
    known
        .into_iter()
        .find(|other| *other == name || letters(other).eq(letters(name)))
        .unwrap_or(name)
}

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.trim()
        .bytes()
        .filter(|byte| !b"-_ ".contains(byte))
        .map(|byte| byte.to_ascii_lowercase())
}
