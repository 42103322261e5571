//! A backup of a board, and putting one back.
//!
//! A backup is a tar file that holds, in this order: a manifest, the log, the recorded files, the
//! attempts' logs, and a mark at its end. It is written under another name and then renamed, and it
//! is unpacked and verified beside the store before it replaces anything.

mod format;
mod reading;
mod writing;

pub use format::Manifest;
pub use reading::restore;
pub use writing::write;
