//! Following an agent's client as it runs.

use relevo_core::internal::{ClientEnding, Exit, StepEnd};
use relevo_harness::{HarnessKind, OutputReader, ProcessEnd, Said, Summary};

use super::Job;
use super::capture::{Capture, Stream};
use crate::folder::write_json;
use crate::{AttemptFolder, Redactor};

/// How long a client that has said its last may take to exit by itself.
const LINGER_MS: u64 = 3000;
const LONGEST_LINE: usize = 32 << 20;

pub struct Client {
    transcript: OutputReader,
    /// The unfinished line of each stream, so that the two never mix within a line of the log.
    lines: [Vec<u8>; 2],
    redactors: [Redactor; 2],
    /// Until the first tool call has been noted there.
    folder: Option<AttemptFolder>,
    lingered_ms: u64,
}

fn process_end(exit: &Exit) -> ProcessEnd {
    match exit {
        Exit::Status(status) => ProcessEnd::Status(*status),
        Exit::Stopped => ProcessEnd::Stopped,
        Exit::Signal(name) if !name.contains("KILL") && !name.contains("TERM") => {
            ProcessEnd::Faulted
        }
        _ => ProcessEnd::Prevented,
    }
}

impl Client {
    pub fn new(kind: HarnessKind, job: &Job) -> Self {
        let redactors = [(); 2].map(|()| Redactor::new(&job.redact));
        Self {
            transcript: OutputReader::new(kind),
            lines: Default::default(),
            redactors,
            folder: Some(job.folder.clone()),
            lingered_ms: 0,
        }
    }

    /// Replaces the values to mask. Call it before the first `push`.
    pub fn mask(&mut self, values: &[String]) {
        self.redactors = [(); 2].map(|()| Redactor::new(values));
    }

    pub fn push(&mut self, stream: Stream, chunk: &[u8], capture: &mut Capture) {
        for piece in self.redactors[stream as usize]
            .push(chunk)
            .split_inclusive(|&byte| byte == b'\n')
        {
            self.lines[stream as usize].extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.lines[stream as usize].len() > LONGEST_LINE {
                self.take_line(stream, capture);
            }
        }
    }

    fn take_line(&mut self, stream: Stream, capture: &mut Capture) {
        let line = std::mem::take(&mut self.lines[stream as usize]);
        capture.push(stream, &line);
        let line = String::from_utf8_lossy(&line);
        if stream != Stream::Stdout {
            return self.transcript.read_stderr(&line);
        }
        for said in self.transcript.read(&line) {
            if let Said::Tool { name, detail } = said
                && !capture.is_withheld()
                && let Some(folder) = self.folder.take()
            {
                let _ = write_json(&folder.first_tool_file(), &(name, detail));
            }
        }
    }

    pub fn has_open_tool(&self) -> bool {
        self.transcript.has_open_tool()
    }

    /// Whether to end it: it has given its result and stays, or is retrying something that will not work.
    pub fn has_overstayed(&mut self, tick_ms: u64) -> bool {
        self.lingered_ms = if self.transcript.is_over() {
            self.lingered_ms + tick_ms
        } else {
            0
        };
        self.lingered_ms >= LINGER_MS
    }

    pub fn finish(mut self, exit: Exit, mut capture: Capture) -> StepEnd {
        for stream in [Stream::Stdout, Stream::Stderr] {
            let rest = self.redactors[stream as usize].finish();
            self.lines[stream as usize].extend(rest);
            self.take_line(stream, &mut capture);
        }
        let is_withheld = capture.is_withheld();
        let logged = capture.finish(exit.clone());
        let Summary {
            mut report,
            mut tail,
        } = self.transcript.finish(process_end(&exit));
        if is_withheld {
            tail = logged.tail;
            report.last_words.clear();
            report.error.clear();
        }
        // The structured result is the truth; some clients stumble on their way out.
        let exit = if self.lingered_ms > 0
            && report.ending == Some(ClientEnding::Finished)
            && exit != Exit::Stopped
        {
            Exit::Status(0)
        } else {
            exit
        };
        StepEnd {
            exit,
            tail,
            stderr: String::new(),
            report: Some(Box::new(report)),
        }
    }
}
