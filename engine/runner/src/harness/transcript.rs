//! What a client's output adds up to.

use std::collections::{BTreeMap, BTreeSet};

use relevo_core::internal::{ClientEnding, ClientReport, Exit, HarnessKind};
use serde_json::Value;

use super::{claude, codex, gemini, openai, opencode};

const LONGEST_QUOTE: usize = 600;
const MOST_TOUCHED: usize = 1000;
/// A client's retries of a failing request, after which the next harness is the better bet.
const RETRIES_TO_SIT_THROUGH: u64 = 2;

/// One thing in a transcript, for people.
#[derive(Debug, PartialEq)]
pub enum Said {
    Words(String),
    Tool {
        name: String,
        detail: String,
    },
    Result {
        text: String,
        failed: bool,
    },
    /// From the client rather than the agent.
    Remark(String),
}

impl std::fmt::Display for Said {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Words(words) => f.write_str(words),
            Self::Tool { name, detail } => writeln!(f, "> {name} {}", detail.replace('\n', "\n  ")),
            Self::Result { text, failed } => text
                .lines()
                .try_for_each(|line| writeln!(f, "  {} {line}", if *failed { '!' } else { '|' })),
            Self::Remark(text) => writeln!(f, "[{text}]"),
        }
    }
}

pub struct Transcript {
    kind: HarnessKind,
    pub(super) report: ClientReport,
    pub(super) open_tools: BTreeSet<String>,
    /// What the client keeps retrying, and whether it has done so for long enough.
    retrying: Option<(ClientEnding, String, bool)>,
    /// The file that each open tool call will have changed, if it succeeds.
    writing: BTreeMap<String, String>,
    /// The last message whose tokens were counted.
    pub(super) counted: String,
    said: Vec<Said>,
    stderr: String,
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn first_part(text: &str) -> String {
    text.trim().chars().take(LONGEST_QUOTE).collect()
}

fn last_part(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST_QUOTE))..]
}

pub(super) fn ending_of_status(status: u64) -> ClientEnding {
    match status {
        401 | 403 => ClientEnding::SignedOut,
        402 | 429 => ClientEnding::UsageLimit,
        408 | 500.. => ClientEnding::Overloaded,
        400.. => ClientEnding::BadRequest,
        _ => ClientEnding::Crash,
    }
}

impl Transcript {
    pub fn new(kind: HarnessKind) -> Self {
        let (report, open_tools, retrying, writing, counted, said, stderr) = Default::default();
        Self {
            kind,
            report,
            open_tools,
            retrying,
            writing,
            counted,
            said,
            stderr,
        }
    }

    /// Takes a line of stdout.
    pub fn read(&mut self, line: &str) -> Vec<Said> {
        match (
            self.kind,
            serde_json::from_str::<Value>(line)
                .ok()
                .filter(Value::is_object),
        ) {
            _ if line.trim().is_empty() => {}
            (HarnessKind::Command, _) => self.more_words(line),
            (_, None) => self.remark(line.trim_end()),
            (HarnessKind::ClaudeCode, Some(line)) => claude::read(self, &line),
            (HarnessKind::Codex, Some(line)) => codex::read(self, &line),
            (HarnessKind::Gemini, Some(line)) => gemini::read(self, &line),
            (HarnessKind::Opencode, Some(line)) => opencode::read(self, &line),
            (HarnessKind::Openai, Some(line)) => openai::read(self, &line),
        }
        std::mem::take(&mut self.said)
    }

    pub fn read_stderr(&mut self, line: &str) {
        self.stderr = last_part(&format!("{}{line}", self.stderr)).to_owned();
        if self.kind == HarnessKind::Gemini {
            gemini::read_stderr(self, line);
        }
    }

    pub fn has_open_tool(&self) -> bool {
        !self.open_tools.is_empty()
    }

    pub fn is_over(&self) -> bool {
        self.report.ending.is_some() || self.retrying.as_ref().is_some_and(|(.., enough)| *enough)
    }

