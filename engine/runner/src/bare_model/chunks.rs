//! From the body of a response to the JSON values in it.
//!
//! A server answers with server-sent events, with one document, or with one document a line, and its `Content-Type`
//! is not to be trusted. All three are read line by line: lines are gathered until they make a value. Whatever never
//! makes one is an error, because it may have been part of the reply.

use std::io::BufRead;

use serde_json::{Value, json};

/// The values of one response. An error says what went wrong, and is the last item.
pub struct Chunks<R> {
    body: R,
    /// The lines of a value that is not complete yet.
    gathered: Vec<u8>,
    /// The first half of a character whose second half is in a later value.
    half: Vec<u8>,
    /// Whether the current event is called `error`.
    is_error: bool,
    is_over: bool,
}

impl<R: BufRead> Chunks<R> {
    pub fn new(body: R) -> Self {
        Self {
            body,
            gathered: Vec::new(),
            half: Vec::new(),
            is_error: false,
            is_over: false,
        }
    }

    fn next_value(&mut self) -> Result<Option<Value>, String> {
        loop {
            let mut line = Vec::new();
            let length = self
                .body
                .read_until(b'\n', &mut line)
                .map_err(|error| format!("the reply broke off: {error}"))?;
            let line = line
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(&line)
                .trim_ascii();
            let data = line.strip_prefix(b"data:").unwrap_or(line).trim_ascii();
            if length == 0 || data == b"[DONE]" {
                return self.end().map(|()| None);
            }
            if let Some(name) = line.strip_prefix(b"event:") {
                self.is_error = name.trim_ascii() == b"error";
            } else if let Some(error) = line.strip_prefix(b"error:") {
                return Ok(Some(
                    json!({ "error": String::from_utf8_lossy(error).trim() }),
                ));
            } else if self.is_error && !data.is_empty() {
                return Ok(Some(json!({ "error": String::from_utf8_lossy(data) })));
            } else if ![&b":"[..], b"id:", b"retry:"]
                .iter()
                .any(|field| line.starts_with(field))
            {
                self.gathered.extend_from_slice(data);
                if data.ends_with(b"}")
                    && let Some(value) = self.parse()
                {
                    self.gathered.clear();
                    return Ok(Some(value));
                }
            }
        }
    }

    fn end(&self) -> Result<(), String> {
        if !self.gathered.is_empty() {
            let start = &self.gathered[..self.gathered.len().min(200)];
            return Err(format!(
                "part of the reply cannot be read: {}",
                String::from_utf8_lossy(start)
            ));
        }
        if !self.half.is_empty() {
            return Err("the reply broke off in the middle of a character".to_owned());
        }
        Ok(())
    }

    /// Some servers cut the text by bytes or by UTF-16 units, which leaves two values that are not JSON. The first
    /// half of such a character is moved to where its second half is.
    fn parse(&mut self) -> Option<Value> {
        match serde_json::from_slice(&self.gathered) {
            Ok(value) => return Some(value),
            Err(error) if error.is_eof() => return None,
            Err(_) => {}
        }
        let mut mended = self.gathered.clone();
        if !self.half.is_empty() {
            let at = (1..mended.len())
                .find(|&at| mended[at - 1] == b'"' && is_second_half(&mended[at..]))?;
            mended.splice(at..at, self.half.iter().copied());
        }
        let mut half = Vec::new();
        if let Some(range) = first_half(&mended) {
            half = mended.drain(range).collect();
        }
        let value = serde_json::from_slice(&mended).ok()?;
        self.half = half;
        Some(value)
    }
}

impl<R: BufRead> Iterator for Chunks<R> {
    type Item = Result<Value, String>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_over {
            return None;
        }
        let next = self.next_value();
        self.is_over = !matches!(next, Ok(Some(_)));
        next.transpose()
    }
}

/// The UTF-16 unit that an escape like `\ud83d` at the start of these bytes stands for.
fn escaped_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
}

fn is_second_half(bytes: &[u8]) -> bool {
    matches!(bytes.first(), Some(0x80..=0xBF))
        || matches!(escaped_unit(bytes), Some(0xDC00..=0xDFFF))
}

/// Where a string of this JSON ends in the middle of a character.
fn first_half(json: &[u8]) -> Option<std::ops::Range<usize>> {
    let (start, length) = match std::str::from_utf8(json) {
        Err(error) => (error.valid_up_to(), error.error_len()?),
        Ok(_) => {
            let is_cut = |&at: &usize| {
                matches!(escaped_unit(&json[at..]), Some(0xD800..=0xDBFF))
                    && json.get(at + 6) == Some(&b'"')
            };
            ((0..json.len()).find(is_cut)?, 6)
        }
    };
    (json.get(start + length) == Some(&b'"')).then_some(start..start + length)
}
