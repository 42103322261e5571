//! From the paths that a card declares to the files on disk.
//!
//! A declared path is a file, a folder or a glob, relative to the card's folder. A file has three
//! names: where it is on disk, how the card's process would spell it, and how the log records it.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};

use relevo_core::internal::{
    composed, create_folder_in, fixed_part, glob_matcher, is_glob, join_path,
};
use walkdir::{DirEntry, WalkDir};

/// These are never part of a folder or a glob, because they change by themselves.
const UNSEEN_FOLDERS: [&str; 2] = [".relevo", ".git"];

/// Where a card works.
pub struct Place {
    workspace: PathBuf,
    /// The card's folder.
    pub dir: PathBuf,
}

/// Where the files of a declared path are to be looked for.
pub struct Extent<'a> {
    /// The file or folder that holds them all.
    pub top: PathBuf,
    /// What their paths from there must match, if the declared path is a glob.
    pattern: Option<&'a str>,
}

impl Extent<'_> {
    /// A walk that goes no deeper than a match can lie.
    ///
    /// It is a plain walk, without the rules of `.gitignore`: outputs are often ignored by git.
    pub fn walk(&self) -> WalkDir {
        let walk = WalkDir::new(&self.top);
        match self.pattern {
            Some(pattern) if !pattern.contains("**") => walk.max_depth(pattern.split('/').count()),
            _ => walk,
        }
    }

    /// Regular files only, since opening a pipe or a device could block for ever.
    fn all_files(&self) -> impl Iterator<Item = PathBuf> {
        let is_seen = |entry: &DirEntry| {
            entry.depth() == 0 || !UNSEEN_FOLDERS.iter().any(|name| entry.file_name() == *name)
        };
        let entries = self
            .walk()
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_seen);
        // As for a shell's glob, a folder that is missing or cannot be read holds no files.
        let paths = entries.flatten().map(DirEntry::into_path);
        paths.filter(|path| path.is_file())
    }
}

impl Place {
    /// `dir` is the card's folder, from the workspace. Without one it works in the workspace.
    pub fn new(workspace: &Path, dir: Option<&str>) -> Self {
        let dir = match dir {
            Some(dir) => locate(workspace, dir),
            None => workspace.to_owned(),
        };
        Self {
            workspace: workspace.to_owned(),
            dir,
        }
    }

    /// Where a declared path is on disk, or would be.
    pub fn locate(&self, declared: &str) -> PathBuf {
        locate(&self.dir, declared)
    }

    /// Whether a declared path is a glob. The name of a file that exists, such as `[draft].md`, is
    /// not one.
    pub fn is_pattern(&self, declared: &str) -> bool {
        is_glob(declared) && !self.locate(declared).exists()
    }

    /// The one form in which a file is recorded: from the workspace, or in full if it is outside.
    pub fn recorded_path(&self, file: &Path) -> String {
        let path = join_path(None, &file.to_string_lossy());
        let workspace = join_path(None, &self.workspace.to_string_lossy());
        if let Some(rest) = path.strip_prefix(workspace.trim_end_matches('/'))
            && let Some(inside) = rest.strip_prefix('/')
        {
            return inside.to_owned();
        }
        path
    }

    /// The recorded form of a path that is relative to the card's folder.
    pub fn recorded_name(&self, relative: &str) -> String {
        self.recorded_path(&self.dir.join(relative))
    }

    /// A file's path as a process in the card's folder would write it.
    pub fn spelled(&self, file: &Path) -> String {
        let relative = file.strip_prefix(&self.dir).unwrap_or(file);
        if relative.as_os_str().is_empty() {
            return ".".to_owned();
        }
        relative.to_string_lossy().into_owned()
    }

    /// Where to look for the files of a declared path.
    pub fn extent<'a>(&self, declared: &'a str) -> Extent<'a> {
        if !self.is_pattern(declared) {
            return Extent {
                top: self.locate(declared),
                pattern: None,
            };
        }
        let fixed = fixed_part(declared);
        let pattern = declared[fixed.len()..].trim_start_matches('/');
        Extent {
            top: self.locate(fixed),
            pattern: Some(pattern),
        }
    }

    /// The file itself, the files under a folder, or the matches of a glob, in sorted order.
    pub fn files(&self, declared: &str) -> Vec<PathBuf> {
        let extent = self.extent(declared);
        let Some(pattern) = extent.pattern else {
            return extent.all_files().collect();
        };
        let Some(matcher) = glob_matcher(&composed(pattern)) else {
            return Vec::new();
        };
        // As in a shell, `*` leaves out names that start with a dot, such as a Mac's `._` files.
        let shows_hidden = pattern.starts_with('.') || pattern.contains("/.");
        let mut matches = Vec::new();
        for file in extent.all_files() {
            let inside = file.strip_prefix(&extent.top).unwrap_or(&file);
            let is_shown = shows_hidden || !inside.iter().any(is_hidden);
            if is_shown && matcher.is_match(composed(&inside.to_string_lossy())) {
                matches.push(file);
            }
        }
        matches
    }

    /// Whether a declared path exists or, if it is a glob, matches a file.
    pub fn has(&self, declared: &str) -> bool {
        if self.is_pattern(declared) {
            return !self.files(declared).is_empty();
        }
        self.locate(declared).exists()
    }

    /// Makes the folder that an output goes in, so that the work need not.
    pub fn make_folder_for(&self, output: &str) -> io::Result<()> {
        let fixed = fixed_part(output);
        let is_one_file = fixed == output && !output.ends_with('/');
        let folder = if is_one_file {
            output.rsplit_once('/').map_or("", |(folder, _name)| folder)
        } else {
            fixed
        };
        create_folder_in(&self.workspace, &self.locate(folder))
    }
}

/// Whether the name of a file or folder starts with a dot.
pub fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// The path as the disk spells it. A Mac writes accents decomposed, and other systems take the two
/// forms for different names.
fn locate(base: &Path, path: &str) -> PathBuf {
    let literal = base.join(path);
    if path.is_ascii() || literal.exists() {
        return literal;
    }
    let mut located = base.to_owned();
    for part in Path::new(path).components() {
        if let Component::Normal(name) = part
            && !located.join(name).exists()
            && let Some(entry) = entry_spelled_otherwise(&located, name)
        {
            located = entry;
        } else {
            located.push(part);
        }
    }
    located
}

/// The entry of `folder` whose name differs from this one only in the form of its accents.
fn entry_spelled_otherwise(folder: &Path, name: &OsStr) -> Option<PathBuf> {
    let wanted = composed(&name.to_string_lossy());
    // If the folder cannot be listed, the caller keeps the name as it was declared.
    for entry in folder.read_dir().ok()?.flatten() {
        if composed(&entry.file_name().to_string_lossy()) == wanted {
            return Some(entry.path());
        }
    }
    None
}
