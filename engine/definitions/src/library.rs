//! Folders of definitions: agents, flows or skills.
//!
//! A [`Library`] lists its folders anew on each use, so an edit takes effect at once. It parses a
//! file again only when that file has changed, and a broken file affects no other.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use relevo_core::internal::composed;
use relevo_core::{Error, Result};
use relevo_files::{Listing, Search, has_placeholder};

use crate::names::unknown;
use crate::settings::LiveSettings;
use crate::stamp::Stamp;
use crate::text::read_definition;

/// The folder that holds a folder for each toolbox.
pub const TOOLBOXES: &str = "toolboxes";

/// A kind of thing that people define in one file each.
pub trait Definition: Sized {
    /// What errors call it, such as `agent`.
    const WHAT: &str;
    /// Where hints say to write one, with `NAME` for its name.
    const USUAL_FILE: &str;

    /// Its files. If two give the same name, the earlier wins. `toolboxes` are those that are
    /// switched on.
    fn files(root: &Path, toolboxes: &[String]) -> Vec<Found>;

    /// Returns `None` for a file that is no definition at all, such as a README.
    fn parse(file: &str, text: &str, prefix: &str) -> Result<Option<Self>>;

    /// With its prefix.
    fn name(&self) -> &str;

    /// The name of one whose file cannot be parsed.
    fn name_by_file(file: &str) -> String {
        stem(file)
    }
}

/// A file or a folder of definitions.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Found {
    /// An absolute path.
    pub path: PathBuf,
    /// What goes before the names in it: `TOOLBOX:`, `SKILL/`, or nothing.
    pub prefix: String,
}

/// One file of a library, whether it is sound or broken.
pub struct Entry<T> {
    /// From the workspace.
    pub file: String,
    /// A broken file keeps the name that it last had, or else takes its file's.
    pub name: String,
    /// The definition, or what is wrong with it.
    pub parsed: Result<Arc<T>>,
}

/// What a file held when it had this stamp.
struct Cached<T> {
    stamp: Stamp,
    /// `None` for a file that is no definition.
    entry: Option<Arc<Entry<T>>>,
}

/// All the definitions of one kind in a workspace.
pub struct Library<T> {
    root: PathBuf,
    settings: Arc<LiveSettings>,
    cache: Mutex<HashMap<Found, Cached<T>>>,
}

impl<T: Definition> Library<T> {
    /// Nothing is read until it is used.
    pub fn new(root: &Path, settings: &Arc<LiveSettings>) -> Self {
        Self {
            root: root.to_owned(),
            settings: settings.clone(),
            cache: Mutex::default(),
        }
    }

    /// Every definition as it is on the disk now.
    pub fn entries(&self) -> Vec<Arc<Entry<T>>> {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        // Only what is found again goes back in, so deleted files drop out.
        let mut earlier = std::mem::take(&mut *cache);
        let mut entries = Vec::new();
        for found in T::files(&self.root, &self.settings.current().toolboxes) {
            let Some(stamp) = Stamp::of(&found.path) else {
                entries.extend(self.out_of_reach(&found));
                continue;
            };
            let entry = match earlier.remove(&found) {
                Some(cached) if cached.stamp == stamp => cached.entry,
                Some(cached) => self.read(&found, cached.entry.as_deref()),
                None => self.read(&found, None),
            };
            entries.extend(entry.clone());
            cache.insert(found, Cached { stamp, entry });
        }
        entries
    }

    /// A broken entry for a file that is there and cannot be had. Any other has just been removed.
    fn out_of_reach(&self, found: &Found) -> Option<Arc<Entry<T>>> {
        let error = match found.path.try_exists() {
            _ if has_placeholder(&found.path) => Error::invalid("the file is only in the cloud")
                .with_hint("download it, and have the cloud keep this folder on the machine"),
            Err(error) => Error::invalid(format!("the file cannot be read: {error}")),
            Ok(_) => return None,
        };
        let file = found.path.strip_prefix(&self.root).unwrap_or(&found.path);
        let file = file.to_string_lossy().into_owned();
        Some(Arc::new(Entry {
            name: format!("{}{}", found.prefix, T::name_by_file(&file)),
            parsed: Err(error.at(&file)),
            file,
        }))
    }

    fn read(&self, found: &Found, before: Option<&Entry<T>>) -> Option<Arc<Entry<T>>> {
        let Found { path, prefix } = found;
        let relative = path.strip_prefix(&self.root).unwrap_or(path);
        let file = relative.to_string_lossy().into_owned();
        let parsed = read_definition(path, &file).and_then(|text| T::parse(&file, &text, prefix));
        let parsed = match parsed {
            Ok(None) => return None,
            Ok(Some(definition)) => Ok(Arc::new(definition)),
            Err(error) => Err(error),
        };
        let name = match (&parsed, before) {
            (Ok(definition), _) => composed(definition.name()),
            (Err(_), Some(before)) => before.name.clone(),
            (Err(_), None) => format!("{prefix}{}", T::name_by_file(&file)),
        };
        Some(Arc::new(Entry { file, name, parsed }))
    }

