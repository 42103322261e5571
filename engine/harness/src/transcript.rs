//! What a client's output adds up to, in terms that are the same for every harness.
//!
//! A harness calls a method of [`Transcript`] for each thing that its client reports. The
//! transcript keeps the report that the core judges, and a list of what to show to people.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, mem};

use relevo_core::internal::{ClientEnding, ClientReport, Usage};
use serde_json::Value;

const LONGEST_QUOTE: usize = 600;
const MOST_TOUCHED_FILES: usize = 1000;
/// After this many retries of a failing request, the next harness is the better bet.
const MOST_RETRIES: u64 = 2;

/// The fields of a tool's input in which clients name its file.
const PATH_FIELDS: [&str; 4] = ["file_path", "filePath", "notebook_path", "path"];
/// The fields of a tool's input that best say what the call is about.
const DETAIL_FIELDS: [&str; 8] = [
    "command", "cmd", "pattern", "url", "query", "text", "summary", "title",
];

/// One thing in a transcript, for people.
#[derive(Debug, PartialEq)]
pub enum Said {
    /// The agent's own words.
    Words(String),
    /// A call of a tool, and what it is about.
    Tool {
        /// The client's name for the tool.
        name: String,
        /// The part of its input that says most, such as a command or a path.
        detail: String,
    },
    /// The beginning of what a tool returned.
    Result {
        /// At most a few hundred characters.
        text: String,
        /// Whether the call worked.
        outcome: Outcome,
    },
    /// Something that the client says, rather than the agent.
    Remark(String),
}

impl fmt::Display for Said {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Words(words) => f.write_str(words),
            Self::Tool { name, detail } => writeln!(f, "> {name} {}", detail.replace('\n', "\n  ")),
            Self::Result { text, outcome } => {
                let margin = match outcome {
                    Outcome::Succeeded => '|',
                    Outcome::Failed => '!',
                };
                for line in text.lines() {
                    writeln!(f, "  {margin} {line}")?;
                }
                Ok(())
            }
            Self::Remark(text) => writeln!(f, "[{text}]"),
        }
    }
}

/// What a call of a tool does to files.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// It changes the file that its input names.
    WritesItsFile,
    /// It may or may not change files, and its input does not say which.
    Unknown,
}

/// How a call of a tool ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// The tool did what it was asked to.
    Succeeded,
    /// The tool reported an error, or was refused.
    Failed,
}

impl Outcome {
    /// Converts a client's own flag.
    pub fn failed_if(has_failed: bool) -> Self {
        if has_failed {
            Self::Failed
        } else {
            Self::Succeeded
        }
    }
}

/// What is left of a transcript when its client has ended.
pub struct Summary {
    /// What the core judges.
    pub report: ClientReport,
    /// The end of its stderr, or its last words if it wrote nothing there.
    pub tail: String,
}

/// The fields of a client's event that count tokens. Those that are no numbers are passed over.
#[derive(Default)]
pub struct Tokens<'a> {
    /// These add up to all that were read, cached or not.
    pub input: &'a [&'a Value],
    /// These add up to all that were written, thinking or not.
    pub output: &'a [&'a Value],
    pub cached: Option<&'a Value>,
    pub cache_write: Option<&'a Value>,
    pub thinking: Option<&'a Value>,
}

/// A request that the client keeps repeating.
struct Retrying {
    /// How the run counts as having ended if the request never succeeds.
    ending: ClientEnding,
    error: String,
    is_hopeless: bool,
}

/// What is known so far about one run of a client.
#[derive(Default)]
pub struct Transcript {
    /// What the core will judge. A harness sets here what no method covers, such as a reset.
    pub report: ClientReport,
    /// The ids of the calls that have no result yet.
    pub open_tools: BTreeSet<String>,
    retrying: Option<Retrying>,
    /// The file that each open call will have changed if it succeeds, by the call's id.
    pending_writes: BTreeMap<String, String>,
    last_message_id: String,
    said: Vec<Said>,
    stderr: String,
}

