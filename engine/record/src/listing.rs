//! Listing all that lies under a root, without reading any file.

use std::collections::BTreeMap;
use std::fs::{DirEntry, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use bincode::{Decode, Encode};
use globset::GlobMatcher;
use relevo_core::internal::{FileKind, NotKept, composed, glob_matcher};
use relevo_files::behind_placeholder;
use serde::{Deserialize, Serialize};

use crate::entry::{Content, Entry, Stamp, as_path, is_evicted};
use crate::ignore::{Ignore, is_generated, is_unseen};

/// Bounds the time and the memory of a look, as at a whole home folder.
const MOST_ENTRIES: usize = 1_000_000;
const THREADS: usize = 4;

/// A file or a folder that is recorded as a whole.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, Serialize, Deserialize,
)]
pub struct Root {
    /// From the workspace, or absolute if it is outside. It goes through no link.
    pub path: PathBuf,
    /// If set, only the files whose paths from there match this are recorded.
    pub pattern: Option<String>,
}

impl Root {
    /// The recorded path of something that is named from here. A root may hold the workspace, and
    /// what lies in that must still have the one path by which rules and people know it.
    pub(crate) fn recorded(&self, workspace: &Path, name: &Path) -> PathBuf {
        // Joining an empty name would add a slash, which a file's path must not end with.
        let path: PathBuf = self.path.iter().chain(name).collect();
        match path.strip_prefix(workspace) {
            Ok(inside) => inside.to_owned(),
            Err(_) => path,
        }
    }

    /// The absolute path of something that is named from here.
    pub(crate) fn locate(&self, workspace: &Path, name: &Path) -> PathBuf {
        let path = workspace.join(&self.path).join(name);
        path.iter().collect()
    }
}

/// All that one look found.
#[derive(Default, Encode, Decode)]
pub struct Listing {
    pub entries: Vec<Entry>,
    /// The names about which, and under which, nothing is known.
    pub blind_spots: BTreeMap<Vec<u8>, NotKept>,
}

impl Listing {
    /// Whether this listing would have missed the name, had it been there.
    pub fn is_blind_to(&self, name: &Path) -> bool {
        let is_spot = |above: &Path| self.blind_spots.contains_key(above.as_os_str().as_bytes());
        !self.blind_spots.is_empty() && name.ancestors().any(is_spot)
    }
}

/// One walk over a root.
pub struct Lister<'a> {
    pub workspace: &'a Path,
    pub root: &'a Root,
    pub ignore: &'a Ignore,
    /// Whether the last look listed this name. Such a folder stays listed, so that a mark which an
    /// agent drops in it hides nothing.
    pub was_listed: &'a (dyn Fn(&[u8]) -> bool + Sync),
    /// Whether the caller has this entry already, so that the listing need not hold it. It is
    /// asked once for each entry, so the caller can also note what is still there.
    pub leaves_out: &'a (dyn Fn(&Entry) -> bool + Sync),
}

/// A walk that is under way.
struct Walk {
    listing: Listing,
    /// How many entries it has met, with those that it left out.
    met: usize,
    /// The folders that are still to be listed.
    folders: Vec<Vec<u8>>,
    matcher: Option<GlobMatcher>,
}

