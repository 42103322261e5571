//! Finding the sound frames in a log's files without asking redb, whose own pages may be the
//! damaged ones.
//!
//! A frame lies in one piece, and carries its own hash and that of the one before. So the chain can
//! be picked out of the raw bytes. The damaged log is only read.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::{fs, iter};

use uuid::Uuid;

use super::copy::FRAMES_PER_COPY;
use super::folder::Folder;
use super::frame::{Frame, Frames, Head, KeyedFrame};
use super::layout::{EVENTS, JOURNAL};
use super::redb_log::find_board_id;
use super::switch;
use crate::error::{Error, Result};

/// The longest sound beginning of a log, up to the end of a commit.
pub struct Salvage {
    /// The log's file, and then its journal.
    bytes: Vec<u8>,
    chain: Vec<FoundFrame>,
}

#[derive(Clone)]
struct FoundFrame {
    place: Range<usize>,
    before: Head,
    head: Head,
    ends_commit: bool,
}

impl Salvage {
    /// Searches the log of the store in this folder.
    pub fn search(store: &Path) -> Result<Self> {
        if switch::is_pending(store) {
            // Until taking the lock has finished the exchange, the files can be of two boards.
            Folder::lock(store, false)?;
        }
        let events = store.join(EVENTS);
        let mut bytes = fs::read(&events).map_err(|error| Error::io("read", &events, error))?;
        // A lost journal is one of the reasons to salvage, so what redb has must do without it.
        if let Ok(journal) = fs::read(store.join(JOURNAL)) {
            bytes.extend(journal);
        }
        let chain = longest_chain(find_frames(&bytes));
        Ok(Self { bytes, chain })
    }

    /// Where the sound part ends.
    pub fn head(&self) -> Head {
        head_of(&self.chain)
    }

    /// Writes the sound part as a new log in this empty folder.
    pub fn copy_to(&self, store: &Path) -> Result<Head> {
        let board = find_board_id(&self.bytes).unwrap_or_else(Uuid::new_v4);
        let copy = Folder::lock(store, true)?.create_plain_log(board)?;
        for run in self.chain.chunks(FRAMES_PER_COPY) {
            let frames: Frames = run.iter().map(|frame| self.extract(frame)).collect();
            copy.append(&frames, head_of(run))?;
        }
        copy.verify()
    }

    fn extract(&self, frame: &FoundFrame) -> KeyedFrame {
        let bytes = self.bytes[frame.place.clone()].to_vec();
        (frame.before.seq + 1, bytes)
    }
}

fn head_of(chain: &[FoundFrame]) -> Head {
    chain.last().map(|frame| frame.head).unwrap_or_default()
}

fn find_frames(bytes: &[u8]) -> Vec<FoundFrame> {
    let mut found = Vec::new();
    let mut offset = 0;
    while offset < bytes.len() {
        let Some(frame) = Frame::at_start_of(&bytes[offset..]) else {
            offset += 1;
            continue;
        };
        let end = offset + frame.size();
        found.push(FoundFrame {
            place: offset..end,
            before: frame.before,
            head: frame.head,
            ends_commit: frame.ends_commit,
        });
        offset = end;
    }
    found
}

/// Not every frame belongs to the chain: a commit that failed can leave frames that branch off, and
/// redb leaves stale copies of good ones.
fn longest_chain(mut found: Vec<FoundFrame>) -> Vec<FoundFrame> {
    found.sort_by_key(|frame| frame.before.seq);
    // The frames that lead back to the start of the log, by their own hash.
    let mut linked = HashMap::new();
    let mut end = Head::default();
    for frame in found {
        let is_linked = frame.before == Head::default() || linked.contains_key(&frame.before.hash);
        if !is_linked {
            continue;
        }
        if frame.ends_commit && frame.head.seq > end.seq {
            end = frame.head;
        }
        linked.insert(frame.head.hash, frame);
    }
    let last = linked.get(&end.hash);
    let backwards = iter::successors(last, |frame| linked.get(&frame.before.hash));
    let mut chain: Vec<_> = backwards.cloned().collect();
    chain.reverse();
    chain
}
