//! Which files some events name, as a set of short hashes.
//!
//! A set may claim a file that its events do not name, and never denies one that they do. So a
//! search for a file reads only the stretches whose sets claim it, and still tests each event.

use std::collections::BTreeSet;
use std::hash::Hasher;

use siphasher::sip::SipHasher13;

use crate::error::Result;
use crate::model::{Change, Event, FileChange, composed, join_path};
use crate::store::Log;

type Hash = [u8; 4];

/// A large set is stored in this many parts, so that a search reads only a few.
pub const BUCKETS: usize = 64;

/// What a hash says about its text.
#[derive(Clone, Copy)]
enum Sort {
    /// An event names this path, or something under it.
    AtOrUnder,
    /// A card declares this path, and with it whatever is under it.
    Declared,
    /// A reason has this word, which may begin a path.
    Word,
}

/// The names in the events that have been added so far.
#[derive(Default)]
pub struct FileNames(BTreeSet<Hash>);

impl FileNames {
    /// Adds every file that the event names, also in the lists that it keeps beside the log.
    pub fn add(&mut self, log: &Log, event: &Event) -> Result<()> {
        match &event.change {
            Change::Created { fields, .. } | Change::Edited { fields } => {
                for path in fields
                    .inputs
                    .iter()
                    .chain(&fields.outputs)
                    .chain(&fields.body_file)
                {
                    let path = join_path(fields.dir.as_deref(), path);
                    self.add_path(&path);
                    self.0.insert(hash(Sort::Declared, before_wildcards(&path)));
                }
            }
            Change::Measured { touched, .. } => touched.iter().for_each(|path| self.add_path(path)),
            Change::FileSeen { path, .. }
            | Change::DefinitionChanged { path, .. }
            | Change::Erased {
                path: Some(path), ..
            } => self.add_path(path),
            Change::FilesChanged { changes } | Change::Undone { changes, .. } => {
                changes.paths.iter().for_each(|path| self.add_path(path));
                let listed = log.listed_changes(changes)?.unwrap_or_default();
                listed
                    .iter()
                    .flat_map(FileChange::paths)
                    .for_each(|path| self.add_path(path));
            }
            Change::Failed { reason, .. } | Change::Blocked { reason } => {
                self.0
                    .extend(reason.message.split(' ').map(|word| hash(Sort::Word, word)));
            }
            Change::Started {
                input_list: Some(_),
                ..
            } => {
                let mut whole = event.clone();
                log.complete(&mut whole)?;
                whole
                    .change
                    .files()
                    .for_each(|file| self.add_path(&file.path));
            }
            other => other.files().for_each(|file| self.add_path(&file.path)),
        }
        Ok(())
    }

    /// The set as it is stored: its hashes in order.
    pub fn into_bytes(self) -> Vec<u8> {
        self.0.into_iter().flatten().collect()
    }

    fn add_path(&mut self, path: &str) {
        self.0
            .extend(at_and_above(path).map(|folder| hash(Sort::AtOrUnder, folder)));
    }
}

/// Joins stored sets, and cuts the result into [`BUCKETS`] stored sets by the first byte of each hash.
pub fn joined_in_buckets<'a>(sets: impl Iterator<Item = &'a [u8]>) -> Vec<Vec<u8>> {
    let mut buckets = vec![Vec::<Hash>::new(); BUCKETS];
    for hash in sets.flat_map(|set| set.as_chunks().0) {
        buckets[bucket_of(hash)].push(*hash);
    }
    let stored = |mut bucket: Vec<Hash>| {
        bucket.sort_unstable();
        bucket.dedup();
        bucket.into_flattened()
    };
    buckets.into_iter().map(stored).collect()
}

fn bucket_of(hash: &Hash) -> usize {
    usize::from(hash[0]) % BUCKETS
}

/// The hashes of which a set has one if it may name any of some files.
pub struct WantedNames(BTreeSet<Hash>);

impl WantedNames {
    /// Each path is a file, a folder or a glob.
    pub fn of(paths: &[&str]) -> Self {
        let mut hashes = BTreeSet::new();
        for path in paths {
            hashes.insert(hash(Sort::AtOrUnder, before_wildcards(path)));
            hashes.extend(at_and_above(path).map(|folder| hash(Sort::Declared, folder)));
            hashes.extend(path.split(' ').next().map(|word| hash(Sort::Word, word)));
        }
        Self(hashes)
    }

    /// Which results of [`joined_in_buckets`] can hold any of them.
    pub fn buckets(&self) -> BTreeSet<usize> {
        self.0.iter().map(bucket_of).collect()
    }

    /// `stored` is from [`FileNames::into_bytes`].
    pub fn may_be_in(&self, stored: &[u8]) -> bool {
        let (hashes, _no_remainder) = stored.as_chunks();
        self.0
            .iter()
            .any(|wanted| hashes.binary_search(wanted).is_ok())
    }
}

/// The folder that holds all that the path can stand for. A file whose name only looks like a
/// pattern is treated as one, which claims more and so is safe.
fn before_wildcards(path: &str) -> &str {
    match path.find(['*', '?', '[', '{', '\\']) {
        Some(wildcard) => &path[..path[..wildcard].rfind('/').unwrap_or(0)],
        None => path,
    }
}

/// The workspace, which is the empty path, each folder on the way, and the path itself.
fn at_and_above(path: &str) -> impl Iterator<Item = &str> {
    let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
    ["", path].into_iter().chain(folders)
}

fn hash(sort: Sort, text: &str) -> Hash {
    let mut hasher = SipHasher13::new();
    hasher.write_u8(sort as u8);
    hasher.write(composed(text).as_bytes());
    (hasher.finish() as u32).to_le_bytes()
}
