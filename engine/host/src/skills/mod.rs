//! Which skills an agent gets in full, and which it is offered.
//!
//! A [`SkillSet`] is what one agent has on one card. The skills that its profile or its card names
//! are preloaded into its prompt. The others are listed there, for it to load when it needs them;
//! if that listing is too long, it searches instead. The skills that it has in hand also decide
//! whom it may give work to, which is [`Spawning`].

mod find;
mod listing;
mod names;
mod set;
mod spawning;

pub use find::{find, missing};
pub use names::{selects, toolbox_of};
pub use set::SkillSet;
pub use spawning::Spawning;
