//! Folders of definitions. Each file is parsed again only when it changes, and a broken one affects no other.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use relevo_core::internal::composed;
use relevo_core::{Error, Result};
use walkdir::WalkDir;

use crate::names::unknown;
use crate::settings::LiveSettings;
use crate::stamp::Stamp;
use crate::text::read_definition;

pub const TOOLBOXES: &str = "toolboxes";

pub trait Definition: Sized {
    const WHAT: &str;
    const USUAL_FILE: &str;

    /// The first has the first claim on a name. `toolboxes` are those that are switched on.
    fn files(root: &Path, toolboxes: &[String]) -> Vec<Found>;

    /// `None` for a file that is not one at all, such as a README.
    fn parse(file: &str, text: &str, prefix: &str) -> Result<Option<Self>>;

    fn name(&self) -> &str;

    fn name_by_file(file: &str) -> String {
        stem(file)
    }
}

pub struct Found {
    pub path: PathBuf,
    /// What goes before its name: `TOOLBOX:`, `SKILL/`, or nothing.
    pub prefix: String,
}

/// The folders called `name` that count, each with the prefix of the names in it.
pub fn folders(name: &str, toolboxes: &[String]) -> Vec<(String, String)> {
    let boxed = toolboxes.iter().map(|toolbox| {
        (
            format!("{TOOLBOXES}/{toolbox}/{name}"),
            format!("{toolbox}:"),
        )
    });
    [name.to_owned(), format!(".claude/{name}")]
        .into_iter()
        .map(|folder| (folder, String::new()))
        .chain(boxed)
        .collect()
}

/// In order, through links, and without hidden files.
pub fn walk(folder: &Path) -> walkdir::FilterEntry<fn(&walkdir::DirEntry) -> bool> {
    let walk = WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    walk.filter_entry(|entry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    })
}

pub fn markdown_in(folder: &Path, prefix: &str) -> Vec<Found> {
    let files = walk(folder)
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path);
    let markdown = files.filter(|path| {
        path.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
    });
    markdown
        .map(|path| Found {
            path,
            prefix: prefix.to_owned(),
        })
        .collect()
}

pub struct Entry<T> {
    /// From the workspace.
    pub file: String,
    /// Of a broken file: the name that it last had, or else its file's.
    pub name: String,
    pub parsed: Result<Arc<T>>,
}

type Parsed<T> = HashMap<(PathBuf, String), (Stamp, Option<Arc<Entry<T>>>)>;

pub struct Library<T> {
    root: PathBuf,
    settings: Arc<LiveSettings>,
    parsed: Mutex<Parsed<T>>,
}

pub fn stem(file: &str) -> String {
    composed(
        &Path::new(file)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy(),
    )
}

impl<T: Definition> Library<T> {
    pub fn new(root: &Path, settings: &Arc<LiveSettings>) -> Self {
        Self {
            root: root.to_owned(),
            settings: settings.clone(),
            parsed: Mutex::default(),
        }
    }

    pub fn entries(&self) -> Vec<Arc<Entry<T>>> {
        let mut parsed = self.parsed.lock().unwrap_or_else(PoisonError::into_inner);
        let mut earlier = std::mem::take(&mut *parsed);
        let entry = |found: Found| {
            let (stamp, key) = (
                Stamp::of(&found.path)?,
                (found.path.clone(), found.prefix.clone()),
            );
            let entry = match earlier.remove(&key) {
                Some((known, entry)) if known == stamp => entry,
                changed => self.read(&found, changed.and_then(|(_, entry)| entry)),
            };
            parsed.insert(key, (stamp, entry.clone()));
            entry
        };
        T::files(&self.root, &self.settings.current().toolboxes)
            .into_iter()
            .filter_map(entry)
            .collect()
    }

    fn read(
        &self,
        Found { path, prefix }: &Found,
        before: Option<Arc<Entry<T>>>,
    ) -> Option<Arc<Entry<T>>> {
        let file = path
            .strip_prefix(&self.root)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned();
        let parsed = read_definition(path, &file)
            .and_then(|text| T::parse(&file, &text, prefix))
            .transpose()?
            .map(Arc::new);
        let name = parsed
            .as_ref()
            .map(|definition| composed(definition.name()))
            .ok()
            .or(before.map(|before| before.name.clone()));
        Some(Arc::new(Entry {
            name: name.unwrap_or_else(|| format!("{prefix}{}", T::name_by_file(&file))),
            file,
            parsed,
        }))
    }

    /// The error says where its file is broken, or which name is nearest.
    pub fn get(&self, name: &str) -> Result<Arc<T>> {
        Self::find(&self.entries(), name).map_err(|error| match self.hint_for_toolbox(name) {
            Some(hint) => error.with_hint(hint),
            None => error,
        })
    }

    /// If the name is of a toolbox that is there but switched off.
    pub fn hint_for_toolbox(&self, name: &str) -> Option<String> {
        let toolbox = name.split(':').next().filter(|toolbox| {
            !toolbox.is_empty() && self.root.join(TOOLBOXES).join(toolbox).is_dir()
        })?;
        let is_on = self
            .settings
            .current()
            .toolboxes
            .iter()
            .any(|on| on == toolbox);
        (!is_on)
            .then(|| format!("switch that toolbox on: toolboxes = [\"{toolbox}\"] in relevo.toml"))
    }

    pub fn find(entries: &[Arc<Entry<T>>], name: &str) -> Result<Arc<T>> {
        let (exact, lowered) = (composed(name), composed(name).to_lowercase());
        match entries
            .iter()
            .find(|entry| entry.name == exact)
            .or_else(|| {
                entries
                    .iter()
                    .find(|entry| entry.name.to_lowercase() == lowered)
            }) {
            Some(entry) => entry.parsed.clone(),
            None if entries.is_empty() => {
                Err(
                    Error::invalid(format!("unknown {} `{name}`", T::WHAT)).with_hint(format!(
                        "write it as {}",
                        T::USUAL_FILE.replace("NAME", name)
                    )),
                )
            }
            None => Err(unknown(
                T::WHAT,
                name,
                &entries
                    .iter()
                    .map(|entry| entry.name.as_str())
                    .collect::<Vec<_>>(),
            )),
        }
    }
}
