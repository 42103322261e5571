//! From the paths that a card declares to the files on disk.
//!
//! A declared path is a file, a folder or a glob, relative to the card's folder. A file has three
//! names: where it is on disk, how the card's process would spell it, and how the log records it.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use relevo_core::internal::{
    CardSpec, composed, create_folder_in, is_own_glob, join_path, with_item_escaped,
};
use relevo_files::{Listing, Search};
use relevo_walls::Guard;

/// Where a card works.
pub struct Place {
    workspace: PathBuf,
    /// The card's folder.
    pub dir: PathBuf,
    /// The card's file, whose name is never a pattern.
    item: Option<String>,
    /// It says which links may be followed. Without one, all may.
    guard: Option<Rc<Guard>>,
}

/// Where the files of a declared path are to be looked for.
pub struct Extent {
    /// The file or folder that holds them all.
    pub top: PathBuf,
    /// What their paths from there must match, if the declared path is a glob.
    pub pattern: Option<String>,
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
            item: None,
            guard: None,
        }
    }

    /// Where this card works.
    pub fn of(workspace: &Path, fields: &CardSpec) -> Self {
        Self {
            item: fields.item().map(str::to_owned),
            ..Self::new(workspace, fields.dir.as_deref())
        }
    }

    /// Follows no link to what the guard hides.
    pub fn guarded_by(self, guard: Rc<Guard>) -> Self {
        Self {
            guard: Some(guard),
            ..self
        }
    }

    /// Where a declared path is on disk, or would be.
    pub fn locate(&self, declared: &str) -> PathBuf {
        locate(&self.dir, declared)
    }

    /// Whether a declared path is a glob. The name of a file that exists, such as `[draft].md`, is
    /// not one.
    pub fn is_pattern(&self, declared: &str) -> bool {
        self.extent(declared).pattern.is_some()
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

    /// Where to look for the files of a declared path. A part of it that names an existing folder is
    /// that folder, whatever characters it has.
    pub fn extent(&self, declared: &str) -> Extent {
        let item = self.item.as_deref();
        let whole = Extent {
            top: self.locate(declared),
            pattern: None,
        };
        if !is_own_glob(declared, item) || whole.top.exists() {
            return whole;
        }
        let mut start = 0;
        for part in declared.split_inclusive('/') {
            let end = start + part.len();
            // Braces may span several parts, none of which is a pattern alone.
            let is_wild = is_own_glob(part, item) || (part.contains('{') && !part.contains('}'));
            if is_wild && !self.locate(&declared[..end]).exists() {
                return Extent {
                    top: self.locate(&declared[..start]).components().collect(),
                    pattern: Some(with_item_escaped(&declared[start..], item)),
                };
            }
            start = end;
        }
        whole
    }

    /// All that is at a declared path.
    pub fn list(&self, declared: &str) -> Listing {
        let extent = self.extent(declared);
        let search = Search {
            top: &extent.top,
            pattern: extent.pattern.as_deref(),
            may_follow: &|link| self.guard.as_ref().is_none_or(|guard| !guard.hides(link)),
        };
        search.run()
    }

    /// The file itself, the files under a folder, or the matches of a glob, in sorted order.
    pub fn files(&self, declared: &str) -> Vec<PathBuf> {
        self.list(declared).files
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
        let extent = self.extent(output);
        let is_one_file = extent.pattern.is_none() && !output.ends_with('/');
        let folder = if is_one_file {
            self.locate(output.rsplit_once('/').map_or("", |(folder, _name)| folder))
        } else {
            extent.top
        };
        create_folder_in(&self.workspace, &folder)
    }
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
