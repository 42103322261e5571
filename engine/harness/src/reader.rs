//! Reading a client's output, line by line.
//!
//! The reader parses each line and hands it to the harness, which notes in a transcript what the
//! line means. A keeper reads in this way as the client runs, and `relevo logs` does so afterwards.

use serde_json::Value;

use crate::harness::{ProcessEnd, Style};
use crate::kind::HarnessKind;
use crate::transcript::{Said, Summary, Transcript};

/// Follows the output of one run of a client.
pub struct OutputReader {
    kind: HarnessKind,
    transcript: Transcript,
}

impl OutputReader {
    /// A reader that has read nothing yet.
    pub fn new(kind: HarnessKind) -> Self {
        Self {
            kind,
            transcript: Transcript::default(),
        }
    }

    /// Takes a line of stdout, and returns what there is to show of it.
    pub fn read(&mut self, line: &str) -> Vec<Said> {
        if !line.trim().is_empty() {
            self.interpret(line);
        }
        self.transcript.take_said()
    }

    fn interpret(&mut self, line: &str) {
        if self.kind.style() == Style::Script {
            self.transcript.more_words(line);
            return;
        }
        match serde_json::from_str::<Value>(line) {
            Ok(event) if event.is_object() => self.kind.read_event(&mut self.transcript, &event),
            // Clients print plain warnings among their events.
            _ => self.transcript.remark(line.trim_end()),
        }
    }

    /// Takes a line of stderr.
    pub fn read_stderr(&mut self, line: &str) {
        self.transcript.more_stderr(line);
        self.kind.read_stderr(&mut self.transcript, line);
    }

    /// Whether the client is waiting for a tool, and so has a reason to be silent.
    pub fn has_open_tool(&self) -> bool {
        !self.transcript.open_tools.is_empty()
    }

    /// Whether the client has given its result, or is retrying something that will not work.
    pub fn is_over(&self) -> bool {
        self.transcript.is_over()
    }

    /// Whether the client has said what it used.
    pub fn knows_usage(&self) -> bool {
        self.transcript.report.usage.input_tokens.is_some()
    }

    /// Takes a line of the files in which the client keeps its session.
    pub fn read_session_line(&mut self, line: &str) {
        // Such files hold much else, and the last line may have been cut off.
        if let Ok(entry) = serde_json::from_str(line) {
            self.kind.read_session_entry(&mut self.transcript, &entry);
        }
    }

    /// What the whole output adds up to, once the process has ended.
    pub fn finish(mut self, end: ProcessEnd) -> Summary {
        // A client that the engine stopped might still have got through.
        if end != ProcessEnd::Stopped {
            self.transcript.give_up_retrying();
        }
        self.kind.read_end(&mut self.transcript, end);
        self.transcript.into_summary()
    }
}
