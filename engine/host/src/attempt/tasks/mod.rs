//! The work of a run with `tasks:`, which works through a plan.
//!
//! Each attempt takes stock and adds the cards of the next tasks, whose ends wake the run again. All that
//! it knows is in the files and in its own history, so any attempt can be cut off and repeated.

mod answers;
mod marks;
mod turn;

pub use answers::release_settled_questions;
pub(super) use turn::next_task;
