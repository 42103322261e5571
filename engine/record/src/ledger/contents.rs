//! Giving each touched file its content: from the last listing, or by reading the file.

use std::collections::HashMap;
use std::io;

use relevo_core::internal::NotKept;

use crate::archive::Archive;
use crate::entry::{Content, Entry};
use crate::listing::Root;

/// How many copies are looked for at each end of a listing, to find out that some have been deleted.
const SAMPLES: usize = 2;

/// How far the copying of new and changed files has got.
#[derive(Clone, Copy)]
pub struct Progress {
    /// The files that have been dealt with.
    pub done: usize,
    /// All that there are to deal with.
    pub total: usize,
}

/// Takes over the content of each evicted or erased file that has kept its size and its time.
pub fn carry_over_evicted_and_erased(
    entries: &mut [Entry],
    earlier: &HashMap<&[u8], &Entry>,
    copies_exist: bool,
) {
    for entry in entries {
        let Some(old) = earlier.get(&entry.name[..]) else {
            continue;
        };
        // Being evicted touches a file, and leaves its content as it was.
        let was_evicted = matches!(old.content, Content::Kept(_))
            && entry.content == Content::NotKept(NotKept::Evicted);
        let was_erased = old.content == Content::NotKept(NotKept::Erased);
        let may_hold = was_erased || (was_evicted && copies_exist);
        if may_hold && old.stamp.has_size_and_time_of(&entry.stamp) {
            entry.content = old.content;
        }
    }
}

/// The size of those files that the archive has.
pub fn kept_bytes(entries: &[Entry]) -> u64 {
    let kept = entries
        .iter()
        .filter(|entry| matches!(entry.content, Content::Kept(_)));
    kept.map(|entry| entry.stamp.bytes).sum()
}

/// Whether the archive still has what these entries count on, as far as a sample shows.
pub fn are_still_kept(entries: &[Entry], archive: &Archive) -> io::Result<bool> {
    let kept = entries.iter().filter_map(|entry| match entry.content {
        Content::Kept(hash) => Some(blake3::Hash::from_bytes(hash)),
        _ => None,
    });
    // The newest come last, and only those are missing from an archive that was put back from a backup.
    let newest = kept.clone().rev().take(SAMPLES);
    for hash in kept.take(SAMPLES).chain(newest) {
        if archive.blobs.get(&hash.to_hex())?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Copies the unread files for as long as there is room. Small files go first, so that videos do not
/// crowd out notes.
pub fn copy_unread(
    entries: &mut [Entry],
    root: &Root,
    archive: &Archive,
    room: Room,
    report: &dyn Fn(Progress),
) -> io::Result<()> {
    let in_use = kept_bytes(entries);
    let mut left = room.cap.saturating_sub(in_use).min(room.on_disk);

    let mut unread: Vec<_> = entries
        .iter_mut()
        .filter(|entry| entry.content == Content::Unread)
        .collect();
    unread.sort_by_key(|entry| entry.stamp.bytes);
    let total = unread.len();
    let mut added = Vec::new();
    for (done, entry) in unread.into_iter().enumerate() {
        report(Progress { done, total });
        if entry.stamp.bytes > left && entry.stamp.bytes <= archive.file_limit {
            entry.content = Content::NotKept(NotKept::OverCap);
            continue;
        }
        let path = root.locate(archive.workspace, entry.path());
        entry.content = match archive.read(&path, &entry.stamp) {
            Ok(reading) => {
                let hash = archive
                    .blobs
                    .put_unsynced(&reading.content, reading.original.as_ref())?;
                added.push(hash);
                left -= entry.stamp.bytes;
                Content::Kept(*hash.as_bytes())
            }
            Err(cause) => Content::NotKept(cause),
        };
    }
    archive.blobs.sync(&added)
}

/// How many bytes a look may keep.
#[derive(Clone, Copy)]
pub struct Room {
    /// For all the given files together.
    pub cap: u64,
    /// For those that this look adds.
    pub on_disk: u64,
}
