//! Mending characters that a server has split between two JSON values.
//!
//! Some servers cut their text by bytes or by UTF-16 units. One value then has a string that ends
//! with the first half of a character, and a later one has a string that begins with the second.
//! Neither is valid JSON until the first half is moved to where the second is.

use std::ops::Range;

use serde_json::Value;

/// The length of an escape such as `\ud83d`.
const ESCAPE_LENGTH: usize = 6;

/// Carries half a character from one value to a later one.
#[derive(Default)]
pub struct Mender {
    first_half: Vec<u8>,
}

impl Mender {
    /// Whether a character still lacks its second half.
    pub fn is_waiting(&self) -> bool {
        !self.first_half.is_empty()
    }

    /// Parses JSON that is not valid as it stands. `None` if it has some other fault.
    pub fn parse(&mut self, json: &[u8]) -> Option<Value> {
        let mut mended = json.to_vec();
        if self.is_waiting() {
            let at = find_second_half(json)?;
            mended.splice(at..at, self.first_half.iter().copied());
        }
        let mut next_half = Vec::new();
        if let Some(range) = find_first_half(&mended) {
            next_half = mended.drain(range).collect();
        }
        let value = serde_json::from_slice(&mended).ok()?;
        self.first_half = next_half;
        Some(value)
    }
}

/// Where a string of this JSON ends in the middle of a character.
fn find_first_half(json: &[u8]) -> Option<Range<usize>> {
    let ends_a_string = |half: &Range<usize>| json.get(half.end) == Some(&b'"');
    if let Err(error) = str::from_utf8(json) {
        let start = error.valid_up_to();
        let half = start..start + error.error_len()?;
        return ends_a_string(&half).then_some(half);
    }
    for start in 0..json.len() {
        let half = start..start + ESCAPE_LENGTH;
        let is_high_surrogate = matches!(escaped_unit(&json[start..]), Some(0xD800..=0xDBFF));
        if is_high_surrogate && ends_a_string(&half) {
            return Some(half);
        }
    }
    None
}

/// Where a string of this JSON begins in the middle of a character.
fn find_second_half(json: &[u8]) -> Option<usize> {
    (1..json.len()).find(|&at| {
        let is_continuation_byte = matches!(json[at], 0x80..=0xBF);
        let is_low_surrogate = matches!(escaped_unit(&json[at..]), Some(0xDC00..=0xDFFF));
        json[at - 1] == b'"' && (is_continuation_byte || is_low_surrogate)
    })
}

/// The UTF-16 unit of the escape with which these bytes start, if they start with one.
fn escaped_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
