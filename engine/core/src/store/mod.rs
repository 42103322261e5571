//! What is on disk.
//!
//! The log is the only truth. A commit's events are packed into hash-chained frames (`frame`,
//! `frame_builder`) and handed to an `EventLog`, which only keeps bytes. In a folder that is a redb
//! file (`redb_log`) with a `journal` in front of it. A `Log` reads the events back and checks
//! them.
//!
//! Beside the log, a `Folder` holds the snapshot (`cache`), which can be deleted at any time, and
//! the recorded files (`blobs`, `lists`). `layout` names every entry. `copy`, `salvage`, `transfer` and
//! `switch` serve backups, restores and moves.

mod backend;
mod background;
mod blobs;
mod cache;
mod clone;
mod copy;
mod event_log;
mod folder;
mod frame;
mod frame_builder;
mod guard;
mod head_note;
mod journal;
mod journal_format;
mod layout;
mod lists;
mod log;
mod memory;
mod place;
mod reader;
mod redb_file;
mod redb_log;
mod replace;
mod replay;
mod salvage;
mod scratch;
mod switch;
mod sync;
mod transfer;

pub use blobs::{BlobStore, Blobs};
pub use cache::{Cache, Checksum, Snapshot};
pub use event_log::EventLog;
pub use folder::Folder;
pub use frame::{Entry, Frames, Head, KeyedFrame};
pub use frame_builder::{FrameBuilder, SealedCommit};
pub use guard::{Panic, judge_panic};
pub use journal::Journaled;
pub use log::Log;
pub use memory::MemoryLog;
pub use reader::Reader;
pub use redb_log::RedbLog;
pub use replace::{replace_file, replace_private_file_durably};
pub use salvage::Salvage;
pub use scratch::Scratch;
pub use switch::{Staging, Switched};
pub use sync::{SyncScope, create_folder_durably, sync, sync_many, sync_path};
