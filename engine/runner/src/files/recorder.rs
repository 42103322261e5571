//! Turning a card's inputs and outputs into records, and keeping their content on the board.
//!
//! Every file gets a size and a hash. Its content is kept too, unless it is too large, is one of
//! very many, or holds a secret.

use std::io;
use std::path::{Path, PathBuf};

use relevo_core::internal::{FileRecord, Found, sync_path};
use relevo_files::Listing;
use relevo_walls::Guard;

use super::baseline::Baseline;
use super::content::Content;
use super::place::Place;
use crate::board::Board;
use crate::redact::Redactor;

/// Of a larger folder or glob, the other files keep only their hash.
const MOST_KEPT_FILES: usize = 1000;

/// Records the files of one attempt.
pub struct Recorder<'a> {
    pub place: &'a Place,
    pub guard: &'a Guard,
    pub board: &'a dyn Board,
    pub redactor: &'a Redactor,
    /// The size of the largest file whose content is kept.
    pub file_limit: u64,
}

impl Recorder<'_> {
    /// Records every file of these paths. The inner error is about a file of the card's, and the
    /// outer one is the engine's own trouble.
    pub fn inputs(&self, declared: &[String]) -> io::Result<Result<Vec<FileRecord>, String>> {
        let mut records = Vec::new();
        for file in declared.iter().flat_map(|input| self.files_of_input(input)) {
            match self.read(&file, records.len()) {
                Ok(content) => records.push(self.keep(&file, content)?),
                Err(error) => {
                    let input = self.place.recorded_path(&file);
                    return Ok(Err(format!("the input {input} cannot be read: {error}")));
                }
            }
        }
        Ok(Ok(records))
    }

    /// Records the files of one output that were written since the baseline.
    pub fn output(&self, declared: &str, baseline: &Baseline) -> io::Result<Found> {
        let Listing {
            mut files, gaps, ..
        } = self.place.list(declared);
        if let (true, Some(gap)) = (files.is_empty(), gaps.first()) {
            let path = self.place.recorded_path(&gap.path);
            return Ok(Found::Unreadable(format!("{path} {}", gap.cause)));
        }
        if files.is_empty() {
            let is_empty_folder = self.place.locate(declared).is_dir();
            return Ok(if is_empty_folder {
                Found::Blank
            } else {
                Found::Missing
            });
        }
        files.retain(|file| baseline.is_fresh(self.place, declared, file));
        if files.is_empty() {
            return Ok(Found::Stale);
        }
        let mut records = Vec::new();
        let mut are_all_blank = true;
        for file in &files {
            let content = match self.read(file, records.len()) {
                Ok(content) => content,
                Err(error) => return Ok(Found::Unreadable(error.to_string())),
            };
            are_all_blank &= content.is_blank;
            sync(file)?;
            records.push(self.keep(file, content)?);
        }
        if are_all_blank {
            return Ok(Found::Blank);
        }
        Ok(Found::Fresh(records))
    }

    /// What the attempt may not read is no part of a folder or a glob. If it is named by itself,
    /// reading it fails and says why.
    fn files_of_input(&self, input: &str) -> Vec<PathBuf> {
        let mut files = self.place.files(input);
        let top = self.place.extent(input).top;
        if !self.guard.hides(&top) {
            files.retain(|file| !self.guard.hides(file));
        }
        files
    }

    fn read(&self, file: &Path, files_before_it: usize) -> io::Result<Content> {
        let is_kept = files_before_it < MOST_KEPT_FILES;
        let keep_up_to = if is_kept { self.file_limit } else { 0 };
        Content::read(self.guard.open(file)?, keep_up_to)
    }

    fn keep(&self, file: &Path, content: Content) -> io::Result<FileRecord> {
        if let Some(whole) = &content.whole
            && !self.redactor.finds_secret(whole)
        {
            self.board.keep(whole)?;
        }
        Ok(FileRecord {
            path: self.place.recorded_path(file),
            bytes: content.bytes,
            hash: content.hash,
        })
    }
}

/// After a loss of power, a card must not be completed while its output is gone.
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
