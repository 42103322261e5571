//! Suggestions for names that are almost right.

use relevo_core::Error;
use relevo_core::internal::composed;

pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| composed(text).to_lowercase().replace(['-', ' '], "_");
    let scored = known.into_iter().map(|other| {
        (
            strsim::normalized_damerau_levenshtein(&plain(name), &plain(other)),
            other,
        )
    });
    scored
        .filter(|(score, _)| *score >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, other)| other)
}

/// The nearest name, or else all of them.
pub fn suggestion(name: &str, known: &[&str]) -> Option<String> {
    match nearest(name, known.iter().copied()) {
        Some(nearest) => Some(format!("did you mean `{nearest}`?")),
        None => (!known.is_empty()).then(|| format!("the choices are: {}", known.join(", "))),
    }
}

pub fn unknown(what: &str, name: &str, known: &[&str]) -> Error {
    let shown: String = name.chars().take(100).collect();
    let error = Error::invalid(format!("unknown {what} `{shown}`"));
    match suggestion(&shown, known) {
        Some(hint) => error.with_hint(hint),
        None => error,
    }
}

/// The known name that this is but for letter case, `-` and `_`; or else itself.
pub fn as_known<'a>(name: &'a str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    let letters = |text: &'a str| {
        text.trim()
            .bytes()
            .filter(|byte| !b"-_ ".contains(byte))
            .map(|byte| byte.to_ascii_lowercase())
    };
    known
        .into_iter()
        .find(|other| *other == name || letters(other).eq(letters(name)))
        .unwrap_or(name)
}