    /// The definition of this name. The error says where its file is broken, or which name is
    /// nearest.
    pub fn get(&self, name: &str) -> Result<Arc<T>> {
        Self::find(&self.entries(), name).map_err(|error| match self.hint_for_toolbox(name) {
            Some(hint) => error.with_hint(hint),
            None => error,
        })
    }

    /// Says how to switch a toolbox on, if the name is from one that is there but switched off.
    pub fn hint_for_toolbox(&self, name: &str) -> Option<String> {
        let toolbox = name.split(':').next()?;
        if toolbox.is_empty() || !self.root.join(TOOLBOXES).join(toolbox).is_dir() {
            return None;
        }
        let settings = self.settings.current();
        if settings.toolboxes.iter().any(|on| on == toolbox) {
            return None;
        }
        Some(format!(
            "switch that toolbox on: toolboxes = [\"{toolbox}\"] in relevo.toml"
        ))
    }

    /// Looks among entries that were listed earlier. Letter case matters only if two names differ
    /// in nothing else.
    pub fn find(entries: &[Arc<Entry<T>>], name: &str) -> Result<Arc<T>> {
        let exact = composed(name);
        if let Some(entry) = entries.iter().find(|entry| entry.name == exact) {
            return entry.parsed.clone();
        }
        let lowered = exact.to_lowercase();
        if let Some(entry) = entries
            .iter()
            .find(|entry| entry.name.to_lowercase() == lowered)
        {
            return entry.parsed.clone();
        }
        if entries.is_empty() {
            let file = T::USUAL_FILE.replace("NAME", name);
            let error = Error::invalid(format!("unknown {} `{name}`", T::WHAT));
            return Err(error.with_hint(format!("write it as {file}")));
        }
        let known: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
        Err(unknown(T::WHAT, name, &known))
    }
}

/// The folders called `name` that count: the workspace's, Claude Code's, and each toolbox's.
pub(crate) fn folders(root: &Path, name: &str, toolboxes: &[String]) -> Vec<Found> {
    let mut folders = Vec::new();
    for path in [root.join(name), root.join(".claude").join(name)] {
        let prefix = String::new();
        folders.push(Found { path, prefix });
    }
    for toolbox in toolboxes {
        folders.push(Found {
            path: root.join(TOOLBOXES).join(toolbox).join(name),
            prefix: format!("{toolbox}:"),
        });
    }
    folders
}

/// All that is in a folder of definitions or of memory, at any depth and without hidden files.
pub(crate) fn list(folder: &Path) -> Listing {
    let search = Search {
        top: folder,
        pattern: Some("**"),
        // No agent can write in these folders, except the memory, which is read through a guard.
        may_follow: &|_| true,
    };
    search.run()
}

/// The files of a listing, with what could not be had, so that each of those shows as broken.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let listing = list(folder);
    let mut files = listing.files;
    files.extend(listing.gaps.into_iter().map(|gap| gap.path));
    files
}

/// The `.md` files in a folder, at any depth.
pub(crate) fn markdown_in(folder: &Path, prefix: &str) -> Vec<Found> {
    let is_markdown = |path: &PathBuf| {
        path.extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
    };
    let mut paths = files_in(folder);
    // A folder among them is one that cannot be listed.
    paths.retain(|path| (is_markdown(path) && !is_numbered_copy(path)) || path.is_dir());
    let found = |path| Found {
        path,
        prefix: prefix.to_owned(),
    };
    paths.into_iter().map(found).collect()
}

/// Whether it is like `send 2.md` or `send (1).md` beside a `send.md`, which is how iCloud and Google
/// Drive name a conflict copy. People name notes so too, but hardly definitions.
pub(crate) fn is_numbered_copy(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some((original, number)) = name
        .strip_suffix(".md")
        .and_then(|stem| stem.rsplit_once(' '))
    else {
        return false;
    };
    let digits = number.trim_start_matches('(').trim_end_matches(')');
    digits.parse::<u8>().is_ok() && path.with_file_name(format!("{original}.md")).exists()
}

/// A file's name without its folder and its extension.
pub fn stem(file: &str) -> String {
    let stem = Path::new(file).file_stem().unwrap_or_default();
    composed(&stem.to_string_lossy())
}

/// Whether a file is named all in capitals, like README.md, and so is there for people to read.
pub(crate) fn is_readme(file: &str) -> bool {
    !stem(file).chars().any(char::is_lowercase)
}
