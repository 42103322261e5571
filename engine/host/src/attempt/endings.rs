//! The ways in which an attempt, or its work, can end.

use relevo_core::internal::Verdict;
use relevo_core::{Actor, Code, Error, Intent, Reason, Result};
use relevo_runner::Worked;

/// How the work of an attempt came to its end.
pub enum WorkEnd {
    /// Its process ended.
    Exited(Worked),
    /// It has no process, and this is what was said of it.
    Reported(Intent),
    /// The engine did the work, and has judged it already.
    Judged(Verdict),
}

impl WorkEnd {
    /// The entries of `tools` that an agent's client missed.
    pub(super) fn denied_tools(&self) -> Vec<String> {
        match self {
            Self::Exited(worked) => worked
                .end
                .report
                .iter()
                .flat_map(|report| report.denied_tools.clone())
                .collect(),
            Self::Reported(_) | Self::Judged(_) => Vec::new(),
        }
    }
}

/// A verdict, with the actor in whose name it is recorded.
#[derive(Clone)]
pub struct Ending {
    pub actor: Actor,
    pub verdict: Verdict,
}

impl Ending {
    /// For what befalls an attempt, rather than what its work came to.
    pub fn by_engine(verdict: Verdict) -> Self {
        Self {
            actor: Actor::engine(),
            verdict,
        }
    }

    /// The attempt is given back, at no cost to its card.
    pub fn interrupted(message: impl Into<String>) -> Self {
        Self::by_engine(Verdict::Interrupted(Reason::new(
            Code::Interrupted,
            message,
        )))
    }

    /// Something that the attempt needs is not there. Neither outcome costs the card anything.
    pub fn hindered(reason: Reason) -> Self {
        // Another harness may take the card at once, so an outage does not block it.
        if reason.code == Code::HarnessDown {
            Self::by_engine(Verdict::Interrupted(reason))
        } else {
            Self::by_engine(Verdict::Blocked(reason))
        }
    }
}

/// Why an attempt does not go on to its next step.
pub enum Halt {
    /// It ends here, as when `when` skips it.
    Ended(Box<Ending>),
    /// The engine's own trouble, such as a full disk. The step can be tried again.
    Trouble(Error),
}

impl Halt {
    /// The ending, unless this is trouble.
    pub fn into_ending(self) -> Result<Ending> {
        match self {
            Self::Ended(ending) => Ok(*ending),
            Self::Trouble(error) => Err(error),
        }
    }
}

impl From<Ending> for Halt {
    fn from(ending: Ending) -> Self {
        Self::Ended(Box::new(ending))
    }
}

impl From<Reason> for Halt {
    fn from(reason: Reason) -> Self {
        Ending::hindered(reason).into()
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Trouble(error)
    }
}
