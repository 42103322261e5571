//! `relevo eval`: tries today's profile or commands on recorded attempts.
//!
//! `running` chooses the cases and runs them. `text` and `junit` say what came of that.

mod junit;
mod running;
mod text;

pub use running::{Args, run};
