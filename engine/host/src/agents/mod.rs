//! Which harness runs an agent, and with what.
//!
//! An agent has a list of harnesses, in fallback order. [`usable`] leaves out those that could not
//! do its card, and [`choose`] takes the first that is not down. [`agent_plan`] and [`prompt()`]
//! then say all that the runner needs to start it.
//!
//! Their errors are reasons, because a card whose agent cannot be used waits and says why.

mod choice;
mod plan;
mod prompt;

pub use choice::{Choice, agent_named, choose, outage_holding, usable};
pub use plan::{agent_plan, budget_left};
pub use prompt::{OWN_NUMBER, PROBE_PROMPT, RESUMING, Surroundings, prompt};
