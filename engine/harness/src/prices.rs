//! Rough list prices, so that an attempt whose client names no cost still counts against a budget.
//!
//! Each is that of the dearer models of its family. `[prices]` in the settings overrides them.

use relevo_core::internal::Price;

/// A part of a model's name, with the dollars for a million tokens read and written. The first that
/// matches decides.
const FAMILIES: [(&str, f64, f64); 9] = [
    ("haiku", 1.0, 5.0),
    ("sonnet", 3.0, 15.0),
    ("opus", 5.0, 25.0),
    ("claude", 5.0, 25.0),
    ("gpt-5-mini", 0.75, 4.5),
    ("gpt-5", 2.5, 15.0),
    ("codex", 2.5, 15.0),
    ("-flash", 0.5, 3.0),
    ("gemini", 2.0, 12.0),
];

/// The three vendors charge this share of the input's price for a token from a cache.
const CACHED: f64 = 0.1;

/// Only Anthropic charges for writing a cache, and only its clients count such tokens.
const CACHE_WRITE: f64 = 1.25;

/// `None` for a model of no known family, which may well be a local one.
pub fn list_price(model: &str) -> Option<Price> {
    let (_, input, output) = FAMILIES
        .into_iter()
        .find(|(family, ..)| model.contains(family))?;
    Some(Price {
        input,
        output,
        cached: Some(input * CACHED),
        cache_write: Some(input * CACHE_WRITE),
    })
}
