//! What a runner saw. It draws no conclusion: `rules::judge` does.

use serde::{Deserialize, Serialize};

use super::agent::{ClientEnding, ClientReport};
use super::intent::Intent;
use super::reason::Reason;
use super::time::Span;

stored_struct! {
    /// A file as it was at one moment.
    pub struct FileRecord {
        /// Its path from the workspace, with `/`. It is absolute if the file is outside.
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
    /// The `setup` command for worktrees in the settings.
    Setup,
    /// The card's `when`.
    When,
    /// The `before_attempt` hook in the settings.
    BeforeAttempt,
    /// The card's command, or its agent.
    Work,
    /// The card's `check`.
    Check,
    /// The `before_close` hook in the settings.
    BeforeClose,
}

/// How a step's process ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// It exited with this status.
    Status(i32),
    /// It was killed from outside, by the named signal.
    Signal(String),
    /// It ran for longer than this limit.
    Timeout(Span),
    /// It showed no sign of life for this long.
    Silence(Span),
    /// The engine asked for it to be ended.
    Stopped,
    /// The process that watched it died, so its ending is not known.
    KeeperLost,
    /// It could not be started, for this reason.
    NotStarted(String),
    /// It ran, but for this reason its status means nothing.
    Void(String),
    /// It could not be started because its program does not exist, as this message says.
    NoProgram(String),
}

/// How a step ended, and what it said last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepEnd {
    /// How its process ended.
    pub exit: Exit,
    /// The last of its output, redacted.
    pub tail: String,
    /// The last of what it wrote to stderr, redacted. Only `when` has its stderr kept apart.
    #[serde(default)]
    pub stderr: String,
    /// What was read from the output of an agent's client.
    #[serde(default)]
    pub report: Option<Box<ClientReport>>,
    /// Some of what it made in its private home, which is thrown away.
    #[serde(default)]
    pub discarded: Vec<String>,
}

impl StepEnd {
    /// The end of a step that left no output.
    pub fn silent(exit: Exit) -> Self {
        Self {
            exit,
            tail: String::new(),
            stderr: String::new(),
            report: None,
            discarded: Vec::new(),
        }
    }

    /// Whether it exited 0 and, if it was an agent's client, came to its own end.
    pub fn went_well(&self) -> bool {
        let has_finished = match &self.report {
            Some(report) => report.ending == Some(ClientEnding::Finished),
            None => true,
        };
        self.exit == Exit::Status(0) && has_finished
    }
}

/// What is at one declared output.
#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    /// Nothing is there.
    Missing,
    /// It cannot be read, for this reason.
    Unreadable(String),
    /// It is as it was before the attempt.
    Stale,
    /// It has no content.
    Blank,
    /// The attempt wrote these files.
    Fresh(Vec<FileRecord>),
}

/// The observation at which an attempt stopped.
#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    /// A step did not exit 0.
    Step(Step, StepEnd),
    /// Something that it needs is not there.
    Missing(Reason),
    /// The work is unfit, for this reason.
    Unfit(Reason),
    /// The merge queue has dealt with the work, and says this of it.
    Merged(String),
    /// The merge queue cannot take the work, for this reason.
    Unmergeable(Reason),
    /// A step did not exit 0 on the work as it would be on this branch.
    FailedOnceMerged(String, Step, StepEnd),
    /// The worker said how it ended, and claimed no success.
    Declared(Intent),
    /// An agent finished without reporting. The second part is what was then found, if there was
    /// anything to verify.
    Unreported(Box<ClientReport>, Option<Box<Evidence>>),
    /// A reviewer's verdict.
    Reviewed {
        /// Whether the result is accepted.
        approved: bool,
        /// What the reviewer says.
        text: String,
        /// The files under review as they are now.
        files: Vec<FileRecord>,
    },
    /// The output does not trace back to this source.
    NotDerived {
        /// The output's path.
        output: String,
        /// What it should have been derived from.
        source: String,
    },
    /// It has children to wait for.
    Children {
        /// What it says that it has done so far.
        summary: Option<String>,
        /// The outputs that it added.
        outputs: Vec<String>,
    },
    /// Each declared output, as found after the work.
    Outputs {
        /// Each output's path, with what was found there.
        found: Vec<(String, Found)>,
        /// What the worker says that it did.
        summary: Option<String>,
    },
}
