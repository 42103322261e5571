//! The life of an attempt, from its claim to its recorded ending.
//!
//! Every attempt has the same three parts, which [`Life`] holds:
//!
//! 1. **Prepare**: make the plan, fetch the secrets, run `when`, record the inputs, run the hook.
//! 2. **The work.**
//! 3. **Finish**: gather the evidence, run the checks, and judge.
//!
//! Only the middle differs. A local attempt runs its work under a keeper here (`local`). A remote
//! one is sent to a worker (the `remote` module). An outside worker does the work by itself and
//! reports (`outside`). While the engine is busy with the first or last part, it keeps the lease.
//!
//! Each part can be repeated without harm, so adopting an attempt after a crash, or trying again
//! after a full disk, is just living its life again.

mod briefing;
mod credentials;
mod endings;
mod expansion;
mod leases;
mod life;
mod local;
mod message;
mod openings;
mod outages;
mod outside;
mod preflight;
mod put_back;
mod recording;
mod result;
mod reuse;
mod sessions;
mod shared;
mod tasks;
mod waiting;

pub use briefing::{brief, choose_harness};
pub use endings::{Ending, Halt, WorkEnd};
pub use leases::LeaseGuard;
pub use life::{Doer, Life};
pub use local::{Start, kept_attempts, live_locally, persist, stop_cancelled};
pub use outages::{harness_at, mark_down};
pub use outside::{Preparation, finish_outside, has_preparing, prepare_outside};
pub use preflight::{Inputs, obstacle};
pub use shared::{Attempts, Machine, actor_for, engine_trouble, search_path};
pub use tasks::release_settled_questions;
