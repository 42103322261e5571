//! A step's output on its way to the attempt's log: redacted, and cut in the middle if it passes the limit.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};

use relevo_core::internal::{Exit, StepEnd};

use super::Job;
use crate::Redactor;

const REASON_BYTES: usize = 600;
const REASON_LINES: usize = 5;

const WITHHELD: &str = "[relevo: this output is left out, because the engine stopped before it had read the secrets to mask]";

/// Where a process wrote. If it has one pipe for both, all counts as stdout.
#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub struct Capture {
    log: File,
    /// One for each stream, so that a write to the other cannot split a secret.
    redactors: [Redactor; 2],
    is_withheld: bool,
    head_room: usize,
    /// What came after the head, up to `tail_room`; written when the step ends.
    tail: VecDeque<u8>,
    tail_room: usize,
    left_out: u64,
    latest: LastLines,
    latest_stderr: LastLines,
}

/// The end of a stream, for the reason of a failure.
#[derive(Default)]
struct LastLines(Vec<u8>);

impl LastLines {
    fn push(&mut self, bytes: &[u8]) {
        // Blank lines must not push out the last words.
        let is_blank = |bytes: &[u8]| bytes.trim_ascii().is_empty();
        let mut kept = bytes.trim_ascii_end().len();
        if !is_blank(bytes)
            || self
                .0
                .last()
                .is_some_and(|last| !last.is_ascii_whitespace())
        {
            kept = bytes.len().min(kept + 1);
        }
        self.0
            .extend_from_slice(&bytes[kept.saturating_sub(REASON_BYTES)..kept]);
        self.0.drain(..self.0.len().saturating_sub(REASON_BYTES));
    }

    fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.0);
        let lines: Vec<_> = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        lines[lines.len().saturating_sub(REASON_LINES)..].join("\n")
    }
}

impl Capture {
    pub fn open(job: &Job) -> io::Result<Self> {
        let log = File::options()
            .append(true)
            .create(true)
            .open(job.folder.log())?;
        let room =
            (job.log_limit.saturating_sub(log.metadata()?.len()) as usize).max(2 * REASON_BYTES);
        Ok(Self {
            log,
            redactors: [(); 2].map(|()| Redactor::new(&job.redact)),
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
        self.redactors = [(); 2].map(|()| Redactor::new(values));
    }

    /// Keeps none of the output, and says why in the log. Call it before the first `push`.
    pub fn withhold(&mut self) {
        self.write(format!("{WITHHELD}\n").as_bytes());
        self.is_withheld = true;
    }

    pub fn is_withheld(&self) -> bool {
        self.is_withheld
    }

    pub fn push(&mut self, stream: Stream, chunk: &[u8]) {
        let safe = self.redactors[stream as usize].push(chunk);
        self.take(stream, &safe);
    }

    /// Writes the rest of the log. The end that it returns has the last few lines.
    pub fn finish(mut self, exit: Exit) -> StepEnd {
        for stream in [Stream::Stdout, Stream::Stderr] {
            let rest = self.redactors[stream as usize].finish();
            self.take(stream, &rest);
        }
        // A full disk must not fail the work.
        if self.left_out > 0 {
            let _ = write!(
                self.log,
                "\n[relevo: {} bytes are left out here]\n",
                self.left_out
            );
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
        }
    }

    fn take(&mut self, stream: Stream, bytes: &[u8]) {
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
        // A full disk must not stop or fail the work.
        if self.log.write_all(head).is_err() {
            self.left_out += head.len() as u64;
        }
        self.tail.extend(rest);
        self.left_out += self
            .tail
            .drain(..self.tail.len().saturating_sub(self.tail_room))
            .len() as u64;
        self.latest.push(bytes);
    }
}
