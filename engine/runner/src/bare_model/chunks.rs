//! From the body of a response to the JSON values in it.
//!
//! A server answers with server-sent events, with one document, or with one document a line, and
//! its `Content-Type` is not to be trusted. All three are read line by line, and lines are gathered
//! until they make a value. What never makes one is an error, since it may be part of the reply.
//!
//! No library for server-sent events is used, because the standard that they follow loses data
//! without a word. It drops every line that it does not know, which includes llama.cpp's `error:`
//! and a plain document, and it turns each half of a split character into U+FFFD. A damaged reply
//! would then pass for a whole one. The tests in `reply.rs` have these cases.

use std::io::BufRead;

use serde_json::{Value, json};

use super::split_characters::Mender;

/// How many bytes of an unreadable part its error quotes.
const LONGEST_QUOTE: usize = 200;

/// What one line of the body is.
enum Line<'a> {
    /// The server has said that the reply is over.
    Done,
    /// The name of the event whose data follows.
    EventName(&'a [u8]),
    /// A failure, outside any event.
    Error(&'a [u8]),
    /// A comment, or a field that only matters for reconnecting.
    Ignored,
    /// An event's data, or a line of a plain document. It may be empty.
    Data(&'a [u8]),
}

impl<'a> Line<'a> {
    fn parse(line: &'a [u8]) -> Self {
        // The grammar of an event stream allows a byte order mark before the first field.
        let line = line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(line)
            .trim_ascii();
        if let Some(name) = line.strip_prefix(b"event:") {
            return Self::EventName(name.trim_ascii());
        }
        if let Some(error) = line.strip_prefix(b"error:") {
            return Self::Error(error.trim_ascii());
        }
        if line.starts_with(b":") || line.starts_with(b"id:") || line.starts_with(b"retry:") {
            return Self::Ignored;
        }
        match line.strip_prefix(b"data:").unwrap_or(line).trim_ascii() {
            b"[DONE]" => Self::Done,
            data => Self::Data(data),
        }
    }
}

/// The values of one response. An error says what went wrong, and is the last item.
pub struct Chunks<R> {
    body: R,
    /// The lines of a value that is not complete yet.
    gathered: Vec<u8>,
    mender: Mender,
    /// Whether the current event is called `error`.
    is_in_error_event: bool,
    is_over: bool,
}

impl<R: BufRead> Chunks<R> {
    pub fn new(body: R) -> Self {
        Self {
            body,
            gathered: Vec::new(),
            mender: Mender::default(),
            is_in_error_event: false,
            is_over: false,
        }
    }

    fn next_value(&mut self) -> Result<Option<Value>, String> {
        loop {
            let mut line = Vec::new();
            let read = self.body.read_until(b'\n', &mut line);
            if read.map_err(|error| format!("the reply broke off: {error}"))? == 0 {
                break;
            }
            match Line::parse(&line) {
                Line::Done => break,
                Line::EventName(name) => self.is_in_error_event = name == b"error",
                Line::Error(error) => return Ok(Some(error_value(error))),
                Line::Ignored | Line::Data([]) => {}
                Line::Data(data) if self.is_in_error_event => return Ok(Some(error_value(data))),
                Line::Data(data) => {
                    if let Some(value) = self.gather(data) {
                        return Ok(Some(value));
                    }
                }
            }
        }
        self.require_nothing_left()?;
        Ok(None)
    }

    /// Returns the value that this data completes, if it does.
    fn gather(&mut self, data: &[u8]) -> Option<Value> {
        self.gathered.extend_from_slice(data);
        if !data.ends_with(b"}") {
            return None;
        }
        let value = match serde_json::from_slice(&self.gathered) {
            Ok(value) => value,
            Err(error) if error.is_eof() => return None,
            // If that does not help, the bytes stay gathered and are reported at the end.
            Err(_) => self.mender.parse(&self.gathered)?,
        };
        self.gathered.clear();
        Some(value)
    }

    fn require_nothing_left(&self) -> Result<(), String> {
        if !self.gathered.is_empty() {
            let length = self.gathered.len().min(LONGEST_QUOTE);
            let quote = String::from_utf8_lossy(&self.gathered[..length]);
            return Err(format!("part of the reply cannot be read: {quote}"));
        }
        if self.mender.is_waiting() {
            return Err("the reply broke off in the middle of a character".to_owned());
        }
        Ok(())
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

/// An error in the form that most servers give it.
fn error_value(message: &[u8]) -> Value {
    json!({ "error": String::from_utf8_lossy(message) })
}
