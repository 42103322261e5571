//! Walking a folder for the files that a path or a glob stands for.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{DirEntry, FileType};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use globset::GlobMatcher;
use relevo_core::internal::{composed, glob_matcher};

use crate::names::{
    behind_placeholder, has_placeholder, is_conflict_copy, is_hidden, is_temporary,
};

/// These are never part of a folder or a glob, because they change by themselves.
const UNSEEN_FOLDERS: [&str; 2] = [".relevo", ".git"];

/// What to list. It does not read `.gitignore`, since outputs are often ignored by git.
pub struct Search<'a> {
    /// A file, or the folder that holds them all.
    pub top: &'a Path,
    /// What their paths from there must match. As in a shell, `*` leaves out names that start with a
    /// dot. Without a pattern, every file counts.
    pub pattern: Option<&'a str>,
    /// Whether a link that is met on the way may be followed.
    pub may_follow: &'a dyn Fn(&Path) -> bool,
}

/// What a search found. Each list is sorted.
#[derive(Default)]
pub struct Listing {
    /// Only regular files, since opening a pipe or a device could block for ever.
    pub files: Vec<PathBuf>,
    /// What belongs among the files, or may hold some, and cannot be had.
    pub gaps: Vec<Gap>,
    /// What would be among the files if it were not a sync client's conflict copy.
    pub conflicts: Vec<PathBuf>,
    /// The folders that were listed.
    pub folders: Vec<PathBuf>,
}

/// A file or a folder that is there, and cannot be had.
pub struct Gap {
    /// Where it is.
    pub path: PathBuf,
    /// Why it cannot be had.
    pub cause: Cause,
}

/// Why a file or a folder cannot be had.
pub enum Cause {
    /// The system refuses.
    Unreadable(io::Error),
    /// The cloud has left a placeholder for it.
    Evicted,
    /// Its name cannot be put in a card.
    NotUnicode,
}

/// A search that is under way.
struct Walk<'a> {
    search: &'a Search<'a>,
    real_top: PathBuf,
    /// Set if any path will do. That needs no matcher, which is costly to make.
    matches_all: bool,
    matcher: Option<GlobMatcher>,
    /// One for each level of the pattern, down to the first `**`.
    levels: Vec<Option<GlobMatcher>>,
    /// For each of those, whether it starts with a wildcard, which takes no name with a leading dot.
    levels_without_hidden: Vec<bool>,
    /// Whether a match can lie deeper than those.
    is_unbounded: bool,
    shows_hidden: bool,
    /// Set if the pattern asks for such files, as `*.tmp` does.
    shows_temporary: bool,
    /// The real folders that links have led to.
    linked: HashSet<PathBuf>,
    to_list: Vec<PathBuf>,
    listing: Listing,
}

impl Search<'_> {
    /// Lists what is there now. A top that does not exist holds nothing.
    pub fn run(&self) -> Listing {
        let mut listing = Listing::default();
        let top = self.top.to_owned();
        match self.top.metadata() {
            Ok(found) if found.is_dir() => return Walk::new(self).finish(),
            Ok(found) if found.is_file() && self.pattern.is_none() => listing.files.push(top),
            Ok(_) => {}
            Err(_) if has_placeholder(self.top) => listing.add_gap(top, Cause::Evicted),
            Err(error) => listing.add_error(top, error),
        }
        listing
    }
}

impl Listing {
    /// The files by their names as text. One whose name is not Unicode becomes a gap.
    pub fn require_unicode(mut self) -> Self {
        let (files, odd) = self
            .files
            .into_iter()
            .partition(|file| file.to_str().is_some());
        self.files = files;
        for path in odd {
            self.add_gap(path, Cause::NotUnicode);
        }
        self
    }

    fn add_gap(&mut self, path: PathBuf, cause: Cause) {
        self.gaps.push(Gap { path, cause });
    }

    /// What is not there is no gap.
    fn add_error(&mut self, path: PathBuf, error: io::Error) {
        if !matches!(
            error.kind(),
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
        ) {
            self.add_gap(path, Cause::Unreadable(error));
        }
    }
}

impl<'a> Walk<'a> {
    fn new(search: &'a Search<'a>) -> Self {
        let pattern = composed(search.pattern.unwrap_or("**"));
        let parts: Vec<_> = pattern.split('/').collect();
        let bounded = parts.iter().take_while(|part| !part.contains("**"));
        let matches_all = pattern == "**";
        let matcher = if matches_all {
            None
        } else {
            glob_matcher(&pattern)
        };
        Self {
            search,
            real_top: search.top.canonicalize().unwrap_or_default(),
            matches_all,
            matcher,
            levels: bounded.clone().map(|part| glob_matcher(part)).collect(),
            levels_without_hidden: bounded.map(|part| part.starts_with(['*', '?'])).collect(),
            is_unbounded: pattern.contains("**"),
            shows_hidden: search.pattern.is_none()
                || parts.iter().any(|part| part.starts_with('.')),
            shows_temporary: parts.last().is_some_and(|last| is_temporary(last)),
            linked: HashSet::new(),
            to_list: vec![PathBuf::new()],
            listing: Listing::default(),
        }
    }

