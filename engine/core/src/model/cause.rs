//! When two cards are in the same trouble.
//!
//! Two cards have one cause if their titles and their reasons have the same gist. A thousand cards
//! that each fail on their own file are then one cause, and a failed backup among them is another.

use bincode::{Decode, Encode};

use super::card::CardId;
use super::reason::{Code, Reason};
use super::seq::Seq;

/// A hash of a text without the words that differ between like cases: numbers, ids, paths and file
/// names.
pub fn gist(text: &str) -> u32 {
    let mut hash = FNV_START;
    let mut previous = "";
    for word in text.split_ascii_whitespace() {
        // An exit status or an HTTP status says what went wrong, rather than where.
        if previous == "status" || !varies(word) {
            hash = fnv(hash, word);
        }
        previous = word;
    }
    hash
}

/// The name of the group of failures that this reason belongs to.
pub fn cause_group(reason: &Reason) -> String {
    format!(
        "{:08x}",
        fnv(gist(&reason.message), &reason.code.to_string())
    )
}

/// Whether the word holds a number, or looks like a path or a file's name.
fn varies(word: &str) -> bool {
    // A full stop at the end belongs to the sentence.
    let mut bytes = word.trim_end_matches('.').bytes();
    bytes.any(|byte| byte.is_ascii_digit() || matches!(byte, b'/' | b'.'))
}

// These hashes are kept in snapshots, so they must be the same in every build. FNV-1a is, and the
// standard library's hasher is not.
const FNV_START: u32 = 0x811c_9dc5;
const FNV_PRIME: u32 = 0x0100_0193;

fn fnv(mut hash: u32, text: &str) -> u32 {
    for byte in text.bytes() {
        hash = (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME);
    }
    hash
}

/// What the cards of one cause have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct Likeness {
    /// The gist of the title, without the name of a watched file.
    pub job: u32,
    /// The gist of the reason.
    pub trouble: u32,
}

impl Likeness {
    /// `job` is that of the card's record.
    pub(crate) fn of(job: u32, reason: &Reason) -> Self {
        match reason.code {
            // Each question needs its own answer, whoever asks it.
            Code::Question => Self {
                job: 0,
                trouble: fnv(FNV_START, &reason.message),
            },
            _ => Self {
                job,
                trouble: gist(&reason.message),
            },
        }
    }
}

/// Cards that are in the same trouble.
#[derive(Clone, Copy, Debug)]
pub struct Cause {
    /// What they share.
    pub likeness: Likeness,
    /// The oldest of them.
    pub card: CardId,
    /// How many they are.
    pub count: u64,
    /// The event with which the first of them got into it.
    pub first: Seq,
    /// The event with which the last of them did.
    pub latest: Seq,
}