impl Lister<'_> {
    /// Goes down a level at a time. Nearly all the time is spent asking the system about each file,
    /// so the folders of a level are shared among threads.
    pub fn list(&self) -> Listing {
        let mut walk = self.new_walk();
        let top = self.root.locate(self.workspace, Path::new(""));
        self.add(&mut walk, Vec::new(), top.symlink_metadata());
        let listed = AtomicUsize::new(0);
        while !walk.folders.is_empty() {
            let level = std::mem::take(&mut walk.folders);
            for part in self.list_level(&level, &listed) {
                walk.listing.entries.extend(part.listing.entries);
                walk.listing.blind_spots.extend(part.listing.blind_spots);
                walk.folders.extend(part.folders);
            }
        }
        walk.listing
    }

    /// Returns one walk for each share of the folders.
    fn list_level(&self, folders: &[Vec<u8>], listed: &AtomicUsize) -> Vec<Walk> {
        // One folder cannot be shared, so a thread would only add the time that it takes to start.
        if folders.len() == 1 {
            return vec![self.list_folders(folders, listed)];
        }
        thread::scope(|scope| {
            let shares = folders.chunks(folders.len().div_ceil(THREADS));
            let threads: Vec<_> = shares
                .map(|share| scope.spawn(|| self.list_folders(share, listed)))
                .collect();
            threads
                .into_iter()
                .map(|thread| thread.join().expect("listing a folder does not panic"))
                .collect()
        })
    }

    fn new_walk(&self) -> Walk {
        Walk {
            listing: Listing::default(),
            met: 0,
            folders: Vec::new(),
            matcher: self.root.pattern.as_deref().and_then(glob_matcher),
        }
    }

    /// `listed` counts the entries of all threads.
    fn list_folders(&self, folders: &[Vec<u8>], listed: &AtomicUsize) -> Walk {
        let mut walk = self.new_walk();
        for folder in folders {
            let before = walk.met;
            let outcome = if listed.load(Relaxed) >= MOST_ENTRIES {
                Err(NotKept::OverCap)
            } else {
                match self.list_folder(&mut walk, folder) {
                    Err(error) if !is_gone(&error) => Err(NotKept::Unreadable),
                    _ => Ok(()),
                }
            };
            if let Err(cause) = outcome {
                walk.listing.blind_spots.insert(folder.clone(), cause);
            }
            listed.fetch_add(walk.met - before, Relaxed);
        }
        walk
    }

    fn list_folder(&self, walk: &mut Walk, folder: &[u8]) -> io::Result<()> {
        let recorded = self.root.recorded(self.workspace, as_path(folder));
        for entry in self.workspace.join(&recorded).read_dir()? {
            let entry = entry?;
            let own_name = entry.file_name();
            if is_unseen(&own_name) {
                continue;
            }
            if let Some(evicted) = behind_placeholder(&own_name) {
                walk.listing
                    .blind_spots
                    .insert(joined(folder, evicted.as_bytes()), NotKept::Evicted);
                continue;
            }
            let name = joined(folder, own_name.as_bytes());
            if self.ignore.rules_out(&recorded, &own_name) || self.is_new_build(&entry, &name) {
                walk.listing.blind_spots.insert(name, NotKept::Ignored);
                continue;
            }
            self.add(walk, name, entry.metadata());
        }
        Ok(())
    }

    fn is_new_build(&self, entry: &DirEntry, name: &[u8]) -> bool {
        entry.file_type().is_ok_and(|kind| kind.is_dir())
            && !(self.was_listed)(name)
            && is_generated(&entry.path())
    }

    fn add(&self, walk: &mut Walk, name: Vec<u8>, found: io::Result<Metadata>) {
        let found = match found {
            Ok(found) => found,
            Err(error) if is_gone(&error) => return,
            Err(_) => {
                walk.listing.blind_spots.insert(name, NotKept::Unreadable);
                return;
            }
        };
        let Some(stamp) = Stamp::of(&found) else {
            return;
        };
        let content = match stamp.kind {
            FileKind::Folder => Content::None,
            _ if !walk.matches(&name) => return,
            _ if is_evicted(&found) => Content::NotKept(NotKept::Evicted),
            _ => Content::Unread,
        };
        if stamp.kind == FileKind::Folder {
            if is_evicted(&found) {
                walk.listing
                    .blind_spots
                    .insert(name.clone(), NotKept::Evicted);
            } else if self.may_hold_a_match(&name) {
                walk.folders.push(name.clone());
            }
        }
        let entry = Entry {
            name,
            stamp,
            content,
        };
        walk.met += 1;
        if !(self.leaves_out)(&entry) {
            walk.listing.entries.push(entry);
        }
    }

    fn may_hold_a_match(&self, folder: &[u8]) -> bool {
        let depth = as_path(folder).iter().count();
        let reaches_it =
            |pattern: &String| pattern.contains("**") || depth < pattern.split('/').count();
        self.root.pattern.as_ref().is_none_or(reaches_it)
    }
}

impl Walk {
    fn matches(&self, name: &[u8]) -> bool {
        let matches =
            |matcher: &GlobMatcher| matcher.is_match(composed(&String::from_utf8_lossy(name)));
        self.matcher.as_ref().is_none_or(matches)
    }
}

fn joined(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() {
        return name.to_vec();
    }
    [folder, b"/", name].concat()
}

/// Whether the error says that there is no such thing, as opposed to hiding what there is.
pub fn is_gone(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}
