//! Folders of definitions. Each file is parsed again only when it changes, and a broken one affects no other.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use relevo_core::internal::composed;
use relevo_core::{Error, Result};
use walkdir::WalkDir;

use crate::names::unknown;
use crate::stamp::Stamp;
use crate::text::read_definition;

pub trait Definition: Sized {
    const WHAT: &str;
    /// The first has the first claim on a name.
    const FOLDERS: &[&str];
    /// `None` for a file that is not one at all, such as a README.
    fn parse(file: &str, text: &str) -> Result<Option<Self>>;
    fn name(&self) -> &str;
}

pub struct Entry<T> {
    /// From the workspace.
    pub file: String,
    /// Of a broken file: the name that it last had, or else its file's.
    pub name: String,
    pub parsed: Result<Arc<T>>,
}

type Parsed<T> = HashMap<PathBuf, (Stamp, Option<Arc<Entry<T>>>)>;

pub struct Library<T> {
    root: PathBuf,
    parsed: Mutex<Parsed<T>>,
}

pub fn stem(file: &str) -> String {
    composed(&Path::new(file).file_stem().unwrap_or_default().to_string_lossy())
}

impl<T: Definition> Library<T> {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), parsed: Mutex::default() }
    }

    pub fn entries(&self) -> Vec<Arc<Entry<T>>> {
        let mut parsed = self.parsed.lock().unwrap_or_else(PoisonError::into_inner);
        let mut earlier = std::mem::take(&mut *parsed);
        let is_shown =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let walk = |folder: &&str| {
            WalkDir::new(self.root.join(folder))
                .follow_links(true)
                .sort_by_file_name()
                .into_iter()
                .filter_entry(is_shown)
        };
        let files = T::FOLDERS.iter().flat_map(walk).flatten().filter(|entry| entry.file_type().is_file());
        let markdown = files
            .filter(|entry| entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")));
        let entry = |file: walkdir::DirEntry| {
            let stamp = Stamp::of(file.path())?;
            let entry = match earlier.remove(file.path()) {
                Some((known, entry)) if known == stamp => entry,
                changed => self.read(file.path(), changed.and_then(|(_, entry)| entry)),
            };
            parsed.insert(file.into_path(), (stamp, entry.clone()));
            entry
        };
        markdown.filter_map(entry).collect()
    }

    fn read(&self, path: &Path, before: Option<Arc<Entry<T>>>) -> Option<Arc<Entry<T>>> {
        let file = path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().into_owned();
        let parsed = read_definition(path, &file).and_then(|text| T::parse(&file, &text)).transpose()?.map(Arc::new);
        let name = parsed
            .as_ref()
            .map(|definition| composed(definition.name()))
            .ok()
            .or(before.map(|before| before.name.clone()));
        Some(Arc::new(Entry { name: name.unwrap_or_else(|| stem(&file)), file, parsed }))
    }

    /// The error says where its file is broken, or which name is nearest.
    pub fn get(&self, name: &str) -> Result<Arc<T>> {
        Self::find(&self.entries(), name)
    }

    pub fn find(entries: &[Arc<Entry<T>>], name: &str) -> Result<Arc<T>> {
        match entries.iter().find(|entry| entry.name == composed(name)) {
            Some(entry) => entry.parsed.clone(),
            None if entries.is_empty() => Err(Error::invalid(format!("unknown {} `{name}`", T::WHAT))
                .with_hint(format!("write it as {}/{name}.md", T::FOLDERS[0]))),
            None => Err(unknown(T::WHAT, name, &entries.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>())),
        }
    }
}
