//! What is on disk. The log is the only truth; the cache and the lease file can be deleted at any time.

#[macro_use]
pub(crate) mod codec;
mod backend;
mod background;
mod blobs;
mod cache;
mod folder;
mod frame;
mod guard;
mod head_note;
mod journal;
mod log;
mod memory;
mod place;
mod redb_log;
mod replace;
mod salvage;
mod scratch;
mod switch;
mod sync;

pub use blobs::{BlobStore, Blobs};
pub use cache::{Cache, Checksum, Snapshot};
pub use folder::Folder;
pub use frame::{Entry, FrameBuilder, Head};
pub use guard::{Panic, judge_panic};
pub use journal::Journaled;
pub use log::{EventLog, Frames, Log};
pub use memory::MemoryLog;
pub use redb_log::RedbLog;
pub use replace::{replace_file, replace_private_file_durably};
pub use salvage::Salvage;
pub use scratch::Scratch;
pub use switch::{Staging, Switched};
pub use sync::{SyncScope, create_folder_durably, sync, sync_path};
