//! The files in a store's folder, and ways to fill one.

use std::ops::Range;
use std::path::Path;

use relevo_core::{Actor, CardSpec, Engine, Error};

pub const EVENTS: &str = "events.redb";
pub const CACHE: &str = "cache.redb";
pub const JOURNAL: &str = "journal";
/// The note of how far the log once reached.
pub const HEAD: &str = "head";

/// The size of a page of redb's, and of a block of the journal.
pub const BLOCK: usize = 4096;

/// The key of the card with this number. Numbers start at 0, so its id is one more.
pub fn key(number: u32) -> String {
    format!("k{number}")
}

pub fn numbered_cards(numbers: Range<u32>) -> Vec<CardSpec> {
    let card = |number| CardSpec {
        key: Some(key(number)),
        ..CardSpec::titled(format!("card number {number}"))
    };
    numbers.map(card).collect()
}

/// Adds these cards in one commit, and closes the store. It is created if the folder has none.
pub fn fill(folder: &Path, numbers: Range<u32>) {
    let engine = Engine::create(folder).unwrap();
    let cards = numbered_cards(numbers);
    engine.add_all(&Actor::user("test"), cards).unwrap();
}

/// Why the store cannot be opened or verified. It uses `create`, which must not take a damaged
/// store for an absent one and start afresh.
#[track_caller]
pub fn refusal(folder: &Path) -> Error {
    let verified = Engine::create(folder).and_then(|engine| engine.log().verify());
    verified.unwrap_err()
}

#[track_caller]
pub fn assert_refused_with(folder: &Path, words: &str) {
    let error = refusal(folder);
    assert!(error.message().contains(words), "no `{words}` in: {error}");
}
