//! What a worker and its server say to each other. Both must be of one version, so none of this is offered API.

use relevo_core::internal::{Attempt, Plan, StepEnd, Worker};
use relevo_core::{Brief, Change, Span, Token};
use relevo_runner::Parcel;
use serde::{Deserialize, Serialize};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Stands for the worker's folder of an attempt, in texts that the server writes.
pub const WORKSPACE_PLACEHOLDER: &str = "⟨workspace⟩";

#[derive(Clone, Serialize, Deserialize)]
pub struct Sender {
    pub name: Option<String>,
    pub instance: String,
}

#[derive(Serialize, Deserialize)]
pub struct Poll {
    pub version: String,
    pub from: Sender,
    pub offer: Worker,
    pub lease: Span,
    /// Any other attempt that it has been given is sent again: the answer was lost, or the worker has restarted.
    pub holding: Vec<Attempt>,
}

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub plan: Plan,
    pub token: Token,
    pub lease: Span,
    /// Its inputs and skills.
    pub files: Vec<Parcel>,
}

/// About one attempt.
#[derive(Serialize, Deserialize)]
pub struct About<T> {
    pub from: Sender,
    pub attempt: Attempt,
    pub news: T,
}

#[derive(Serialize, Deserialize)]
pub struct LogStretch {
    pub offset: u64,
    pub hex: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Renewed {
    /// How much of the log this server has.
    pub logged: u64,
    /// Changes whenever the attempt itself has called.
    pub last_sign: Option<std::time::SystemTime>,
    /// Outputs that it has named besides its card's.
    pub more_outputs: Vec<String>,
}

pub type Briefing = Box<Brief>;

#[derive(Serialize, Deserialize)]
pub struct Ending {
    pub end: StepEnd,
    pub measured: Option<Change>,
    pub files: Vec<Parcel>,
    /// Why the worker could not start the work, or cannot send back what it left.
    pub trouble: Option<String>,
}
