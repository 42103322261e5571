//! What the outputs were like before the work, to tell afterwards which of them it wrote.
//!
//! Copies and moves keep old modification times, so those alone say little. A file counts as
//! written if its inode, its size or either of its times differs. A file that had changed only just
//! before is hashed too, since it could change again within one tick of the disk's clock.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use relevo_core::internal::{FolderId, Time};
use serde::{Deserialize, Serialize};

use super::content::Content;
use super::place::Place;

/// The longest tick of any file system's clock.
const COARSEST_STAMP_SECS: i64 = 3;
/// The times of files lag the clock by up to a tick of the kernel.
const KERNEL_TICK_MS: i64 = 10;

/// Whole seconds since the epoch, and nanoseconds. It is stored as a pair.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
struct Moment(i64, i64);

impl Moment {
    fn from_millis(millis: i64) -> Self {
        Self(millis.div_euclid(1000), millis.rem_euclid(1000) * 1_000_000)
    }

    fn secs(self) -> i64 {
        self.0
    }
}

/// What the file system says of a file.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    inode: u64,
    size: u64,
    /// When its content or its metadata last changed. No program can set this.
    changed: Moment,
    /// When its content last changed. A copy may keep this.
    modified: Moment,
}

impl Stamp {
    /// Whether `copy` can be a copy of this file, maybe on a disk with a coarser clock.
    fn is_like(&self, copy: &Self) -> bool {
        let secs_apart = (self.modified.secs() - copy.modified.secs()).abs();
        self.size == copy.size && secs_apart < COARSEST_STAMP_SECS
    }
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.size(),
            changed: Moment(file.ctime(), file.ctime_nsec()),
            modified: Moment(file.mtime(), file.mtime_nsec()),
        }
    }
}

/// A file's stamp, and its hash if it had only just changed. It is stored as a pair.
#[derive(Serialize, Deserialize)]
struct Before(Stamp, Option<String>);

/// The state of a card's outputs at one moment.
#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    /// That moment by the file system's clock, for outputs that are named only afterwards.
    taken: Moment,
    /// The outputs whose files were listed.
    declared: Vec<String>,
    /// The card's folder. Once that is another one, its files are copies.
    #[serde(default)]
    folder: Option<FolderId>,
    /// The files that existed, by their recorded paths.
    files: BTreeMap<String, Before>,
}

impl Baseline {
    /// Notes the outputs as they are. `just_written` gives the file system's idea of now.
    pub fn take(place: &Place, outputs: &[String], just_written: &Path) -> io::Result<Self> {
        let taken = Stamp::from(just_written.metadata()?).changed;
        let recently = Time::now().millis() / 1000 - COARSEST_STAMP_SECS;
        let mut files = BTreeMap::new();
        for file in outputs.iter().flat_map(|output| place.files(output)) {
            // It has been removed since it was listed.
            let Ok(metadata) = file.metadata() else {
                continue;
            };
            let stamp = Stamp::from(metadata);
            let mut hash = None;
            if stamp.changed.secs() >= recently {
                // A file that cannot be read is judged by its stamp alone.
                hash = Content::measure(&file).ok().map(|content| content.hash);
            }
            files.insert(place.recorded_path(&file), Before(stamp, hash));
        }
        Ok(Self {
            taken,
            declared: outputs.to_vec(),
            // A missing folder is reported by the step that needs it.
            folder: FolderId::of(&place.dir).ok(),
            files,
        })
    }

    /// For an attempt that took no baseline: whatever has changed since its start is fresh.
    pub fn since(start: Time) -> Self {
        Self {
            taken: Moment::from_millis(start.millis() - KERNEL_TICK_MS),
            ..Self::default()
        }
    }

    /// Whether `file`, which belongs to the output `declared`, was written after the baseline.
    pub fn is_fresh(&self, place: &Place, declared: &str, file: &Path) -> bool {
        let Ok(now) = file.metadata().map(Stamp::from) else {
            return false;
        };
        // Copying gives every file a new inode and a new time of change.
        let is_copy = self.folder.is_some_and(|id| !id.is_at(&place.dir));
        let Some(Before(stamp, hash)) = self.files.get(&place.recorded_path(file)) else {
            let was_absent = self.declared.iter().any(|output| output == declared);
            let written = if is_copy { now.modified } else { now.changed };
            return was_absent || written >= self.taken;
        };
        let looks_the_same = if is_copy {
            stamp.is_like(&now)
        } else {
            *stamp == now
        };
        if !looks_the_same {
            return true;
        }
        let Some(hash) = hash else {
            return false;
        };
        Content::measure(file).is_ok_and(|content| content.hash != *hash)
    }
}
