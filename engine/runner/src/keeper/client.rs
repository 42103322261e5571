//! Following an agent's client as it runs.
//!
//! Its output is masked first and then cut into lines. Each whole line goes both to the log and to
//! its harness's reader, so no secret reaches the report.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::mem;

use relevo_core::internal::{ClientEnding, Exit, StepEnd};
use relevo_harness::{HarnessKind, OutputReader, Said, Summary};

use walkdir::WalkDir;

use super::capture::Capture;
use super::ending::Ending;
use super::job::Job;
use super::stream::{PerStream, Stream};
use crate::folder::{AttemptFolder, write_json};
use crate::redact::Redactor;

/// How long a client that has given its result may take to exit by itself.
const LINGER_MS: u64 = 3000;
const LONGEST_LINE: usize = 32 << 20;

/// What a keeper knows of the client that it runs.
pub struct Client {
    reader: OutputReader,
    redactors: PerStream<Redactor>,
    /// The unfinished line of each stream, so that the two never mix within a line of the log.
    lines: PerStream<Vec<u8>>,
    folder: AttemptFolder,
    has_noted_a_tool: bool,
    /// How long it has stayed since its run was over.
    lingered_ms: u64,
}

impl Client {
    pub fn new(kind: HarnessKind, job: &Job) -> Self {
        Self {
            reader: OutputReader::new(kind),
            redactors: PerStream::masking(&job.redact),
            lines: PerStream::default(),
            folder: job.folder.clone(),
            has_noted_a_tool: false,
            lingered_ms: 0,
        }
    }

    /// Replaces the values to mask. Call it before the first `push`.
    pub fn mask(&mut self, values: &[String]) {
        self.redactors = PerStream::masking(values);
    }

    /// Takes the next bytes of a stream.
    pub fn push(&mut self, stream: Stream, chunk: &[u8], capture: &mut Capture) {
        let masked = self.redactors[stream].push(chunk);
        for piece in masked.split_inclusive(|&byte| byte == b'\n') {
            self.lines[stream].extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.lines[stream].len() > LONGEST_LINE {
                self.end_line(stream, capture);
            }
        }
    }

    /// Whether it waits for a tool.
    pub fn has_open_tool(&self) -> bool {
        self.reader.has_open_tool()
    }

    /// Whether to end it, now that `tick_ms` more have passed. That is so if it stays on after its
    /// result, or keeps retrying something that will not work.
    pub fn has_overstayed(&mut self, tick_ms: u64) -> bool {
        if self.reader.is_over() {
            self.lingered_ms += tick_ms;
        } else {
            self.lingered_ms = 0;
        }
        self.lingered_ms >= LINGER_MS
    }

    /// Writes the rest of the log, and adds the client's report to the end of the step.
    pub fn finish(mut self, ending: Ending, mut capture: Capture) -> StepEnd {
        for stream in Stream::BOTH {
            let rest = self.redactors[stream].finish();
            self.lines[stream].extend(rest);
            self.end_line(stream, &mut capture);
        }
        read_sessions(&mut self.reader, &self.folder);
        let is_withheld = capture.is_withheld();
        let logged = capture.finish(ending.exit);
        let Summary {
            mut report,
            mut tail,
        } = self.reader.finish(ending.process_end);
        if is_withheld {
            tail = logged.tail;
            report.last_words.clear();
            report.error.clear();
        }
        let mut exit = logged.exit;
        // Some clients fail on their way out, after a good result. The result is what counts.
        let had_finished = self.lingered_ms > 0 && report.ending == Some(ClientEnding::Finished);
        if had_finished && exit != Exit::Stopped {
            exit = Exit::Status(0);
        }
        StepEnd {
            exit,
            tail,
            stderr: String::new(),
            report: Some(Box::new(report)),
            discarded: Vec::new(),
        }
    }

    fn end_line(&mut self, stream: Stream, capture: &mut Capture) {
        let line = mem::take(&mut self.lines[stream]);
        capture.push(stream, &line);
        let line = String::from_utf8_lossy(&line);
        if stream == Stream::Stderr {
            self.reader.read_stderr(&line);
            return;
        }
        for said in self.reader.read(&line) {
            if let Said::Tool { name, detail } = said
                && !self.has_noted_a_tool
                && !capture.is_withheld()
            {
                self.has_noted_a_tool = true;
                // It only serves for a milestone, so a full disk must not fail the work.
                let _ = write_json(&self.folder.first_tool_file(), &(name, detail));
            }
        }
    }
}

/// If the client has not printed what it used, has `reader` look for that in the client's sessions.
pub fn read_sessions(reader: &mut OutputReader, folder: &AttemptFolder) {
    if reader.knows_usage() {
        return;
    }
    // What cannot be read leaves the cost unknown, as it was.
    let entries = WalkDir::new(folder.sessions()).into_iter().flatten();
    let sessions = entries.filter(|entry| {
        entry.file_type().is_file() && entry.path().extension() == Some("jsonl".as_ref())
    });
    for file in sessions.filter_map(|entry| File::open(entry.path()).ok()) {
        for line in BufReader::new(file).lines().map_while(Result::ok) {
            reader.read_session_line(&line);
        }
    }
}
