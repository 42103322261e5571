//! Finding the sound frames in a log's file without asking redb, whose own pages may be the damaged ones.
//!
//! A frame lies in one piece and carries its own hash and that of the one before, so the chain can be picked out of the
//! raw bytes. The log is only read.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use uuid::Uuid;

use super::folder::Folder;
use super::frame::{Frame, Head};
use crate::error::{Error, Result};

/// The longest sound beginning of a log, up to the end of a commit.
pub struct Salvage {
    file: Vec<u8>,
    frames: Vec<Found>,
}

#[derive(Clone)]
struct Found {
    place: Range<usize>,
    before: Head,
    head: Head,
    ends_commit: bool,
}

impl Salvage {
    pub fn search(store: &Path) -> Result<Self> {
        if super::switch::is_pending(store) {
            // Until the lock has finished it, the files can be those of two boards.
            Folder::lock(store, false)?;
        }
        let path = store.join(super::folder::EVENTS);
        let mut file = std::fs::read(&path).map_err(|error| Error::io("read", &path, error))?;
        file.extend(std::fs::read(store.join(super::folder::JOURNAL)).unwrap_or_default());
        let (mut found, mut at) = (Vec::new(), 0);
        while at < file.len() {
            let Some(frame) = Frame::at_start_of(&file[at..]) else {
                at += 1;
                continue;
            };
            let place = at..at + frame.bytes().len();
            at = place.end;
            found.push(Found {
                place,
                before: frame.before,
                head: frame.head,
                ends_commit: frame.ends_commit,
            });
        }
        Ok(Self {
            frames: longest_chain(found),
            file,
        })
    }

    pub fn head(&self) -> Head {
        self.frames
            .last()
            .map(|frame| frame.head)
            .unwrap_or_default()
    }

    /// Writes it as a new log in this empty folder.
    pub fn copy_to(&self, store: &Path) -> Result<Head> {
        let board = super::redb_log::find_board_id(&self.file).unwrap_or_else(Uuid::new_v4);
        let copy = Folder::lock(store, true)?.create_plain_log(board)?;
        for run in self.frames.chunks(super::log::FRAMES_PER_COPY) {
            let frames: Vec<_> = run
                .iter()
                .map(|frame| {
                    (
                        frame.before.seq + 1,
                        self.file[frame.place.clone()].to_vec(),
                    )
                })
                .collect();
            copy.append(&frames, run[run.len() - 1].head)?;
        }
        copy.verify()
    }
}

/// A commit that failed can leave frames that branch off, and redb leaves stale copies of good ones.
fn longest_chain(mut found: Vec<Found>) -> Vec<Found> {
    found.sort_by_key(|frame| frame.before.seq);
    let (mut linked, mut end) = (HashMap::new(), Head::default());
    for frame in found {
        if frame.before == Head::default() || linked.contains_key(&frame.before.hash) {
            if frame.ends_commit && frame.head.seq > end.seq {
                end = frame.head;
            }
            linked.insert(frame.head.hash, frame);
        }
    }
    let backwards = std::iter::successors(linked.get(&end.hash), |frame| {
        linked.get(&frame.before.hash)
    });
    let mut chain: Vec<_> = backwards.cloned().collect();
    chain.reverse();
    chain
}