/// What harnesses call.
impl Transcript {
    /// The model has answered, so any earlier ending or retry is out of date.
    pub fn progress(&mut self) {
        self.report.worked = true;
        self.report.ending = None;
        self.retrying = None;
    }

    /// Notes the id of a message, and says whether it differs from the last one.
    pub fn begins_message(&mut self, id: &str) -> bool {
        let is_new = self.last_message_id != id;
        id.clone_into(&mut self.last_message_id);
        is_new
    }

    /// A whole message of the agent's.
    pub fn words(&mut self, words: &str) {
        self.report.last_words.clear();
        self.more_words(&format!("{words}\n"));
    }

    /// The next piece of a message that comes in pieces.
    pub fn more_words(&mut self, words: &str) {
        self.progress();
        append_keeping_the_end(&mut self.report.last_words, words);
        self.said.push(Said::Words(words.to_owned()));
    }

    /// The agent has called a tool. The call is open until [`Self::tool_result`] names its `id`.
    pub fn tool_call(&mut self, id: &str, name: &str, input: &Value, effect: Effect) {
        self.progress();
        self.open_tools.insert(id.to_owned());
        self.report.last_words.clear();
        let path = first_text_among(&PATH_FIELDS, input);
        if effect == Effect::WritesItsFile
            && let Some(path) = path
        {
            self.pending_writes.insert(id.to_owned(), path.to_owned());
        }
        let detail = first_text_among(&DETAIL_FIELDS, input).or(path);
        self.said.push(Said::Tool {
            name: name.to_owned(),
            detail: beginning_of(detail.unwrap_or(text(input))),
        });
    }

    /// A call of a tool is over.
    pub fn tool_result(&mut self, id: &str, result: &str, outcome: Outcome) {
        self.open_tools.remove(id);
        if let Some(path) = self.pending_writes.remove(id)
            && outcome == Outcome::Succeeded
        {
            self.touch(&path);
        }
        self.said.push(Said::Result {
            text: beginning_of(result),
            outcome,
        });
    }

    /// The agent has changed this file.
    pub fn touch(&mut self, path: &str) {
        let touched = &mut self.report.touched;
        if touched.len() < MOST_TOUCHED_FILES && !touched.iter().any(|known| known == path) {
            touched.push(path.to_owned());
        }
    }

    /// The client has refused the agent a tool. `tool` is the entry of `tools` that would allow it.
    pub fn denied(&mut self, tool: &str) {
        let denied = &mut self.report.denied_tools;
        if !denied.iter().any(|known| known == tool) {
            denied.push(tool.to_owned());
        }
    }

    /// The client has said something that is only worth showing.
    pub fn remark(&mut self, text: &str) {
        self.said.push(Said::Remark(text.to_owned()));
    }

    /// The client is about to repeat a request that has failed `number` times.
    pub fn retry(&mut self, number: u64, ending: ClientEnding, error: &str) {
        self.remark(&format!("retrying: {error}"));
        // These two are no outage, so another harness is no better bet.
        if matches!(ending, ClientEnding::Crash | ClientEnding::BadRequest) {
            self.retrying = None;
            return;
        }
        // An agent in the middle of its work is left to its retries, unless its login is gone.
        let is_worth_waiting = self.report.worked && ending != ClientEnding::SignedOut;
        self.retrying = Some(Retrying {
            ending,
            error: error.to_owned(),
            is_hopeless: number >= MOST_RETRIES && !is_worth_waiting,
        });
    }

    /// Adds to the tokens that have been used.
    pub fn add_tokens(&mut self, tokens: Tokens) {
        let usage = &mut self.report.usage;
        add_counts(&mut usage.input_tokens, tokens.input);
        add_counts(&mut usage.output_tokens, tokens.output);
        add_counts(&mut usage.cached_tokens, tokens.cached.as_slice());
        add_counts(&mut usage.cache_write_tokens, tokens.cache_write.as_slice());
        add_counts(&mut usage.thinking_tokens, tokens.thinking.as_slice());
    }

