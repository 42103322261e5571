//! A copy of the workspace, in which an attempt can run again without touching the real one.
//!
//! A *place* is a path from the top of the copy. A file of the workspace has the same place as it
//! has there, and one from outside the workspace is under `.outside`. Before anything is written, a
//! link on its way that leads out of the copy is replaced by a copy of what it points to.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use relevo_core::internal::join_path;
use relevo_core::{Error, ErrorKind, Result};
use relevo_definitions::settings::{SETTINGS_FILE, Settings};
use relevo_definitions::text::read_definition;
use relevo_definitions::workspace::{BOARD_FOLDER, OWN_FOLDER, Workspace};
use relevo_walls::{Access, Guard};
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use crate::confinement::workspace_guard;
use crate::redirect::Redirects;

/// Where the copy keeps what lies outside the workspace.
const OUTSIDE: &str = ".outside";

/// A workspace with up to this many files and folders is always copied whole.
const SMALL_WORKSPACE: usize = 2000;

/// In a partial copy, a folder's files past this many are links.
const MOST_FILES_COPIED: usize = 200;

/// A partial copy has these in full, since they say what the attempt may do.
const DEFINITIONS: [&str; 6] = [
    "agents",
    "flows",
    "skills",
    "toolboxes",
    ".claude",
    ".memory",
];

/// How much of the workspace is copied.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Whole,
    /// A folder is copied only once something is to be written in it. Until then it is a link to the
    /// real one, which the walls let the attempt read and not write.
    Declared,
}

impl Extent {
    /// The least that will do for an attempt which keeps to the files that it declares.
    pub fn least_for(workspace: &Workspace) -> Self {
        let entries = WalkDir::new(&workspace.root)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != OWN_FOLDER);
        let is_large = entries.take(SMALL_WORKSPACE + 1).count() > SMALL_WORKSPACE;
        if is_large && workspace.settings.current().confine {
            Self::Declared
        } else {
            Self::Whole
        }
    }
}

pub(super) struct Scratch {
    pub extent: Extent,
    pub root: PathBuf,
    pub redirects: Redirects,
    real: Arc<Workspace>,
    /// Says which of the real files no copy may be made of, outside their own place.
    guard: Guard,
    /// Removes the copy when it is dropped. `None` if the copy is to be kept.
    temporary: Option<TempDir>,
}

pub(super) fn cannot_copy(error: io::Error) -> Error {
    let message = format!("cannot make the scratch copy: {error}");
    Error::new(ErrorKind::Failed, message).with_hint("--dir names another place for it")
}

impl Scratch {
    /// Copies the workspace to the named folder, or else to a temporary one. The attempt can read all of
    /// today's files there, since a command may use scripts that it never declared.
    pub fn copy_of(real: Arc<Workspace>, named: Option<&Path>, extent: Extent) -> Result<Self> {
        let mut temporary = None;
        let folder = match named {
            Some(named) => make_named_folder(&real, named)?,
            None => temporary.insert(make_temporary_folder()?).path().to_owned(),
        };
        let root = folder.canonicalize().map_err(cannot_copy)?;
        let mut redirects = Redirects::default();
        redirects.add(real.root.clone(), root.clone());
        let scratch = Self {
            extent,
            root,
            redirects,
            guard: workspace_guard(&real),
            real,
            temporary,
        };
        scratch
            .copy(&scratch.real.root, &scratch.root)
            .map_err(cannot_copy)?;
        Ok(scratch)
    }

    /// The real board's store and keys, which the replayed attempt may not read either.
    pub fn real_keys(&self) -> Vec<PathBuf> {
        let real = &self.real;
        let mut keys = real.files_with_keys(&real.settings.current());
        keys.push(real.store.clone());
        keys.iter().map(|path| real.root.join(path)).collect()
    }

    /// Where the copy is, if it outlasts the replay.
    pub fn kept_in(&self) -> Option<PathBuf> {
        match self.temporary {
            Some(_) => None,
            None => Some(self.root.clone()),
        }
    }