    /// The report, and the end of stderr.
    pub fn finish(mut self, exit: &Exit) -> (ClientReport, String) {
        let status = if let Exit::Status(status) = exit {
            Some(*status)
        } else {
            None
        };
        if let Some((ending, error, _)) = self
            .retrying
            .take()
            .filter(|_| self.report.ending.is_none() && *exit != Exit::Stopped)
        {
            self.end(ending, &error);
        }
        match (self.kind, status) {
            (HarnessKind::Gemini, Some(status)) => gemini::read_status(&mut self, status),
            (HarnessKind::Opencode, Some(0)) if self.report.worked => {
                _ = self.report.ending.get_or_insert(ClientEnding::Finished)
            }
            (HarnessKind::Command, Some(0)) => self.end(ClientEnding::Finished, ""),
            (HarnessKind::Command, Some(75)) => {
                self.end(ClientEnding::UsageLimit, &self.stderr.clone())
            }
            (HarnessKind::Command, Some(77)) => {
                self.end(ClientEnding::SignedOut, &self.stderr.clone())
            }
            // A script that was ended from outside says nothing about its harness.
            (HarnessKind::Command, None) => {
                self.report.worked |= !matches!(exit, Exit::Signal(name) if !name.contains("KILL") && !name.contains("TERM"))
            }
            _ => {}
        }
        // A call that was cut off may well have written.
        std::mem::take(&mut self.writing)
            .values()
            .for_each(|path| self.touch(path));
        self.report.last_words = self.report.last_words.trim().to_owned();
        let tail = if self.stderr.trim().is_empty() {
            self.report.last_words.clone()
        } else {
            self.stderr.trim().to_owned()
        };
        (self.report, tail)
    }

    pub(super) fn words(&mut self, words: &str) {
        self.report.last_words.clear();
        self.more_words(&format!("{words}\n"));
    }

    /// A piece of a message that comes in pieces.
    pub(super) fn more_words(&mut self, words: &str) {
        self.progress();
        self.report.last_words =
            last_part(&format!("{}{words}", self.report.last_words)).to_owned();
        self.said.push(Said::Words(words.to_owned()));
    }

    /// `writes` says that the file named in its input is changed by it.
    pub(super) fn tool(&mut self, id: &str, name: &str, input: &Value, writes: bool) {
        self.progress();
        let field = |names: &[&str]| names.iter().find_map(|name| input[*name].as_str());
        let path = field(&["file_path", "filePath", "notebook_path", "path"]);
        self.writing.extend(
            path.filter(|_| writes)
                .map(|path| (id.to_owned(), path.to_owned())),
        );
        let detail = field(&[
            "command", "cmd", "pattern", "url", "query", "text", "summary", "title",
        ])
        .or(path)
        .or(input.as_str());
        self.open_tools.insert(id.to_owned());
        self.report.last_words.clear();
        self.said.push(Said::Tool {
            name: name.to_owned(),
            detail: first_part(detail.unwrap_or_default()),
        });
    }

    pub(super) fn tool_result(&mut self, id: &str, text: &str, failed: bool) {
        self.open_tools.remove(id);
        self.writing
            .remove(id)
            .filter(|_| !failed)
            .into_iter()
            .for_each(|path| self.touch(&path));
        self.said.push(Said::Result {
            text: first_part(text),
            failed,
        });
    }

    pub(super) fn touch(&mut self, path: &str) {
        if self.report.touched.len() < MOST_TOUCHED
            && !self.report.touched.iter().any(|known| known == path)
        {
            self.report.touched.push(path.to_owned());
        }
    }

    pub(super) fn denied(&mut self, tool: &str) {
        if !self.report.denied_tools.iter().any(|known| known == tool) {
            self.report.denied_tools.push(tool.to_owned());
        }
    }

    pub(super) fn remark(&mut self, text: &str) {
        self.said.push(Said::Remark(text.to_owned()));
    }

    /// An agent in the middle of its work is left to its client's retries, unless its login is gone.
    pub(super) fn retry(&mut self, number: u64, ending: ClientEnding, error: &str) {
        let enough = number >= RETRIES_TO_SIT_THROUGH
            && (!self.report.worked || ending == ClientEnding::SignedOut);
        self.retrying = (!matches!(ending, ClientEnding::Crash | ClientEnding::BadRequest))
            .then(|| (ending, error.to_owned(), enough));
        self.remark(&format!("retrying: {error}"));
    }

    pub(super) fn add_tokens(&mut self, read: Option<u64>, written: Option<u64>) {
        let usage = &mut self.report.usage;
        for (sum, more) in [
            (&mut usage.input_tokens, read),
            (&mut usage.output_tokens, written),
        ] {
            *sum = more
                .map(|more| more.saturating_add(sum.unwrap_or(0)))
                .or(*sum);
        }
    }

    pub(super) fn end(&mut self, ending: ClientEnding, error: &str) {
        (self.report.ending, self.report.error) = (Some(ending), first_part(error));
        self.open_tools.clear();
        self.remark(&if ending == ClientEnding::Finished {
            "finished".to_owned()
        } else {
            format!("ended: {error}")
        });
    }

    pub(super) fn progress(&mut self) {
        (self.report.worked, self.report.ending, self.retrying) = (true, None, None);
    }
}