    /// Drops the counts so far, because totals follow that cover the client's whole session.
    pub fn restart_with_session_totals(&mut self) {
        let model = self.report.usage.model.take();
        self.report.usage = Usage {
            model,
            ..Usage::default()
        };
        self.report.counts_whole_session = true;
    }

    /// Notes the client's name for its session, if this field holds one.
    pub fn note_session(&mut self, field: &Value) {
        if let Some(session) = field.as_str() {
            self.report.session = Some(session.to_owned());
        }
    }

    /// The client has said how its run ended.
    pub fn end(&mut self, ending: ClientEnding, error: &str) {
        self.report.ending = Some(ending);
        self.report.error = beginning_of(error);
        self.open_tools.clear();
        if ending == ClientEnding::Finished {
            self.remark("finished");
        } else {
            self.remark(&format!("ended: {error}"));
        }
    }

    /// The end of what the client has written to stderr.
    pub fn stderr(&self) -> &str {
        &self.stderr
    }
}

/// What the reader calls.
impl Transcript {
    pub(crate) fn more_stderr(&mut self, line: &str) {
        append_keeping_the_end(&mut self.stderr, line);
    }

    pub(crate) fn take_said(&mut self) -> Vec<Said> {
        mem::take(&mut self.said)
    }

    pub(crate) fn is_over(&self) -> bool {
        let is_stuck = self
            .retrying
            .as_ref()
            .is_some_and(|retrying| retrying.is_hopeless);
        self.report.ending.is_some() || is_stuck
    }

    /// A client that ends in the middle of its retries has ended for their reason.
    pub(crate) fn give_up_retrying(&mut self) {
        if let Some(retrying) = self.retrying.take()
            && matches!(self.report.ending, None | Some(ClientEnding::Crash))
        {
            self.end(retrying.ending, &retrying.error);
        }
    }

    pub(crate) fn into_summary(mut self) -> Summary {
        // A call that was cut off may well have written its file.
        for path in mem::take(&mut self.pending_writes).values() {
            self.touch(path);
        }
        self.report.last_words = self.report.last_words.trim().to_owned();
        let tail = match self.stderr.trim() {
            "" => self.report.last_words.clone(),
            stderr => stderr.to_owned(),
        };
        Summary {
            report: self.report,
            tail,
        }
    }
}

/// The ending that an HTTP status from a model's service stands for.
pub fn ending_of_status(status: u64) -> ClientEnding {
    match status {
        401 | 403 => ClientEnding::SignedOut,
        402 | 429 => ClientEnding::UsageLimit,
        408 | 500.. => ClientEnding::Overloaded,
        400.. => ClientEnding::BadRequest,
        _ => ClientEnding::Crash,
    }
}

/// The HTTP status that follows `lead` in a client's message, if three digits do.
pub fn status_after(lead: &str, message: &str) -> Option<u64> {
    let (_, rest) = message.split_once(lead)?;
    rest.get(..3)?.parse().ok()
}

/// A field's text, which is empty if the field is missing or is no string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A field's items, of which there are none if the field is missing or is no array.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn first_text_among<'a>(fields: &[&str], object: &'a Value) -> Option<&'a str> {
    fields.iter().find_map(|field| object[*field].as_str())
}

/// The total stays unknown, which is not zero, until some count is a number.
fn add_counts(total: &mut Option<u64>, counts: &[&Value]) {
    for count in counts.iter().filter_map(|count| count.as_u64()) {
        *total = Some(total.unwrap_or(0).saturating_add(count));
    }
}

fn beginning_of(text: &str) -> String {
    text.trim().chars().take(LONGEST_QUOTE).collect()
}

fn append_keeping_the_end(quote: &mut String, more: &str) {
    quote.push_str(more);
    let excess = quote.len().saturating_sub(LONGEST_QUOTE);
    quote.drain(..quote.ceil_char_boundary(excess));
}
