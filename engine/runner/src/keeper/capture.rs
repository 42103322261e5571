//! A step's output on its way to the attempt's log: redacted, and cut in the middle if it passes the limit.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};

use super::Job;
use crate::Redactor;

const REASON_BYTES: usize = 600;
const REASON_LINES: usize = 5;

pub struct Capture {
    log: File,
    redactor: Redactor,
    head_room: usize,
    /// What came after the head, up to `tail_room`; written when the step ends.
    tail: VecDeque<u8>,
    tail_room: usize,
    left_out: u64,
    latest: Vec<u8>,
}

impl Capture {
    pub fn open(job: &Job) -> io::Result<Self> {
        let log = File::options()
            .append(true)
            .create(true)
            .open(job.folder.log())?;
        let room =
            (job.log_limit.saturating_sub(log.metadata()?.len()) as usize).max(2 * REASON_BYTES);
        let (redactor, tail, latest) = (Redactor::new(&job.redact), VecDeque::new(), Vec::new());
        Ok(Self {
            log,
            redactor,
            head_room: room / 2,
            tail,
            tail_room: room / 2,
            left_out: 0,
            latest,
        })
    }

    pub fn push(&mut self, chunk: &[u8]) {
        let safe = self.redactor.push(chunk);
        self.write(&safe);
    }

    /// Returns the last few lines, for the reason of a failure.
    pub fn finish(mut self) -> String {
        let rest = self.redactor.finish();
        self.write(&rest);
        if self.left_out > 0 {
            let _ = write!(
                self.log,
                "\n[relevo: {} bytes are left out here]\n",
                self.left_out
            );
        }
        let _ = self.log.write_all(self.tail.make_contiguous());
        let text = String::from_utf8_lossy(&self.latest);
        let lines: Vec<_> = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        lines[lines.len().saturating_sub(REASON_LINES)..].join("\n")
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
        self.latest
            .extend_from_slice(&bytes[bytes.len().saturating_sub(REASON_BYTES)..]);
        self.latest
            .drain(..self.latest.len().saturating_sub(REASON_BYTES));
    }
}
