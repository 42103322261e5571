//! Lists that are too long for an event, kept among the recorded files.
//!
//! A list is cut into parts, and its hash is that of its parts' hashes. Where a part ends depends
//! only on its last item, so two lists that differ in a few items share most of their parts.

use std::io;
use std::sync::Arc;

use bincode::{Decode, Encode};

use super::blobs::BlobStore;
use super::log::Log;
use crate::codec;
use crate::error::{Error, Result};
use crate::model::{Change, ChangeList, Event, Fate, FileChange, FileRecord};

/// An attempt with more inputs than this has them in a list.
const MOST_INPUTS_IN_AN_EVENT: usize = 20;
/// An event names this many of the files in its list.
const FILES_NAMED: usize = 5;

internal!(
    #[doc(hidden)]
    impl Log {
        /// Says where the recorded files are, unless that is known already.
        fn attach_files(&self, files: Arc<dyn BlobStore>) {
            self.files.get_or_init(|| files);
        }

        /// Stores the changes durably, and returns what an event says of them.
        fn list_changes(&self, changes: &[FileChange]) -> Result<Box<ChangeList>> {
            let mut summary = Box::new(ChangeList::default());
            summary.list = self.put_list(changes)?;
            for change in changes.iter().filter(|change| !change.is_of_folder()) {
                match change.fate() {
                    Fate::Added => summary.added += 1,
                    Fate::Changed => summary.changed += 1,
                    Fate::Moved => summary.moved += 1,
                    Fate::Deleted => summary.deleted += 1,
                }
                if summary.paths.len() < FILES_NAMED {
                    summary.paths.push(change.path.clone());
                }
            }
            Ok(summary)
        }

        /// The changes in a list, or `None` if it has been lost.
        fn listed_changes(&self, summary: &ChangeList) -> Result<Option<Vec<FileChange>>> {
            self.get_list(&summary.list)
        }

        /// The event for the start of an attempt. Whoever reads it gets all of its inputs back.
        fn start_with(
            &self,
            mut inputs: Vec<FileRecord>,
            existing: Vec<FileRecord>,
        ) -> Result<Change> {
            let mut input_list = None;
            if inputs.len() > MOST_INPUTS_IN_AN_EVENT {
                input_list = Some(self.put_list(&inputs)?);
                inputs.truncate(FILES_NAMED);
            }
            Ok(Change::Started {
                inputs,
                existing,
                input_list,
            })
        }

        /// The recorded files that a list consists of.
        fn parts_of_list(&self, list: &str) -> Result<Vec<String>> {
            let table = self.recorded(list)?.unwrap_or_default();
            let (hashes, _) = table.as_chunks();
            let hashes = hashes.iter().map(|hash| blake3::Hash::from_bytes(*hash));
            Ok(hashes.map(|hash| hash.to_string()).collect())
        }
    }
);

impl Log {
    /// Fills in what the event keeps beside the log. What has been lost or erased stays out.
    pub(crate) fn complete(&self, event: &mut Event) -> Result<()> {
        match &mut event.change {
            Change::Started {
                inputs,
                input_list: Some(list),
                ..
            } => {
                if let Some(all) = self.get_list(list)? {
                    *inputs = all;
                }
            }
            Change::DefinitionChanged {
                diff, diff_hash, ..
            } => {
                let text = self.recorded(diff_hash)?.unwrap_or_default();
                *diff = String::from_utf8_lossy(&text).into_owned();
            }
            _ => {}
        }
        Ok(())
    }

    fn put_list(&self, items: &[impl Encode]) -> Result<String> {
        let files = self.files.get().expect("a host has attached its files");
        put_in_parts(&**files, items).map_err(unavailable)
    }

    fn get_list<T: Decode<()>>(&self, list: &str) -> Result<Option<Vec<T>>> {
        if self.recorded(list)?.is_none() {
            return Ok(None);
        }
        let mut items = Vec::new();
        for hash in self.parts_of_list(list)? {
            let Some(part) = self.recorded(&hash)? else {
                return Ok(None);
            };
            let mut rest = &part[..];
            while !rest.is_empty() {
                items.push(codec::take(&mut rest)?);
            }
        }
        Ok(Some(items))
    }

    fn recorded(&self, hash: &str) -> Result<Option<Vec<u8>>> {
        match self.files.get() {
            Some(files) => files.get(hash).map_err(unavailable),
            None => Ok(None),
        }
    }
}

fn put_in_parts(files: &dyn BlobStore, items: &[impl Encode]) -> io::Result<String> {
    let mut parts = Vec::new();
    let mut part = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let encoded = codec::to_bytes(item);
        part.extend_from_slice(&encoded);
        // One item in 256 ends a part.
        if blake3::hash(&encoded).as_bytes()[0] == 0 || index + 1 == items.len() {
            parts.push(files.put_unsynced(&part, None)?);
            part.clear();
        }
    }
    files.sync(&parts)?;
    let table: Vec<u8> = parts.iter().flat_map(|hash| *hash.as_bytes()).collect();
    files.put(&table)
}

fn unavailable(error: io::Error) -> Error {
    Error::unavailable(format!("cannot use the recorded files: {error}"))
}
