//! The order of an attempt.
//!
//! 1. `prepare`: the worktree, `when`, the inputs, the `before_attempt` hook and the baseline.
//! 2. `work`: the card's command or its agent.
//! 3. `conclude`: what the work reported, the outputs, `check` and the `before_close` hook.
//!
//! `isolated` adds what a worktree needs to those. A card of the merge queue has only `merge`.
//!
//! Each is a method of [`Driver`] in a file of that name, and they run their processes through
//! `step`. The driver only gathers evidence. What that means for the card is decided by the core.

mod agent;
mod bare_inputs;
mod conclude;
mod context;
mod inputs;
mod isolated;
mod merge;
mod prepare;
mod step;
mod work;

pub use context::Driver;
pub use step::SecretMissing;
pub use work::{Worked, priced_usage};
