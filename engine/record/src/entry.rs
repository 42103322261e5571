//! One file, link or folder, in the compact form of which a ledger holds a great many.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bincode::{Decode, Encode};
use relevo_core::internal::{FileKind, FileState, NotKept, Time};

const NANOS_IN_A_MILLI: i64 = 1_000_000;
const NANOS_IN_A_SECOND: i64 = 1_000_000_000;
/// The times of files lag the clock by up to a tick of the kernel.
const FINE_TICK_MS: i64 = 20;
/// The longest tick of a file system that keeps only whole seconds.
const COARSE_TICK_MS: i64 = 3000;

/// What the file system says of an entry. If that is the same at two looks, so is the content.
#[derive(Clone, Copy, PartialEq, Encode, Decode)]
pub struct Stamp {
    pub kind: FileKind,
    pub mode: u32,
    pub bytes: u64,
    inode: u64,
    modified_nanos: i64,
    /// No program can set this time.
    changed_nanos: i64,
}

/// What is known of an entry's content.
#[derive(Clone, Copy, PartialEq, Encode, Decode)]
pub enum Content {
    /// It is a folder.
    None,
    /// It is still to be read.
    Unread,
    Kept([u8; blake3::OUT_LEN]),
    NotKept(NotKept),
}

#[derive(Encode, Decode)]
pub struct Entry {
    /// From the root, as the disk spells it. It is empty for the root itself.
    pub name: Vec<u8>,
    pub stamp: Stamp,
    pub content: Content,
}

impl Stamp {
    /// `None` for a socket, a pipe or a device, which hold nothing to keep.
    pub fn of(found: &Metadata) -> Option<Self> {
        let (kind, mode, bytes) = if found.is_file() {
            // The set-id bits are left out, so that an undo never makes such a program.
            (FileKind::File, found.mode() & 0o777, found.len())
        } else if found.is_dir() {
            (FileKind::Folder, found.mode() & 0o7777, 0)
        } else if found.is_symlink() {
            (FileKind::Link, 0, found.len())
        } else {
            return None;
        };
        Some(Self {
            kind,
            mode,
            bytes,
            inode: found.ino(),
            modified_nanos: nanos(found.mtime(), found.mtime_nsec()),
            changed_nanos: nanos(found.ctime(), found.ctime_nsec()),
        })
    }

    /// When its content, its name or its permissions last changed.
    pub fn changed(&self) -> Time {
        Time::from_millis(self.changed_nanos / NANOS_IN_A_MILLI)
    }

    /// Whether it could have changed again after a look at that time, and kept this stamp.
    pub fn is_too_close_to(&self, look: Time) -> bool {
        let is_coarse = self.changed_nanos % NANOS_IN_A_SECOND == 0;
        let tick = if is_coarse {
            COARSE_TICK_MS
        } else {
            FINE_TICK_MS
        };
        self.changed().millis() + tick >= look.millis()
    }

    /// Whether its size and its time of writing are the other's.
    pub fn has_size_and_time_of(&self, other: &Self) -> bool {
        self.bytes == other.bytes && self.modified_nanos == other.modified_nanos
    }

    /// The form in which events list it.
    pub fn state(&self, content: Content) -> FileState {
        let mut state = FileState {
            kind: self.kind,
            mode: self.mode,
            bytes: self.bytes,
            modified: Time::from_millis(self.modified_nanos / NANOS_IN_A_MILLI),
            ..FileState::default()
        };
        match content {
            Content::Kept(hash) => state.hash = Some(blake3::Hash::from_bytes(hash).to_string()),
            Content::NotKept(cause) => state.not_kept = Some(cause),
            Content::None | Content::Unread => {}
        }
        state
    }
}

impl Entry {
    pub fn path(&self) -> &Path {
        as_path(&self.name)
    }

    pub fn state(&self) -> FileState {
        self.stamp.state(self.content)
    }

    /// Whether nothing that the record tells of differs.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_untouched = self.stamp == other.stamp && self.content == other.content;
        is_untouched || FileState::are_same(Some(&self.state()), Some(&other.state()))
    }
}

pub fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

fn nanos(seconds: i64, nanos: i64) -> i64 {
    seconds
        .saturating_mul(NANOS_IN_A_SECOND)
        .saturating_add(nanos)
}

/// Whether only the cloud has its content, so that reading or listing it would fetch it.
#[cfg(target_os = "macos")]
pub fn is_evicted(found: &Metadata) -> bool {
    const SF_DATALESS: u32 = 0x4000_0000;
    std::os::macos::fs::MetadataExt::st_flags(found) & SF_DATALESS != 0
}

/// Linux has no mark for a file that only the cloud has.
#[cfg(not(target_os = "macos"))]
pub fn is_evicted(_found: &Metadata) -> bool {
    false
}