    /// Rewrites the copy's settings so that they lead to nothing of the real board's. Call it last:
    /// the settings may be one of the recorded inputs.
    pub fn confine_settings(&self) -> io::Result<()> {
        // A workspace need not have settings, and the defaults lead nowhere outside the copy.
        let text =
            read_definition(&self.root.join(SETTINGS_FILE), SETTINGS_FILE).unwrap_or_default();
        let confined = self.redirect(&Settings::text_for_scratch(&text));
        self.put(SETTINGS_FILE, confined.as_bytes())
    }

    /// The place of a real file or folder.
    pub fn place(&self, path: &str) -> String {
        let recorded = self.real.as_recorded(path);
        if recorded.starts_with('/') {
            format!("{OUTSIDE}{recorded}")
        } else {
            recorded
        }
    }

    /// Copies a file or folder that lies outside the workspace, if it is there.
    pub fn bring_in(&self, path: &str) -> io::Result<()> {
        let from = self.real.root.join(self.real.as_recorded(path));
        let to = self.root.join(self.place(path));
        if from.exists() && !to.exists() {
            self.copy(&from, &to)?;
        }
        Ok(())
    }

    /// From now on, the full path of this file or folder is redirected to its copy. Those in the
    /// workspace are from the start.
    pub fn add_redirect(&mut self, path: &str) {
        let real = self.real.as_recorded(path);
        if real.starts_with('/') && real != "/" {
            let copy = self.root.join(self.place(path));
            self.redirects.add(real.into(), copy);
        }
    }

    /// The text, with its full paths pointing into the copy.
    pub fn redirect(&self, text: &str) -> String {
        self.redirects.apply(text)
    }

    /// Writes a file. It keeps the mode of the one that it replaces.
    pub fn put(&self, place: &str, content: &[u8]) -> io::Result<()> {
        let path = self.detach(place)?;
        let mode = match path.metadata() {
            Ok(replaced) => Some(replaced.permissions()),
            // Modes are not recorded, so a script that is gone today has lost its own.
            Err(_) if content.starts_with(b"#!") => Some(Permissions::from_mode(0o755)),
            Err(_) => None,
        };
        self.remove(place)?;
        make_parent_of(&path)?;
        fs::write(&path, content)?;
        if let Some(mode) = mode {
            fs::set_permissions(&path, mode)?;
        }
        Ok(())
    }

    /// Removes a file or a link, if one is there.
    pub fn remove(&self, place: &str) -> io::Result<()> {
        let path = self.detach(place)?;
        if path.symlink_metadata().is_ok_and(|file| !file.is_dir()) {
            fs::remove_file(path)?;
        }
        Ok(())
    }

    /// Makes a place safe to write to, and returns its full path. Each link on its way to a folder
    /// outside the copy is replaced by a copy of that folder.
    pub fn detach(&self, place: &str) -> io::Result<PathBuf> {
        let mut path = self.root.clone();
        for part in Path::new(place).components() {
            path.push(part);
            // What does not exist yet cannot lead out of the copy.
            if let Ok(target) = path.canonicalize()
                && target.is_dir()
                && !target.starts_with(&self.root)
            {
                fs::remove_file(&path)?;
                self.copy(&target, &path)?;
            }
        }
        Ok(path)
    }

