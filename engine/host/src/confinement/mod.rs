//! Deciding what an attempt may touch. The walls themselves are `relevo-walls`.
//!
//! `planning` says which steps of a card are confined, and what its workspace keeps from them.
//! `children` holds a card that an attempt adds to that attempt's own walls. `refusals`
//! explains a failure that a refusal caused.

mod children;
mod planning;

mod refusals;

pub use children::hold_to_parent;
pub use planning::{
    ALL_STEPS, card_guard, confinement_of, full_confinement, guard_for, is_confinement_wanted,
    workspace_guard,
};

pub use refusals::explain_refusals;
