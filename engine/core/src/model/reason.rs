//! Why something happened, as a code for programs and a message for people.

use std::fmt;

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

/// The stable name of a cause. In JSON it is in snake case.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Encode,
    Decode,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// A cause that has no code of its own.
    #[default]
    Other,
    /// The process exited with a status other than 0.
    ExitStatus,
    /// The attempt passed its `timeout`.
    Timeout,
    /// The attempt showed no sign of life for its `silence`.
    Silence,
    /// An outside worker stopped sending heartbeats.
    LeaseExpired,
    /// The process, or its keeper, was killed.
    ProcessLost,
    /// The engine was stopped, or the machine restarted.
    Interrupted,
    /// The process could not be started.
    StartFailed,
    /// The worker called `fail`.
    WorkerFailed,
    /// The `when` command exited with a status above 1, or with 1 after it wrote to stderr.
    WhenFailed,
    /// An input, the body file or the card's folder is not there.
    InputMissing,
    /// An output is not there.
    OutputMissing,
    /// An output is blank.
    OutputEmpty,
    /// An output is as it was before the attempt.
    OutputStale,
    /// An output does not trace back to `derives_from`.
    NotDerived,
    /// The `check` command failed.
    CheckFailed,
    /// A hook in the settings failed.
    HookFailed,
    /// The reviewer sent the work back.
    Rejected,
    /// The agent ended without saying how.
    NoOutcome,
    /// The card asked something.
    Question,
    /// The result awaits a verdict.
    Review,
    /// The card, or one above it, is on hold.
    Held,
    /// The board, or the card's flow, is paused.
    Paused,
    /// The card's `at` is still to come.
    Delayed,
    /// The card is waiting to be tried again.
    Backoff,
    /// Another card holds a lock that this one needs.
    Locked,
    /// Cards are waiting for each other's locks.
    Deadlock,
    /// The processes of a cancelled attempt are being ended.
    Stopping,
    /// A dependency has not ended.
    DependencyPending,
    /// A dependency failed, was cancelled or is stuck.
    DependencyFailed,
    /// The attempt that added this card has not ended.
    ParentRunning,
    /// Its children are at work.
    Children,
    /// A child failed, was cancelled or is stuck.
    ChildFailed,
    /// Someone cancelled it.
    Cancelled,
    /// It is ready, and no worker has claimed it.
    Unclaimed,
    /// It is ready, and every slot is taken.
    NoSlot,
    /// No engine is running.
    NoServer,
    /// An attempt holds it.
    Running,
    /// A cap on wakes, handoffs or children was reached.
    Limit,
    /// Its agent has no readable file.
    AgentMissing,
    /// A skill of its agent is not there.
    SkillMissing,
    /// No harness of its agent can be used.
    HarnessDown,
    /// A budget is spent.
    Budget,
    /// A secret that it names cannot be read.
    SecretMissing,
    /// Its channel is not in the settings.
    ChannelMissing,
    /// A channel does not take messages.
    ChannelFailing,
    /// The settings file cannot be used.
    SettingsBroken,
    /// Little disk space is left.
    LowDisk,
    /// Cards have failed for good.
    CardFailed,
    /// Work keeps needing a retry or a rescue to succeed.
    Flaky,
    /// The store cannot be written or read.
    StoreFailing,
    /// The server holds the store but does not answer.
    ServerFrozen,
    /// No round has gone well for too long.
    CanaryCold,
    /// The engine cannot start or follow attempts.
    DispatchFailing,
    /// The server keeps dying and being started again.
    ServerCrashing,
    /// The agent was refused a tool, and did not finish.
    ToolDenied,
    /// The agent met its limit on turns.
    TurnLimit,
    /// The model's service refused the request.
    BadRequest,
    /// The agent's client ended without a result.
    Crash,
    /// The harness is not signed in.
    NotSignedIn,
    /// The harness has met a usage or rate limit.
    UsageLimit,
    /// The harness's service is overloaded.
    Overloaded,
    /// The harness's service cannot be reached.
    Unreachable,
    /// The harness's program is not there.
    HarnessMissing,
    /// The file of an agent or a flow cannot be used.
    DefinitionBroken,
    /// No server was running when a schedule was due.
    Missed,
    /// A schedule was due while the flow's last run was still at work.
    Overlap,
    /// A schedule was due while the flow's last run was blocked.
    RunBlocked,
    /// Background work, such as the mirror or cleaning up, cannot be done.
    ChoreFailing,
    /// No remote worker has the tags that it needs.
    NoWorker,
    /// A remote worker has gone silent.
    WorkerLost,
    /// This machine cannot confine an attempt.
    CannotConfine,
    /// Many files were deleted or emptied during an attempt that did not declare them.
    FilesLost,
    /// A watch or an `each` has had to pass over a file or a folder.
    FilesPassedOver,
    /// A sync client has left a conflict copy of a file.
    ConflictCopy,
    /// The `setup` command of a worktree failed.
    SetupFailed,
    /// The work in a worktree cannot be committed as it is.
    NotCommitted,
    /// The result is in the merge queue.
    Merging,
    /// The work conflicts with the branch that it is to be merged into.
    MergeConflict,
    /// The merged result does not pass.
    MergeFailed,
    /// The branch is checked out, and cannot be moved without harm to that checkout.
    CheckoutInTheWay,
    /// No value was handed in for the card's `result`, or it does not fit the schema.
    ResultMismatch,
    /// Its run has not had the signal that it waits for.
    AwaitsSignal,
    /// Its deadline has passed.
    Deadline,
    /// Its worker handed it back.
    HandedBack,
}

impl Code {
    /// Whether finished work failed for this by being sent back, so that it still stands.
    #[doc(hidden)]
    pub fn sends_back(self) -> bool {
        matches!(
            self,
            Self::Rejected | Self::MergeConflict | Self::MergeFailed
        )
    }

    /// Whether a card blocked for this goes on by itself once the missing thing is there.
    pub(crate) fn clears_by_itself(self) -> bool {
        matches!(
            self,
            Self::InputMissing
                | Self::AgentMissing
                | Self::SkillMissing
                | Self::SecretMissing
                | Self::CannotConfine
                | Self::ChannelMissing
                | Self::HarnessDown
                | Self::Budget
                | Self::CheckoutInTheWay
        )
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why something failed, or why a card is not moving.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Reason {
    /// The cause, for programs.
    pub code: Code,
    /// The cause, for people. Its wording may change between versions.
    pub message: String,
    /// The next step, where there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

internal!(
    #[doc(hidden)]
    impl Reason {
        /// A reason with no hint.
        fn new(code: Code, message: impl Into<String>) -> Self {
            Self {
                code,
                message: message.into(),
                hint: None,
            }
        }

        /// Adds the next step.
        fn with_hint(self, hint: impl Into<String>) -> Self {
            Self {
                hint: Some(hint.into()),
                ..self
            }
        }
    }
);

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}