    fn finish(mut self) -> Listing {
        while let Some(inside) = self.to_list.pop() {
            let folder: PathBuf = self.search.top.iter().chain(&inside).collect();
            match self.list(&folder, &inside) {
                Ok(()) => self.listing.folders.push(folder),
                Err(error) => self.listing.add_error(folder, error),
            }
        }
        let mut listing = self.listing;
        listing.files.sort_unstable();
        listing.conflicts.sort_unstable();
        listing.folders.sort_unstable();
        listing
            .gaps
            .sort_unstable_by(|one, other| one.path.cmp(&other.path));
        listing
    }

    fn list(&mut self, folder: &Path, inside: &Path) -> io::Result<()> {
        let mut entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
        if self.levels_without_hidden.get(inside.iter().count()) == Some(&true) {
            let is_of_note = |name: &OsStr| !is_hidden(name) || behind_placeholder(name).is_some();
            entries.retain(|entry| is_of_note(&entry.file_name()));
        }
        // Of two links to one folder, the same must be followed each time.
        entries.sort_by_cached_key(DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name();
            if let Some(evicted) = behind_placeholder(&name) {
                let path = folder.join(evicted);
                if self.is_shown(evicted) && self.matches(&inside.join(evicted)) && !path.exists() {
                    self.listing.add_gap(path, Cause::Evicted);
                }
            } else if self.is_shown(&name) {
                self.add(folder.join(&name), inside.join(&name), entry.file_type()?);
            }
        }
        Ok(())
    }

    fn add(&mut self, path: PathBuf, inside: PathBuf, mut kind: FileType) {
        let is_link = kind.is_symlink();
        if is_link {
            if !self.matches(&inside) && !self.may_hold_a_match(&inside) {
                return;
            }
            kind = match path.metadata() {
                Ok(target) if (self.search.may_follow)(&path) => target.file_type(),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    return self.listing.add_error(path, error);
                }
                // It is forbidden, or leads nowhere.
                _ => return,
            };
        }
        let is_wanted = if kind.is_dir() {
            self.may_hold_a_match(&inside) && (!is_link || self.claim_link_target(&path))
        } else {
            kind.is_file() && self.matches(&inside)
        };
        if !is_wanted {
            return;
        }
        if is_conflict_copy(&path.file_name().unwrap_or_default().to_string_lossy()) {
            self.listing.conflicts.push(path);
        } else if kind.is_dir() {
            self.to_list.push(inside);
        } else {
            self.listing.files.push(path);
        }
    }

    /// Returns whether to follow the link, and if so notes its target as taken.
    ///
    /// A link that leads back up would make a circle, and one to a folder that is listed anyway would
    /// give each of its files a second name.
    fn claim_link_target(&mut self, link: &Path) -> bool {
        let (Ok(target), Some(Ok(here))) =
            (link.canonicalize(), link.parent().map(Path::canonicalize))
        else {
            return false;
        };
        let leads_up = here.starts_with(&target) || self.real_top.starts_with(&target);
        let takes_every_folder = self.is_unbounded && self.levels.is_empty();
        let is_listed_anyway = takes_every_folder
            && target
                .strip_prefix(&self.real_top)
                .is_ok_and(|inside| inside.iter().all(|name| self.is_shown(name)));
        !leads_up && !is_listed_anyway && self.linked.insert(target)
    }

    fn is_shown(&self, name: &OsStr) -> bool {
        (self.shows_hidden || !is_hidden(name))
            && UNSEEN_FOLDERS.iter().all(|unseen| name != *unseen)
            && (self.shows_temporary || !is_temporary(&name.to_string_lossy()))
    }

    fn matches(&self, inside: &Path) -> bool {
        match &self.matcher {
            Some(matcher) => matcher.is_match(composed(&inside.to_string_lossy())),
            None => self.matches_all,
        }
    }

    fn may_hold_a_match(&self, folder: &Path) -> bool {
        let depth = folder.iter().count();
        if !self.is_unbounded && depth >= self.levels.len() {
            return false;
        }
        // Braces may span levels, and then a part alone is no pattern.
        let name = composed(&folder.file_name().unwrap_or_default().to_string_lossy());
        let are_patterns = self.levels.iter().all(Option::is_some);
        let level = self.levels.get(depth - 1).and_then(Option::as_ref);
        !are_patterns || level.is_none_or(|level| level.is_match(name))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(error) => write!(f, "cannot be read: {error}"),
            Self::Evicted => f.write_str("is only in the cloud"),
            Self::NotUnicode => f.write_str("has a name that is not UTF-8"),
        }
    }
}
