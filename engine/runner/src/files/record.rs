//! Hashing files, and keeping their content.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use relevo_core::internal::{FileRecord, Found, sync_path};

use super::{Baseline, Place};
use crate::{Board, Redactor};

/// Of a larger folder or glob, the other files keep only their hash.
const MOST_KEPT_FILES: usize = 1000;

pub struct Content {
    pub bytes: u64,
    pub hash: String,
    blank: bool,
    /// `None` if it is over the limit.
    whole: Option<Vec<u8>>,
}

pub fn read_content(path: &Path, keep_up_to: u64) -> io::Result<Content> {
    const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
    let (mut file, mut hasher, mut buffer) =
        (File::open(path)?, blake3::Hasher::new(), vec![0; 64 << 10]);
    let (mut whole, mut blank) = (Some(Vec::new()), true);
    loop {
        let length = file.read(&mut buffer)?;
        if length == 0 {
            return Ok(Content {
                bytes: hasher.count(),
                hash: hasher.finalize().to_string(),
                blank,
                whole,
            });
        }
        let chunk = &buffer[..length];
        blank = blank
            && chunk
                .strip_prefix(BYTE_ORDER_MARK)
                .unwrap_or(chunk)
                .iter()
                .all(u8::is_ascii_whitespace);
        hasher.update(chunk);
        whole = whole.filter(|_| hasher.count() <= keep_up_to);
        whole
            .iter_mut()
            .for_each(|whole| whole.extend_from_slice(chunk));
    }
}

/// A recorded path as it is now, or `None` if it cannot be read.
pub fn describe_file(workspace: &Path, recorded: &str) -> Option<FileRecord> {
    let file = Some(Place::new(workspace, None).locate(recorded)).filter(|file| file.is_file())?;
    let Content { bytes, hash, .. } = read_content(&file, 0).ok()?;
    Some(FileRecord {
        path: recorded.to_owned(),
        bytes,
        hash,
    })
}

pub struct Recorder<'a> {
    pub place: &'a Place,
    pub board: &'a dyn Board,
    pub redactor: &'a Redactor,
    pub file_limit: u64,
}

impl Recorder<'_> {
    /// The inner error is about a file of the card's; the outer one is the engine's own trouble.
    pub fn inputs(&self, declared: &[String]) -> io::Result<Result<Vec<FileRecord>, String>> {
        let mut records = Vec::new();
        for file in declared.iter().flat_map(|input| self.place.files(input)) {
            match read_content(&file, self.limit(records.len())) {
                Ok(content) => records.push(self.keep(&file, content)?),
                Err(error) => {
                    return Ok(Err(format!(
                        "the input {} cannot be read: {error}",
                        self.place.recorded_path(&file)
                    )));
                }
            }
        }
        Ok(Ok(records))
    }

    pub fn output(&self, declared: &str, baseline: &Baseline) -> io::Result<Found> {
        let files = self.place.files(declared);
        if files.is_empty() {
            return Ok(if self.place.locate(declared).is_dir() {
                Found::Blank
            } else {
                Found::Missing
            });
        }
        let fresh: Vec<PathBuf> = files
            .into_iter()
            .filter(|file| baseline.is_fresh(self.place, declared, file))
            .collect();
        let (mut records, mut blank) = (Vec::new(), true);
        for file in &fresh {
            let content = match read_content(file, self.limit(records.len())) {
                Ok(content) => content,
                Err(error) => return Ok(Found::Unreadable(error.to_string())),
            };
            blank &= content.blank;
            sync(file)?;
            records.push(self.keep(file, content)?);
        }
        Ok(match () {
            () if fresh.is_empty() => Found::Stale,
            () if blank => Found::Blank,
            () => Found::Fresh(records),
        })
    }

    fn limit(&self, recorded: usize) -> u64 {
        if recorded < MOST_KEPT_FILES {
            self.file_limit
        } else {
            0
        }
    }

    fn keep(&self, file: &Path, content: Content) -> io::Result<FileRecord> {
        if let Some(whole) = content
            .whole
            .filter(|whole| !self.redactor.finds_secret(whole))
        {
            self.board.keep(&whole)?;
        }
        Ok(FileRecord {
            path: self.place.recorded_path(file),
            bytes: content.bytes,
            hash: content.hash,
        })
    }
}

/// `completed` must not outlive the file that it names.
fn sync(file: &Path) -> io::Result<()> {
    for path in [file].into_iter().chain(file.parent()) {
        match sync_path(path) {
            // A folder can let us reach its files without letting us open it.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            synced => synced?,
        }
    }
    Ok(())
}
