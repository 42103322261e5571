//! Telling the owner what a listing had to leave out.

use relevo_files::Listing;
use relevo_runner::Place;

const MOST_NAMED: usize = 10;

/// The gaps and the conflict copies in one sentence, if there are any.
pub fn passed_over(place: &Place, listing: &Listing) -> Option<String> {
    let gaps = listing
        .gaps
        .iter()
        .map(|gap| format!("{} {}", place.recorded_path(&gap.path), gap.cause));
    let copies = listing
        .conflicts
        .iter()
        .map(|copy| format!("{} is a sync conflict's copy", place.recorded_path(copy)));
    let all: Vec<_> = gaps.chain(copies).collect();
    (!all.is_empty()).then(|| first_few(all).join("; "))
}

/// The first of these phrases, with a count of the rest.
pub fn first_few(mut phrases: Vec<String>) -> Vec<String> {
    if phrases.len() > MOST_NAMED {
        let more = format!("and {} more", phrases.len() - MOST_NAMED);
        phrases.truncate(MOST_NAMED);
        phrases.push(more);
    }
    phrases
}
