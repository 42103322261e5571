//! What a runner saw. It draws no conclusion: `rules::judge` does.

use serde::{Deserialize, Serialize};

use super::{ClientReport, Intent, Reason, Span};

stored_struct! {
    /// A file as it was at one moment.
    pub struct FileRecord {
        /// From the workspace, with `/`; absolute if outside it.
        1 path: String,
        /// Its size.
        2 bytes: u64,
        /// BLAKE3 of its content, in hex.
        3 hash: String,
    }
}

/// The commands of an attempt, in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    When,
    BeforeAttempt,
    Work,
    Check,
    BeforeClose,
}

/// How a step's process ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Status(i32),
    /// Killed from outside, by the named signal.
    Signal(String),
    Timeout(Span),
    Silence(Span),
    /// The engine asked for it to be ended.
    Stopped,
    KeeperLost,
    NotStarted(String),
    /// It ran, but for this reason its status means nothing.
    Void(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepEnd {
    pub exit: Exit,
    /// The last of its output, redacted.
    pub tail: String,
    /// The last of what it wrote to stderr, redacted. Only `when` has its stderr kept apart.
    #[serde(default)]
    pub stderr: String,
    /// Of an agent's client.
    #[serde(default)]
    pub report: Option<Box<ClientReport>>,
}

/// In the cause of [`Exit::NotStarted`] when the program itself is missing.
pub const NO_PROGRAM: &str = "is not installed, or not on the PATH";

impl StepEnd {
    pub fn silent(exit: Exit) -> Self {
        Self {
            exit,
            tail: String::new(),
            stderr: String::new(),
            report: None,
        }
    }

    pub fn went_well(&self) -> bool {
        self.exit == Exit::Status(0)
            && self
                .report
                .as_ref()
                .is_none_or(|report| report.ending == Some(super::ClientEnding::Finished))
    }
}

/// What is at one declared output.
#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    Missing,
    Unreadable(String),
    Stale,
    Blank,
    Fresh(Vec<FileRecord>),
}

/// The observation at which an attempt stopped.
#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    /// A step did not exit 0.
    Step(Step, StepEnd),
    /// Something that it needs is not there.
    Missing(Reason),
    /// The worker said how it ended, and claimed no success.
    Declared(Intent),
    /// An agent finished without reporting. With what was then found, if there was anything to verify.
    Unreported(Box<ClientReport>, Option<Box<Evidence>>),
    /// A reviewer's verdict, with the files under review as they are now.
    Reviewed {
        approved: bool,
        text: String,
        files: Vec<FileRecord>,
    },
    /// The output does not trace back to this source.
    NotDerived { output: String, source: String },
    /// It has children to wait for.
    Children {
        summary: Option<String>,
        outputs: Vec<String>,
    },
    /// Each declared output, as found after the work.
    Outputs {
        found: Vec<(String, Found)>,
        summary: Option<String>,
    },
}
