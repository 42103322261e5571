//! A copy of the workspace in which an attempt can run again without touching the real one.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use relevo_definitions::settings::{SETTINGS_FILE, Settings};
use relevo_definitions::text::read_definition;
use relevo_definitions::workspace::{BOARD_FOLDER, OWN_FOLDER, Workspace};
use walkdir::WalkDir;

use relevo_host::redirect::Redirects;

/// Where the copy keeps what lies outside the workspace.
const OUTSIDE: &str = ".outside";

pub struct Scratch {
    pub root: PathBuf,
    pub redirects: RefCell<Redirects>,
    real: Arc<Workspace>,
}

impl Scratch {
    /// `root` is empty. It gets today's files, since a command may use scripts that it never declared.
    pub fn copy_of(real: Arc<Workspace>, root: &Path) -> io::Result<Self> {
        let root = root.canonicalize()?;
        let mut redirects = Redirects::default();
        redirects.add(real.root.clone(), root.clone());
        let scratch = Self {
            redirects: RefCell::new(redirects),
            root,
            real,
        };
        scratch
            .copy(&scratch.real.root, &scratch.root)
            .map(|()| scratch)
    }

    /// Call last: the settings may be one of the recorded inputs.
    pub fn confine_settings(&self) -> io::Result<()> {
        let settings =
            read_definition(&self.root.join(SETTINGS_FILE), SETTINGS_FILE).unwrap_or_default();
        self.put(
            SETTINGS_FILE,
            self.redirect(&Settings::text_for_scratch(&settings))
                .as_bytes(),
        )
    }

    /// From the real workspace to the same place in the copy. Both are as files are recorded.
    pub fn place(&self, path: &str) -> String {
        match self.real.as_recorded(path) {
            outside if outside.starts_with('/') => format!("{OUTSIDE}{outside}"),
            inside => inside,
        }
    }

    /// Copies a file or folder that lies outside the workspace, if it is there.
    pub fn bring_in(&self, path: &str) -> io::Result<()> {
        let (from, to) = (
            self.real.root.join(self.real.as_recorded(path)),
            self.root.join(self.place(path)),
        );
        if from.exists() && !to.exists() {
            self.copy(&from, &to)
        } else {
            Ok(())
        }
    }

    /// From now on, the full path of this file or folder outside the workspace leads to its copy too.
    pub fn stand_in_for(&self, path: &str) {
        let real = self.real.as_recorded(path);
        if real.len() > 1 && real.starts_with('/') {
            let copy = self.root.join(self.place(path));
            self.redirects.borrow_mut().add(real.into(), copy);
        }
    }

    pub fn redirect(&self, text: &str) -> String {
        self.redirects.borrow().apply(text)
    }

    pub fn put(&self, place: &str, content: &[u8]) -> io::Result<()> {
        let path = self.own_path(place)?;
        let mode = path.metadata().ok().map(|file| file.permissions());
        self.remove(place)?;
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, content))?;
        // A script that is gone has lost its mode, which is not recorded.
        let as_script = content
            .starts_with(b"#!")
            .then(|| std::os::unix::fs::PermissionsExt::from_mode(0o755));
        mode.or(as_script)
            .map_or(Ok(()), |mode| fs::set_permissions(&path, mode))
    }

    pub fn remove(&self, place: &str) -> io::Result<()> {
        let path = self.own_path(place)?;
        if path.symlink_metadata().is_ok_and(|file| !file.is_dir()) {
            fs::remove_file(path)
        } else {
            Ok(())
        }
    }

    /// A folder on the way that is a link out of the copy is first replaced by a copy of what it points to.
    pub fn own_path(&self, place: &str) -> io::Result<PathBuf> {
        let mut folder = self.root.clone();
        for part in Path::new(place).components() {
            folder.push(part);
            if let Some(target) = folder
                .canonicalize()
                .ok()
                .filter(|target| target.is_dir() && !target.starts_with(&self.root))
            {
                fs::remove_file(&folder).and_then(|()| self.copy(&target, &folder))?;
            }
        }
        Ok(folder)
    }

    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        let real = &self.real;
        let board = real
            .settings
            .current()
            .mirror
            .then(|| real.root.join(BOARD_FOLDER));
        let left_out: Vec<_> = [
            real.root.join(OWN_FOLDER),
            real.store.clone(),
            self.root.clone(),
        ]
        .into_iter()
        .chain(board)
        .collect();
        // A `.git` that is a file points at another repository's data.
        let is_wanted = |entry: &walkdir::DirEntry| {
            !left_out.iter().any(|path| path == entry.path())
                && (entry.file_name() != ".git" || entry.file_type().is_dir())
        };
        let mut walk = WalkDir::new(from).into_iter().filter_entry(is_wanted);
        while let Some(entry) = walk.next() {
            let entry = entry?;
            let copy = entry
                .path()
                .strip_prefix(from)
                .ok()
                .filter(|_| entry.depth() > 0)
                .map_or(to.to_owned(), |rest| to.join(rest));
            copy.parent().map_or(Ok(()), fs::create_dir_all)?;
            let copied = match entry.path().canonicalize() {
                _ if entry.depth() > 0 && entry.path() == real.root => {
                    walk.skip_current_dir();
                    std::os::unix::fs::symlink(&self.root, &copy)
                }
                _ if entry.file_type().is_dir() => fs::create_dir_all(&copy),
                Ok(target)
                    if entry.file_type().is_symlink()
                        && (target.is_dir() || target.starts_with(&real.root)) =>
                {
                    std::os::unix::fs::symlink(
                        target
                            .strip_prefix(&real.root)
                            .map_or(target.clone(), |rest| self.root.join(rest)),
                        &copy,
                    )
                }
                Ok(target) if target.is_file() => fs::copy(target, &copy).map(drop),
                _ => Ok(()),
            };
            copied.map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", entry.path().display()))
            })?;
        }
        Ok(())
    }
}
