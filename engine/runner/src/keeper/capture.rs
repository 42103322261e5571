//! A step's output on its way to the attempt's log.
//!
//! It is masked, and cut in the middle if it passes the limit. Half of the room goes to its head,
//! which is written as it comes. The other half goes to its tail, which waits in memory until the
//! step ends. A log that cannot be written, as on a full disk, never stops or fails the work.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};

use relevo_core::internal::{Exit, StepEnd};

use super::job::Job;
use super::stream::{PerStream, Stream};
use crate::redact::Redactor;

/// How much of the last output the reason of a failure quotes.
const REASON_BYTES: usize = 600;
const REASON_LINES: usize = 5;

const WITHHELD: &str = "[relevo: this output is left out, because the engine stopped before it had read the secrets to mask]";

/// One step's part of the log.
pub struct Capture {
    log: File,
    redactors: PerStream<Redactor>,
    is_withheld: bool,
    /// How many more bytes are written at once.
    head_room: usize,
    /// The last of what came after the head, up to `tail_room` bytes.
    tail: VecDeque<u8>,
    tail_room: usize,
    /// How many bytes are in neither.
    left_out: u64,
    latest: LastLines,
    latest_stderr: LastLines,
}

impl Capture {
    /// Opens the log. The step gets the room that earlier steps have left, and always a little.
    pub fn open(job: &Job) -> io::Result<Self> {
        let log = File::options()
            .append(true)
            .create(true)
            .open(job.folder.log())?;
        let unused = job.log_limit.saturating_sub(log.metadata()?.len());
        let room = (unused as usize).max(2 * REASON_BYTES);
        Ok(Self {
            log,
            redactors: PerStream::masking(&job.redact),
            is_withheld: false,
            head_room: room / 2,
            tail: VecDeque::new(),
            tail_room: room / 2,
            left_out: 0,
            latest: LastLines::default(),
            latest_stderr: LastLines::default(),
        })
    }

    /// Replaces the values to mask. Call it before the first `push`.
    pub fn mask(&mut self, values: &[String]) {
        self.redactors = PerStream::masking(values);
    }

    /// Keeps none of the output, and says why in the log. Call it before the first `push`.
    pub fn withhold(&mut self) {
        self.write(format!("{WITHHELD}\n").as_bytes());
        self.is_withheld = true;
    }

    /// Whether the output may hold secrets that were not masked, so that none of it may be kept.
    pub fn is_withheld(&self) -> bool {
        self.is_withheld
    }

    /// Takes the next bytes of a stream.
    pub fn push(&mut self, stream: Stream, chunk: &[u8]) {
        let masked = self.redactors[stream].push(chunk);
        self.take_masked(stream, &masked);
    }

    /// Writes the rest of the log. The end that it returns has the last few lines.
    pub fn finish(mut self, exit: Exit) -> StepEnd {
        for stream in Stream::BOTH {
            let rest = self.redactors[stream].finish();
            self.take_masked(stream, &rest);
        }
        // A full disk must not fail the work, so neither write is checked.
        if self.left_out > 0 {
            let bytes = self.left_out;
            let _ = write!(self.log, "\n[relevo: {bytes} bytes are left out here]\n");
        }
        let _ = self.log.write_all(self.tail.make_contiguous());

        let mut stderr = self.latest_stderr.text();
        if self.is_withheld && !stderr.is_empty() {
            stderr = WITHHELD.to_owned();
        }
        StepEnd {
            exit,
            tail: self.latest.text(),
            stderr,
            report: None,
            discarded: Vec::new(),
        }
    }

    fn take_masked(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stderr {
            self.latest_stderr.push(bytes);
        }
        if !self.is_withheld {
            self.write(bytes);
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_room));
        self.head_room -= head.len();
        if self.log.write_all(head).is_err() {
            self.left_out += head.len() as u64;
        }
        self.add_to_tail(rest);
        self.latest.push(bytes);
    }

    /// Drops the oldest bytes before it appends, so the tail never holds more than `tail_room`.
    fn add_to_tail(&mut self, bytes: &[u8]) {
        let excess = (self.tail.len() + bytes.len()).saturating_sub(self.tail_room);
        let excess_in_tail = excess.min(self.tail.len());
        let excess_in_bytes = excess - excess_in_tail;
        self.tail.drain(..excess_in_tail);
        self.tail.extend(&bytes[excess_in_bytes..]);
        self.left_out += excess as u64;
        // A `VecDeque` grows by doubling, and touches all of its capacity as it wraps around.
        // Without this, the tail could take twice `tail_room` of memory.
        self.tail.shrink_to(self.tail_room);
    }
}

/// The end of a stream, for the reason of a failure.
#[derive(Default)]
struct LastLines(Vec<u8>);

impl LastLines {
    fn push(&mut self, bytes: &[u8]) {
        // Blank lines must not push out the last words, so only one byte of space is kept after a
        // word. That word may have come with the push before.
        let mut end = bytes.trim_ascii_end().len();
        let follows_a_word = end > 0
            || self
                .0
                .last()
                .is_some_and(|last| !last.is_ascii_whitespace());
        if follows_a_word && end < bytes.len() {
            end += 1;
        }
        let start = end.saturating_sub(REASON_BYTES);
        self.0.extend_from_slice(&bytes[start..end]);
        let excess = self.0.len().saturating_sub(REASON_BYTES);
        self.0.drain(..excess);
    }

    fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.0);
        let mut lines: Vec<_> = text.lines().map(str::trim).collect();
        lines.retain(|line| !line.is_empty());
        let first = lines.len().saturating_sub(REASON_LINES);
        lines[first..].join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_takes_no_more_memory_than_its_room() {
        const ROOM: usize = 10_000;
        let mut capture = Capture {
            log: tempfile::tempfile().unwrap(),
            redactors: PerStream::masking(&[]),
            is_withheld: false,
            head_room: 0,
            tail: VecDeque::new(),
            tail_room: ROOM,
            left_out: 0,
            latest: LastLines::default(),
            latest_stderr: LastLines::default(),
        };
        for length in [3_000, 4_000, 2_500, 7_000, 25_000, 1] {
            capture.push(Stream::Stdout, &vec![b'x'; length]);
            assert!(capture.tail.capacity() <= ROOM, "after {length} bytes");
        }
        assert_eq!(capture.tail.len(), ROOM);
    }
}
