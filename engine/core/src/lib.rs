//! An embeddable, event-sourced work queue on redb.
//!
//! Every change to a card is an [`Event`] in a hash-chained log, and is on disk before the call
//! that caused it returns. An [`Engine`] can be shared between threads; their calls share commits.
//!
//! ```
//! use relevo_core::{Actor, CardSpec, CardState, ClaimRequest, Engine};
//!
//! # fn main() -> relevo_core::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! let engine = Engine::create(folder.path())?;
//! let id = engine.add(&Actor::user("ana"), CardSpec::titled("resize photo.jpg"))?;
//! for claim in engine.claim(&Actor::worker("resizer"), ClaimRequest::default())? {
//!     engine.complete(&claim.token, Some("resized"))?;
//! }
//! assert_eq!(engine.card(id)?.state, CardState::Done);
//! # Ok(()) }
//! ```

#![warn(missing_docs)]
// Without the feature, what only sibling crates call looks unused.
#![cfg_attr(not(feature = "hidden"), allow(dead_code, unused_imports))]

// These two come first, because a macro can be used only below its definition.
#[macro_use]
mod visibility;
#[macro_use]
mod codec;

mod engine;
mod error;
mod location;
mod model;
mod panics;
mod rules;
mod simulated_clock;
mod state;
mod store;
mod system;
mod views;
mod writer;

pub use engine::{Claim, ClaimRequest, Engine, Events};
pub use error::{Error, ErrorKind, Result};
pub use model::{
    Actor, Brief, CardId, CardRef, CardSpec, CardState, Change, ChangeList, Code, Event, Executor,
    FileRecord, Intent, Json, Outcome, Reason, Seq, Severity, Span, Time, Token, Usage, Wake,
    Worker,
};
pub use store::{Head, Log};
pub use views::{Card, Counts, Output, Why};

/// What Relevo's other crates need. Nothing here carries a promise of stability.
#[cfg(feature = "hidden")]
#[doc(hidden)]
pub mod internal {
    pub use crate::codec::{seal, unseal};
    pub use crate::engine::{Options, Turn};
    pub use crate::location::{FolderId, Location, OpenFolder, create_folder_in, rebased};
    pub use crate::model::*;
    pub use crate::panics::contain_panic;
    pub use crate::rules::{Policy, died_at_start, judge, outage, validate};
    pub use crate::state::{Delivery, Spent, State, Status};
    pub use crate::store::{
        BlobStore, Blobs, EventLog, Folder, Frames, Journaled, KeyedFrame, MemoryLog, Panic,
        RedbLog, Salvage, Scratch, Staging, Switched, SyncScope, create_folder_durably,
        judge_panic, replace_file, replace_private_file_durably, sync, sync_many, sync_path,
    };
    pub use crate::system::{Now, awake_ms, boot_id};
    pub use crate::views::{Dossier, Filter, Merge, Past, Source, Work};
    pub use crate::writer::{Answers, Writer};
}
