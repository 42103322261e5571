//! The example workspaces, which are built into the binary.

use std::path::{Path, PathBuf};
use std::{fs, io};

use include_dir::{Dir, File, include_dir};
use relevo_core::{Error, Result};
use relevo_definitions::names::unknown;

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples");

/// Writes an example's files into a folder. If one would overwrite different content, it writes
/// none of them.
pub fn write(name: &str, target: &Path) -> Result<()> {
    let example = find(name)?;
    let mut files = Vec::new();
    for file in files_in(example) {
        let within_example = file.path().strip_prefix(name).unwrap_or(file.path());
        files.push(ExampleFile {
            path: target.join(within_example),
            content: file.contents(),
        });
    }
    if let Some(file) = files.iter().find(|file| file.would_overwrite()) {
        let message = format!("the example would overwrite {}", file.path.display());
        return Err(Error::invalid(message).with_hint("use an empty folder"));
    }
    for file in files {
        file.write().map_err(|error| {
            Error::invalid(format!("cannot write {}: {error}", file.path.display()))
        })?;
    }
    Ok(())
}

/// Every file under an embedded folder, at any depth.
pub fn files_in<'a>(folder: &'a Dir) -> Vec<&'a File<'a>> {
    let deeper = folder.dirs().flat_map(files_in);
    folder.files().chain(deeper).collect()
}

fn find(name: &str) -> Result<&'static Dir<'static>> {
    let mut names = Vec::new();
    for example in EXAMPLES.dirs() {
        match example.path().to_str() {
            Some(found) if found == name => return Ok(example),
            other => names.extend(other),
        }
    }
    Err(unknown("example", name, &names))
}

/// A file of an example, with where it is to go.
struct ExampleFile {
    path: PathBuf,
    content: &'static [u8],
}

impl ExampleFile {
    fn would_overwrite(&self) -> bool {
        let is_taken = self.path.symlink_metadata().is_ok();
        is_taken && !fs::read(&self.path).is_ok_and(|present| present == self.content)
    }

    fn write(&self) -> io::Result<()> {
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::write(&self.path, self.content)
    }
}
