//! Questions about a workspace's files that are also asked outside an attempt.

use std::path::Path;

use relevo_core::internal::{CardSpec, Code, FileRecord, Reason};
use relevo_walls::Guard;

use super::content::Content;
use super::place::Place;

/// The first thing that the card needs and that is not there. With `folder_only`, its inputs are
/// left for later.
pub fn missing_input(workspace: &Path, fields: &CardSpec, folder_only: bool) -> Option<Reason> {
    let place = Place::new(workspace, fields.dir.as_deref());
    if !place.dir.is_dir() {
        let folder = place.recorded_path(&place.dir);
        return Some(input_missing(format!("its folder {folder} does not exist")));
    }
    if folder_only {
        return None;
    }
    let mut needed = fields.body_file.iter().chain(&fields.inputs);
    let missing = needed.find(|path| !place.has(path))?;
    let problem = if place.is_pattern(missing) {
        "matches no file"
    } else {
        "does not exist"
    };
    let input = place.recorded_name(missing);
    Some(input_missing(format!("the input {input} {problem}")))
}

fn input_missing(message: String) -> Reason {
    Reason::new(Code::InputMissing, message)
        .with_hint("put it there, or edit the card; it then goes on by itself")
}

/// The text of the card's `body_file`, if it has one that can be read.
pub fn read_body_file(workspace: &Path, fields: &CardSpec, guard: &Guard) -> Option<String> {
    let declared = fields.body_file.as_ref()?;
    let file = Place::new(workspace, fields.dir.as_deref()).locate(declared);
    if !file.is_file() {
        return None;
    }
    // A file that cannot be read is reported when the attempt records its inputs.
    let bytes = guard.read(&file).ok()?;
    fields.with_its_task(Some(String::from_utf8_lossy(&bytes).into_owned()))
}

/// The files that a path or a glob stands for, as a process in the folder `dir` would write them.
pub fn expand(workspace: &Path, dir: Option<&str>, declared: &str) -> Vec<String> {
    let place = Place::new(workspace, dir);
    let files = place.files(declared);
    files.iter().map(|file| place.spelled(file)).collect()
}

/// Whether a path from the workspace exists or, if it is a glob, matches a file.
pub fn exists(workspace: &Path, declared: &str) -> bool {
    Place::new(workspace, None).has(declared)
}

/// A recorded path as it is now, or `None` if it is no file that can be read.
pub fn describe_file(workspace: &Path, recorded: &str) -> Option<FileRecord> {
    let file = Place::new(workspace, None).locate(recorded);
    if !file.is_file() {
        return None;
    }
    let Content { bytes, hash, .. } = Content::measure(&file).ok()?;
    Some(FileRecord {
        path: recorded.to_owned(),
        bytes,
        hash,
    })
}
