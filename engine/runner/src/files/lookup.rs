//! Questions about a workspace's files that are also asked outside an attempt.

use std::path::Path;

use relevo_core::internal::{CardSpec, Code, FileRecord, Reason};
use relevo_files::{Gap, has_placeholder, is_hidden};
use relevo_walls::Guard;

use super::content::Content;
use super::place::Place;

/// The first thing that the card needs and that is not there. With `folder_only`, its inputs are
/// left for later.
pub fn missing_input(workspace: &Path, fields: &CardSpec, folder_only: bool) -> Option<Reason> {
    let place = Place::of(workspace, fields);
    if !place.dir.is_dir() {
        let folder = place.recorded_path(&place.dir);
        return Some(input_missing(format!("its folder {folder} does not exist")));
    }
    if folder_only {
        return None;
    }
    let mut needed = fields.body_file.iter().chain(&fields.inputs);
    needed
        .find_map(|input| lack_at(&place, input))
        .map(input_missing)
}

/// A card that worked from a part of its input would pass for one that had all of it.
fn lack_at(place: &Place, input: &str) -> Option<String> {
    let listing = place.list(input);
    let name = place.recorded_name(input);
    // Nobody means a `.Trash` that is closed to them when they name a folder.
    let top = place.extent(input).top;
    let is_meant = |gap: &&Gap| {
        !gap.path
            .strip_prefix(&top)
            .is_ok_and(|inside| inside.iter().any(is_hidden))
    };
    if let Some(gap) = listing.gaps.iter().find(is_meant) {
        return Some(format!(
            "the input {} {}",
            place.recorded_path(&gap.path),
            gap.cause
        ));
    }
    if place.is_pattern(input) {
        return listing
            .files
            .is_empty()
            .then(|| format!("the input {name} matches no file"));
    }
    (!top.exists()).then(|| format!("the input {name} does not exist"))
}

fn input_missing(message: String) -> Reason {
    Reason::new(Code::InputMissing, message).with_hint(
        "see that it is there and can be read, or edit the card; it then goes on by itself",
    )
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

/// Whether a path from the workspace exists or, if it is a glob, matches a file.
pub fn exists(workspace: &Path, declared: &str) -> bool {
    Place::new(workspace, None).has(declared)
}

/// Whether a recorded file is surely not there, as opposed to being out of reach or in the cloud.
pub fn is_gone(workspace: &Path, recorded: &str) -> bool {
    let file = Place::new(workspace, None).locate(recorded);
    let is_absent = match file.try_exists() {
        Ok(is_there) => !is_there,
        Err(error) => error.kind() == std::io::ErrorKind::NotADirectory,
    };
    // The disk that a linked folder is on may only be unplugged.
    let is_dangling = |folder: &Path| folder.is_symlink() && !folder.exists();
    is_absent && !has_placeholder(&file) && !file.ancestors().skip(1).any(is_dangling)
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