    /// Copies a file, or a folder with all that is in it.
    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        let left_out = self.left_out();
        let is_wanted = |entry: &DirEntry| {
            // A `.git` that is not a folder points at another repository's data.
            let is_git_pointer = entry.file_name() == ".git" && !entry.file_type().is_dir();
            // The workspace's own are hidden in the copy as they are there. Others would be laid open.
            let is_outside_key =
                !entry.path().starts_with(&self.real.root) && self.is_hidden(entry.path());
            !is_git_pointer && !is_outside_key && left_out.iter().all(|path| path != entry.path())
        };
        let mut walk = WalkDir::new(from).into_iter().filter_entry(is_wanted);
        let mut files = 0;
        while let Some(entry) = walk.next() {
            let entry = entry?;
            let copy = match entry.path().strip_prefix(from) {
                Ok(rest) if entry.depth() > 0 => to.join(rest),
                _ => to.to_owned(),
            };
            make_parent_of(&copy)?;
            // A folder from outside may hold the workspace itself, which has its copy already.
            let copied = if entry.depth() > 0 && entry.path() == self.real.root {
                walk.skip_current_dir();
                symlink(&self.root, &copy)
            } else if self.is_left_as_link(&entry, &mut files) {
                if entry.file_type().is_dir() {
                    walk.skip_current_dir();
                }
                symlink(entry.path(), &copy)
            } else {
                self.copy_entry(&entry, &copy)
            };
            copied.map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", entry.path().display()))
            })?;
        }
        Ok(())
    }

    /// `files` counts those that have been copied.
    fn is_left_as_link(&self, entry: &DirEntry, files: &mut usize) -> bool {
        let Ok(place) = entry.path().strip_prefix(&self.real.root) else {
            return false;
        };
        let is_definition = DEFINITIONS.iter().any(|folder| place.starts_with(folder));
        if self.extent == Extent::Whole
            || entry.depth() == 0
            || is_definition
            || entry.path_is_symlink()
        {
            return false;
        }
        *files += usize::from(entry.file_type().is_file());
        entry.file_type().is_dir() || *files > MOST_FILES_COPIED
    }

    fn is_hidden(&self, path: &Path) -> bool {
        self.guard.walls().access_to(path) == Access::Hidden
    }

    /// The real board's own folders, and the copy itself.
    fn left_out(&self) -> Vec<PathBuf> {
        let real = &self.real;
        let mut folders = vec![
            real.root.join(OWN_FOLDER),
            real.store.clone(),
            self.root.clone(),
        ];
        if real.settings.current().mirror {
            folders.push(real.root.join(BOARD_FOLDER));
        }
        folders
    }

    fn copy_entry(&self, entry: &DirEntry, copy: &Path) -> io::Result<()> {
        if entry.file_type().is_dir() {
            return fs::create_dir_all(copy);
        }
        // A link that leads nowhere, or a file that has just gone, has nothing to copy.
        let Ok(target) = entry.path().canonicalize() else {
            return Ok(());
        };
        if entry.file_type().is_symlink() {
            if let Ok(within_workspace) = target.strip_prefix(&self.real.root) {
                return symlink(self.root.join(within_workspace), copy);
            }
            if self.is_hidden(&target) {
                return symlink(target, copy);
            }
            // The folder may be large, so it is copied only if something in it is to be written.
            if target.is_dir() {
                return symlink(target, copy);
            }
        }
        if target.is_file() {
            fs::copy(target, copy)?;
        }
        Ok(())
    }
}

fn make_parent_of(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) => fs::create_dir_all(folder),
        None => Ok(()),
    }
}

/// Only its owner can enter it, since the workspace may hold secrets.
fn make_temporary_folder() -> Result<TempDir> {
    tempfile::Builder::new()
        .prefix("relevo-replay-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()
        .map_err(cannot_copy)
}

fn make_named_folder(workspace: &Workspace, named: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(named).map_err(cannot_copy)?;
    // The folder may not exist yet, so links are followed in the part of its path that does.
    let normal = join_path(None, &folder.to_string_lossy());
    let mut ancestors = Path::new(&normal).ancestors();
    let existing = ancestors.find_map(|above| above.canonicalize().ok());
    if existing.is_some_and(|existing| existing.starts_with(&workspace.root)) {
        return Err(Error::invalid("the scratch copy cannot be inside the workspace").at("--dir"));
    }
    if let Ok(mut entries) = folder.read_dir()
        && entries.next().is_some()
    {
        return Err(Error::invalid(format!("{} is not empty", folder.display())).at("--dir"));
    }
    fs::create_dir_all(&folder).map_err(cannot_copy)?;
    Ok(folder)
}
