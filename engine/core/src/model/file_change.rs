//! What became of a file, a link or a folder between two moments.
//!
//! These are stored in lists beside the log. An event holds only a [`ChangeList`], which counts
//! them and names their list.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::omission::Unsaid;
use super::paths::composed;
use super::seq::Seq;
use super::time::Time;
use super::token::Attempt;

/// What a name in a folder stands for.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Encode, Decode, Serialize, Deserialize,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    /// A regular file.
    #[default]
    File,
    /// A symbolic link. Its content is the path that it holds.
    Link,
    /// A folder. It has no content of its own.
    Folder,
}

/// Why the record has no copy of something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum NotKept {
    /// It passes `limits.file_mib`.
    TooLarge,
    /// The record of its folder is full.
    OverCap,
    /// It holds a secret.
    Secret,
    /// Its content is only in the cloud.
    Evicted,
    /// It cannot be read.
    Unreadable,
    /// An ignore rule covers it.
    Ignored,
    /// The owner has erased it.
    Erased,
    /// It is a link to something outside the recorded folder. Only the link is kept.
    Linked,
}

/// What shows that a change is an attempt's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    /// The file is among its outputs, and among those of no attempt that ran with it.
    Output,
    /// Its client says that it wrote the file.
    Transcript,
    /// The engine wrote the file for it.
    Engine,
}

/// One change, by the event that lists it and its place in that list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ChangeId {
    /// The event.
    pub event: Seq,
    /// Counts up from 0.
    pub index: u32,
}

stored_struct! {
    /// A file, a link or a folder as it was at one moment.
    pub struct FileState {
        /// What it is.
        1 kind: FileKind,
        /// Its permissions.
        2 mode: u32,
        /// The size of its content.
        3 bytes: u64,
        /// When its content last changed.
        4 modified: Time,
        /// BLAKE3 of its content, in hex, if that was kept.
        5 hash: Option<String>,
        /// Why its content was not kept.
        6 not_kept: Option<NotKept>,
    }
}

stored_struct! {
    /// What became of one path.
    pub struct FileChange {
        /// From the workspace, or absolute if it is outside.
        1 path: String,
        /// The same as the disk spells it, if that differs.
        2 raw_path: Vec<u8>,
        /// Where it was before, if it was moved.
        3 from: Option<String>,
        /// The same as the disk spells it, if that differs.
        4 raw_from: Vec<u8>,
        /// It is absent if the file was added.
        5 before: Option<FileState>,
        /// It is absent if the file was deleted.
        6 after: Option<FileState>,
        /// Without one, the change was only made during the attempt, perhaps by a person.
        7 proof: Option<Proof>,
        /// The other attempts that could have made it.
        8 others: Vec<Attempt>,
        /// Whether it may have been made after the attempt's end, while no engine ran.
        9 may_be_later: bool,
        /// The last event at which the file was still seen as it was before.
        10 since: Seq,
        /// For a change that an undo made, those that it takes back.
        11 takes_back: Vec<ChangeId>,
    }
}

stored_struct! {
    /// What an event says of any number of changes. Folders are not counted.
    pub struct ChangeList {
        /// How many files were added.
        1 added: u32,
        /// How many have other content or other permissions.
        2 changed: u32,
        /// How many were moved.
        3 moved: u32,
        /// How many were deleted.
        4 deleted: u32,
        /// The first few of their paths.
        5 paths: Vec<String>,
        /// The hash of the whole list, which `relevo changes` shows.
        6 list: String,
    }
}

/// The four things that can become of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It is new.
    Added,
    /// It has other content or other permissions, or is of another kind.
    Changed,
    /// It has another path, and the same content.
    Moved,
    /// It is gone.
    Deleted,
}

impl Unsaid for FileKind {}

impl FileState {
    /// Whether the two have the same content. Without a hash, size and time must serve.
    pub fn has_content_of(&self, other: &Self) -> bool {
        if self.kind != other.kind {
            return false;
        }
        match (&self.hash, &other.hash) {
            _ if self.kind == FileKind::Folder => true,
            (Some(own), Some(others)) => own == others,
            _ => self.bytes == other.bytes && self.modified == other.modified,
        }
    }

    /// Whether the two have the same content and permissions, or are both absent.
    pub fn are_same(one: Option<&Self>, other: Option<&Self>) -> bool {
        match (one, other) {
            (Some(one), Some(other)) => one.has_content_of(other) && one.mode == other.mode,
            (None, None) => true,
            _ => false,
        }
    }
}

impl FileChange {
    /// A change to this path, of which nothing more is known yet.
    pub fn of(path: &Path, before: Option<FileState>, after: Option<FileState>) -> Self {
        let raw = path.as_os_str().as_bytes();
        let text = composed(&path.to_string_lossy());
        let raw_path = if text.as_bytes() == raw { &[] } else { raw };
        Self {
            path: text,
            raw_path: raw_path.to_vec(),
            before,
            after,
            ..Self::default()
        }
    }

    /// Its path as the disk spells it.
    pub fn disk_path(&self) -> PathBuf {
        on_disk(&self.path, &self.raw_path)
    }

    /// The path that it was moved from, as the disk spells it.
    pub fn disk_origin(&self) -> Option<PathBuf> {
        Some(on_disk(self.from.as_ref()?, &self.raw_from))
    }

    /// Its path and, if it was moved, the one that it had.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.path).chain(&self.from)
    }

    /// Its states before and after, as far as it has them.
    pub fn states(&self) -> impl Iterator<Item = &FileState> {
        self.before.iter().chain(&self.after)
    }

    /// What became of it.
    pub fn fate(&self) -> Fate {
        match (&self.before, &self.after) {
            _ if self.from.is_some() => Fate::Moved,
            (None, _) => Fate::Added,
            (_, None) => Fate::Deleted,
            _ => Fate::Changed,
        }
    }

    /// Whether nothing proves it an attempt's own, and the attempt was not alone or had ended.
    pub fn is_doubtful(&self) -> bool {
        self.proof.is_none() && (self.may_be_later || !self.others.is_empty())
    }

    /// Whether it was never anything but a folder.
    pub fn is_of_folder(&self) -> bool {
        self.states().all(|state| state.kind == FileKind::Folder)
    }
}

fn on_disk(text: &str, raw: &[u8]) -> PathBuf {
    if raw.is_empty() {
        return text.into();
    }
    OsStr::from_bytes(raw).into()
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for NotKept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooLarge => "it is larger than `limits.file_mib`",
            Self::OverCap => "the record of its folder is full; see `record.max_mib`",
            Self::Secret => "it holds a secret",
            Self::Evicted => "it is only in the cloud",
            Self::Unreadable => "it cannot be read",
            Self::Ignored => "it is ignored",
            Self::Erased => "it was erased",
            Self::Linked => "it is a link that leads out of the folder, so only the link is kept",
        })
    }
}
