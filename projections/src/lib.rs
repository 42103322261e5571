//! Views of a Relevo log: the [`Board`] and the [`Audit`] trail. Each can be built from the events
//! alone.
//!
//! ```
//! use relevo_core::{Actor, CardSpec, Engine};
//! use relevo_projections::{Audit, Board};
//!
//! # fn main() -> relevo_core::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! let engine = Engine::create(folder.path())?;
//! engine.add(&Actor::user("ana"), CardSpec::titled("water the plants"))?;
//! assert_eq!(Board::replay(engine.log(), None)?.counts.pending, 1);
//!
//! let mut audit = Audit::default();
//! audit.actor = Some("user:ana".into());
//! assert_eq!(audit.page(engine.log(), 0, 100)?.events[0].change.kind(), "created");
//! # Ok(()) }
//! ```
#![warn(missing_docs)]

mod audit;
mod board;
#[cfg(feature = "internal")]
mod local_time;
mod moment;
mod story;

pub use audit::{Audit, AuditPage};
pub use board::{Board, WorkerView};
pub use moment::Moment;
pub use story::describe;

// For the binary. Nothing below carries a promise of stability.
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod attempts;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod batch;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod changes;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod digest;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod export;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod failures;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod lineage;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod note;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod stats;
#[doc(hidden)]
pub use story::describe_usage;
