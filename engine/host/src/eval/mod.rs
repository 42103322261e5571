//! Trying today's profile or commands on recorded attempts.
//!
//! A *case* is a recorded attempt that passed or failed. A *candidate* is today's definitions on one
//! harness and model. A *trial* is one [replay](crate::replay) of a case by a candidate. `trials` runs
//! them, `verdicts` says what they come to, and `comparing` what two candidates' trials can show.

mod comparing;
mod trials;
mod verdicts;

pub use comparing::Comparison;
pub use trials::{Candidate, Eval, Trial};
pub use verdicts::{CaseResult, Standing, Verdict};
