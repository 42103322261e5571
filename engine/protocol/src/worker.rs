//! What a remote worker and its server say to each other.
//!
//! Both must be of one version, so none of this is offered API.

use std::time::SystemTime;

use relevo_core::internal::{Attempt, Plan, StepEnd};
use relevo_core::{Change, Reason, Span, Token, Worker};
use relevo_runner::Parcel;
use serde::{Deserialize, Serialize};

/// The version that both sides must have.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Stands for the worker's folder of an attempt, in texts that the server writes.
pub const WORKSPACE_PLACEHOLDER: &str = "⟨workspace⟩";

/// Which worker is speaking.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sender {
    pub name: Option<String>,
    /// Stays the same for as long as the worker keeps its folder.
    pub instance: String,
}

/// A worker asks for attempts.
#[derive(Serialize, Deserialize)]
pub struct Poll {
    pub version: String,
    pub from: Sender,
    pub offer: Worker,
    pub lease: Span,
    /// Any other attempt that it has been given is sent again: the answer was lost, or the worker
    /// has restarted.
    pub holding: Vec<Attempt>,
}

/// An attempt that the server has prepared, and whose work the worker is to do.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub plan: Plan,
    pub token: Token,
    pub lease: Span,
    /// Its inputs and skills.
    pub files: Vec<Parcel>,
}

/// News about one attempt.
#[derive(Serialize, Deserialize)]
pub struct About<T> {
    pub from: Sender,
    pub attempt: Attempt,
    pub news: T,
}

/// The next bytes of an attempt's log. Sending them also renews its lease.
#[derive(Serialize, Deserialize)]
pub struct LogStretch {
    pub offset: u64,
    pub hex: String,
}

/// The answer to a [`LogStretch`].
#[derive(Default, Serialize, Deserialize)]
pub struct Renewed {
    /// How much of the log this server has.
    pub logged: u64,
    /// Changes whenever the attempt itself has called the server.
    pub last_sign: Option<SystemTime>,
    /// Outputs that it has named besides its card's.
    pub more_outputs: Vec<String>,
}

/// A worker's last word on an attempt.
#[derive(Serialize, Deserialize)]
pub struct Ending {
    pub outcome: WorkOutcome,
    /// What the work used.
    pub measured: Option<Change>,
}

/// What became of the work on a worker.
#[derive(Serialize, Deserialize)]
pub enum WorkOutcome {
    /// Its process ended, and left these outputs, whose contents have been uploaded.
    Ended { end: StepEnd, files: Vec<Parcel> },
    /// A secret that it needs cannot be read on the worker.
    LacksSecret(Reason),
    /// The worker's machine cannot confine it.
    LacksWalls(Reason),
    /// The worker could not start it, or cannot send back what it left.
    Failed(String),
    /// The worker was stopped, or lost touch with the server.
    Interrupted,
}
