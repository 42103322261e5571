//! What the outputs were like before the work. Copies and moves keep old modification times, so those alone say little.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use relevo_core::internal::{FolderId, Time};
use serde::{Deserialize, Serialize};

use super::Place;
use super::record::read_content;

/// Some file systems stamp this coarsely, so a file changed more recently could change again unseen.
const COARSEST_STAMP_SECS: i64 = 3;

type Moment = (i64, i64);

#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    /// By the file system's clock, for outputs that are named only afterwards.
    taken: Moment,
    declared: Vec<String>,
    /// The card's folder. Once that is another one, its files are copies, with new inodes and times of change.
    #[serde(default)]
    folder: Option<FolderId>,
    files: BTreeMap<String, (Stamp, Option<String>)>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: Moment,
    modified: Moment,
}

impl Stamp {
    /// Whether `copy` can be this file copied, maybe to a disk that stamps more coarsely.
    fn is_like(&self, copy: &Self) -> bool {
        self.size == copy.size && (self.modified.0 - copy.modified.0).abs() < COARSEST_STAMP_SECS
    }
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        let (changed, modified) = (
            (file.ctime(), file.ctime_nsec()),
            (file.mtime(), file.mtime_nsec()),
        );
        Self {
            inode: file.ino(),
            size: file.size(),
            changed,
            modified,
        }
    }
}

impl Baseline {
    /// `just_written` gives the file system's idea of now.
    pub fn take(place: &Place, outputs: &[String], just_written: &Path) -> std::io::Result<Self> {
        let recent = Time::now().millis() / 1000 - COARSEST_STAMP_SECS;
        let stamped = outputs
            .iter()
            .flat_map(|output| place.files(output))
            .filter_map(|file| {
                let stamp = Stamp::from(file.metadata().ok()?);
                let hash = (stamp.changed.0 >= recent)
                    .then(|| read_content(&file, 0).ok())
                    .flatten()
                    .map(|content| content.hash);
                Some((place.recorded_path(&file), (stamp, hash)))
            });
        Ok(Self {
            taken: Stamp::from(just_written.metadata()?).changed,
            declared: outputs.to_vec(),
            folder: FolderId::of(&place.dir).ok(),
            files: stamped.collect(),
        })
    }

    /// For an attempt that took none. File stamps lag the clock by up to a tick of the kernel.
    pub fn since(start: Time) -> Self {
        let millis = start.millis() - 10;
        Self {
            taken: (millis.div_euclid(1000), millis.rem_euclid(1000) * 1_000_000),
            ..Self::default()
        }
    }

    pub fn is_fresh(&self, place: &Place, declared: &str, file: &Path) -> bool {
        let Ok(now) = file.metadata().map(Stamp::from) else {
            return false;
        };
        let is_copy = self.folder.is_some_and(|id| !id.is_at(&place.dir));
        let written = if is_copy { now.modified } else { now.changed };
        match self.files.get(&place.recorded_path(file)) {
            Some((before, _)) if is_copy && !before.is_like(&now) => true,
            Some((before, _)) if !is_copy && *before != now => true,
            Some((_, hash)) => hash.as_ref().is_some_and(|hash| {
                read_content(file, 0).is_ok_and(|content| content.hash != *hash)
            }),
            None => self.declared.iter().any(|output| output == declared) || written >= self.taken,
        }
    }
}
