//! The ledger itself, and its file.
//!
//! The listing and the open records are saved together, so that they always agree.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use bincode::{Decode, Encode};
use relevo_core::internal::{
    Attempt, FileChange, FileKind, NotKept, Seq, Time, replace_private_file_durably, seal, unseal,
};

use super::open_record::OpenRecord;
use crate::entry::{Content, as_path};
use crate::listing::{Listing, Root};

/// What is known of one root.
#[derive(Default, Encode, Decode)]
pub struct Ledger {
    pub(super) root: Root,
    pub(super) listing: Listing,
    /// When the last look began.
    pub(super) looked: Time,
    /// The last event before it began.
    pub(super) looked_after: Seq,
    pub(super) looks: u64,
    pub(super) open: BTreeMap<Attempt, OpenRecord>,
}

impl Ledger {
    /// A ledger that has not looked yet.
    pub fn new(root: Root) -> Self {
        Self {
            root,
            ..Self::default()
        }
    }

    /// The name of the file for this root. It changes with the layout of that file.
    pub fn file_name(root: &Root) -> String {
        format!("{:.24}.ledger1", blake3::hash(&seal(root)).to_hex())
    }

    /// `None` if the file is missing or damaged.
    pub fn load(file: &Path) -> io::Result<Option<Self>> {
        match fs::read(file) {
            Ok(bytes) => Ok(unseal(&bytes)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// It is on the disk when this returns.
    pub fn save(&self, file: &Path) -> io::Result<()> {
        replace_private_file_durably(file, &seal(self))
    }

    /// When it last looked.
    pub fn looked(&self) -> Time {
        self.looked
    }

    /// Whether the last look was its first.
    pub fn has_looked_only_once(&self) -> bool {
        self.looks == 1
    }

    /// Notes for this attempt whatever the next looks find. Call it straight after a look.
    pub fn open(&mut self, attempt: Attempt) {
        let mut record = OpenRecord::default();
        self.open.remove(&attempt);
        for (other, theirs) in &mut self.open {
            theirs.met.insert(attempt);
            record.met.insert(*other);
        }
        self.open.insert(attempt, record);
    }

    /// What has been noted for an attempt.
    pub fn record_of(&self, attempt: Attempt) -> Option<&OpenRecord> {
        self.open.get(&attempt)
    }

    /// Forgets the attempts that are no longer open.
    pub fn keep_open(&mut self, is_open: impl Fn(Attempt) -> bool) {
        self.open.retain(|attempt, _| is_open(*attempt));
    }

    /// Whether any attempt is open.
    pub fn is_in_use(&self) -> bool {
        !self.open.is_empty()
    }

    /// The recorded path of everything that it has no copy of, with the cause.
    pub fn not_kept(&self, workspace: &Path) -> BTreeMap<PathBuf, NotKept> {
        let mut not_kept = BTreeMap::new();
        for entry in &self.listing.entries {
            if let Content::NotKept(cause) = entry.content {
                not_kept.insert(self.root.recorded(workspace, entry.path()), cause);
            }
        }
        for (name, cause) in &self.listing.blind_spots {
            not_kept.insert(self.root.recorded(workspace, as_path(name)), *cause);
        }
        not_kept
    }

    /// The links whose targets lie outside the root, and so are not recorded with it.
    pub fn links_that_lead_out(&self, workspace: &Path) -> Vec<PathBuf> {
        let top = workspace.join(&self.root.path);
        let leads_out = |link: &PathBuf| {
            let target = workspace.join(link).canonicalize();
            target.is_ok_and(|target| !target.starts_with(&top))
        };
        let entries = self.listing.entries.iter();
        let links = entries.filter(|entry| entry.stamp.kind == FileKind::Link);
        let paths = links.map(|entry| self.root.recorded(workspace, entry.path()));
        paths.filter(leads_out).collect()
    }

    /// Every content that it counts on, with the recorded path that has it.
    pub fn contents(&self, workspace: &Path) -> Vec<(String, blake3::Hash)> {
        let mut contents = Vec::new();
        for entry in &self.listing.entries {
            if let Content::Kept(hash) = entry.content {
                let recorded = self.root.recorded(workspace, entry.path());
                let path = FileChange::of(&recorded, None, None).path;
                contents.push((path, blake3::Hash::from_bytes(hash)));
            }
        }
        for noted in self.open.values().flat_map(OpenRecord::changes) {
            let hashes = noted
                .change
                .states()
                .filter_map(|state| state.hash.as_ref()?.parse().ok());
            contents.extend(hashes.map(|hash| (noted.change.path.clone(), hash)));
        }
        contents
    }

    /// Stops counting on contents that are being erased. A file whose path `stays_out` is not copied
    /// again until it changes. Any other is, at the next look.
    pub fn forget(
        &mut self,
        workspace: &Path,
        erased: &HashSet<blake3::Hash>,
        stays_out: impl Fn(&str) -> bool,
    ) {
        for entry in &mut self.listing.entries {
            if let Content::Kept(hash) = entry.content
                && erased.contains(&blake3::Hash::from_bytes(hash))
            {
                let recorded = self.root.recorded(workspace, entry.path());
                let path = FileChange::of(&recorded, None, None).path;
                entry.content = if stays_out(&path) {
                    Content::NotKept(NotKept::Erased)
                } else {
                    Content::Unread
                };
            }
        }
    }
}
