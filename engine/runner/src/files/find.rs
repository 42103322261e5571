//! From the paths that a card declares to the files on disk.

use std::path::{Component, Path, PathBuf};

use relevo_core::internal::{
    CardSpec, Code, Reason, composed, create_folder_in, fixed_part, glob_matcher, is_glob,
    join_path,
};
use walkdir::WalkDir;

/// Never part of a folder or glob: they change by themselves.
const UNSEEN_FOLDERS: [&str; 2] = [".relevo", ".git"];

/// Where a card works.
pub struct Place {
    workspace: PathBuf,
    pub dir: PathBuf,
}

/// The path as the disk spells it: a Mac writes accents decomposed, and other systems keep the two forms apart.
fn locate(base: &Path, path: &str) -> PathBuf {
    let literal = base.join(path);
    if path.is_ascii() || literal.exists() {
        return literal;
    }
    Path::new(path)
        .components()
        .fold(base.to_owned(), |folder, part| {
            let wanted = composed(&part.as_os_str().to_string_lossy());
            let same = |entry: &std::fs::DirEntry| {
                composed(&entry.file_name().to_string_lossy()) == wanted
            };
            let listed = || {
                folder
                    .read_dir()
                    .ok()?
                    .flatten()
                    .find(same)
                    .map(|entry| entry.path())
            };
            let needs_search = matches!(part, Component::Normal(_)) && !folder.join(part).exists();
            needs_search
                .then(listed)
                .flatten()
                .unwrap_or_else(|| folder.join(part))
        })
}

impl Place {
    pub fn new(workspace: &Path, dir: Option<&str>) -> Self {
        Self {
            workspace: workspace.to_owned(),
            dir: dir.map_or_else(|| workspace.to_owned(), |dir| locate(workspace, dir)),
        }
    }

    pub fn locate(&self, declared: &str) -> PathBuf {
        locate(&self.dir, declared)
    }

    /// A file really called `[draft].md` is not a glob.
    pub fn is_pattern(&self, declared: &str) -> bool {
        is_glob(declared) && !self.locate(declared).exists()
    }

    /// The one form in which files are recorded.
    pub fn recorded_path(&self, file: &Path) -> String {
        let [path, workspace] =
            [file, &self.workspace].map(|path| join_path(None, &path.to_string_lossy()));
        let inside = path
            .strip_prefix(workspace.trim_end_matches('/'))
            .and_then(|rest| rest.strip_prefix('/'));
        inside.map_or_else(|| path.clone(), str::to_owned)
    }

    /// As a process in the card's folder would write it.
    pub fn spelled(&self, file: &Path) -> String {
        let relative = file
            .strip_prefix(&self.dir)
            .unwrap_or(file)
            .to_string_lossy();
        if relative.is_empty() {
            ".".to_owned()
        } else {
            relative.into_owned()
        }
    }

    /// The file itself, the files under a folder, or the matches of a glob; sorted.
    pub fn files(&self, declared: &str) -> Vec<PathBuf> {
        if !self.is_pattern(declared) {
            return files_under(&self.locate(declared), usize::MAX).collect();
        }
        let fixed = fixed_part(declared);
        let pattern = composed(declared[fixed.len()..].trim_start_matches('/'));
        let depth = if pattern.contains("**") {
            usize::MAX
        } else {
            pattern.split('/').count()
        };
        let (top, Some(matcher)) = (self.locate(fixed), glob_matcher(&pattern)) else {
            return Vec::new();
        };
        // As in a shell, `*` leaves out names that start with a dot, such as the `._` files of a Mac.
        let shows_hidden = pattern.starts_with('.') || pattern.contains("/.");
        let matches = |file: &PathBuf| {
            let name = composed(&file.strip_prefix(&top).unwrap_or(file).to_string_lossy());
            matcher.is_match(&name)
                && (shows_hidden || !name.split('/').any(|part| part.starts_with('.')))
        };
        files_under(&top, depth).filter(matches).collect()
    }

    fn has(&self, declared: &str) -> bool {
        if self.is_pattern(declared) {
            !self.files(declared).is_empty()
        } else {
            self.locate(declared).exists()
        }
    }

    pub fn make_folder_for(&self, output: &str) -> std::io::Result<()> {
        let folder = match fixed_part(output) {
            fixed if fixed != output || output.ends_with('/') => fixed,
            file => file.rsplit_once('/').map_or("", |(folder, _)| folder),
        };
        create_folder_in(&self.workspace, &self.locate(folder))
    }
}

/// Regular files only: opening a pipe or a device could block for ever.
fn files_under(top: &Path, depth: usize) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = WalkDir::new(top)
        .max_depth(depth)
        .sort_by_file_name()
        .into_iter();
    let seen = walk.filter_entry(|entry| {
        entry.depth() == 0 || !UNSEEN_FOLDERS.iter().any(|name| entry.file_name() == *name)
    });
    seen.flatten()
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.is_file())
}

/// The first thing that the card needs and that is not there. With `folder_only`, its inputs are left for later.
pub fn missing_input(workspace: &Path, fields: &CardSpec, folder_only: bool) -> Option<Reason> {
    let place = Place::new(workspace, fields.dir.as_deref());
    let message = if place.dir.is_dir() {
        let missing = fields
            .body_file
            .iter()
            .chain(&fields.inputs)
            .find(|path| !folder_only && !place.has(path))?;
        let problem = if place.is_pattern(missing) {
            "matches no file"
        } else {
            "does not exist"
        };
        format!(
            "the input {} {problem}",
            place.recorded_path(&place.dir.join(missing))
        )
    } else {
        format!(
            "its folder {} does not exist",
            place.recorded_path(&place.dir)
        )
    };
    Some(
        Reason::new(Code::InputMissing, message)
            .with_hint("put it there, or edit the card; it then goes on by itself"),
    )
}

pub fn read_body(workspace: &Path, fields: &CardSpec) -> Option<String> {
    let file = fields
        .body_file
        .as_ref()
        .map(|file| Place::new(workspace, fields.dir.as_deref()).locate(file));
    let read = file
        .filter(|file| file.is_file())
        .and_then(|file| std::fs::read(file).ok());
    read.and_then(|bytes| fields.with_its_task(Some(String::from_utf8_lossy(&bytes).into_owned())))
        .or_else(|| fields.body.clone())
}

/// The files that a path or glob stands for, as a process in that folder would write them.
pub fn expand(workspace: &Path, dir: Option<&str>, declared: &str) -> Vec<String> {
    let place = Place::new(workspace, dir);
    place
        .files(declared)
        .iter()
        .map(|file| place.spelled(file))
        .collect()
}

pub fn exists(workspace: &Path, declared: &str) -> bool {
    Place::new(workspace, None).has(declared)
}
