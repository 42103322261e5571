//! The newest commits, in a file of their own until they move to redb in bulk.
//!
//! A commit of redb's writes eight scattered pages, and takes five times as long to sync as one write to this file. The
//! file is a row of commits from its start, each beginning a block, so that no write touches what was acknowledged.
//! It is empty after a clean close. What is left of earlier rounds does not link to redb's head, and so is ignored.

use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

use redb::StorageBackend;
use uuid::Uuid;

use super::frame::Frame;
use super::guard::guarded;
use super::{EventLog, Frames, Head};
use crate::error::{Error, Result};
use crate::model::Seq;

pub const JOURNAL_BYTES: u64 = 2 << 20;
const BLOCK: usize = 4096;
/// Filling the file costs about as much as this many commits, which a short command never makes.
const COMMITS_BEFORE_USE: u32 = 10;

pub struct Journaled<L, F> {
    log: L,
    file: F,
    size: u64,
    writing: Mutex<Writing>,
    /// What the file has and redb has not.
    tail: RwLock<Frames>,
}

#[derive(Default)]
struct Writing {
    /// Where the next commit goes; `None` until the file has its size.
    offset: Option<u64>,
    head: Head,
    commits: u32,
}

impl<L: EventLog, F: StorageBackend> Journaled<L, F> {
    pub fn open(log: L, file: F, size: u64) -> Result<Self> {
        let journaled = Self { log, file, size, writing: Mutex::default(), tail: RwLock::default() };
        journaled.recover().map(|()| journaled)
    }

    fn recover(&self) -> Result<()> {
        let last = self.log.frame_at(Seq::MAX)?.map(|(first, bytes)| Frame::parse(first, bytes)).transpose()?;
        let (mut head, mut tail, mut offset) = (last.map(|frame| frame.head).unwrap_or_default(), Vec::new(), 0);
        let mut bytes = vec![0; guarded(|| Ok(self.file.len()?))?.min(self.size) as usize];
        if !bytes.is_empty() {
            // What is read here gets acted on, so it must be on the disk and not only in the system's cache.
            guarded(|| Ok(self.file.sync_data().and_then(|()| self.file.read(0, &mut bytes))?))?;
        }
        while let Some((frames, length)) = commit_at(&bytes, offset).filter(|(frames, _)| frames[0].before == head) {
            (head, offset) = (frames[frames.len() - 1].head, offset + length);
            tail.extend(frames.iter().map(|frame| (frame.before.seq + 1, frame.bytes().to_vec())));
        }
        // Only the last commit can be torn.
        let mut later = (offset..bytes.len()).step_by(BLOCK).filter_map(|at| commit_at(&bytes, at));
        if later.any(|(frames, _)| frames[0].before.seq > head.seq) {
            return Err(Error::damaged(format_args!("its journal has a gap after event {}", head.seq)));
        }
        *self.tail.write().unwrap_or_else(PoisonError::into_inner) = tail;
        *self.writing() =
            Writing { offset: (bytes.len() as u64 == self.size).then_some(offset as u64), head, commits: 0 };
        Ok(())
    }

    /// Moves the tail to redb, in one commit with these frames.
    fn drain(&self, writing: &mut Writing, frames: &[(Seq, Vec<u8>)], head: Head) -> Result<()> {
        let tail = self.tail.read().unwrap_or_else(PoisonError::into_inner);
        if tail.is_empty() { self.log.append(frames, head) } else { self.log.append(&[&tail, frames].concat(), head) }?;
        drop(tail);
        *self.tail.write().unwrap_or_else(PoisonError::into_inner) = Vec::new();
        writing.offset = writing.offset.map(|_| 0);
        Ok(())
    }

    /// With real zeros: a sync after a write into a hole costs twice as much.
    fn fill(&self) -> bool {
        let zeros = vec![0; self.size as usize];
        let filled = self.file.set_len(self.size).and_then(|()| self.file.write(0, &zeros));
        filled.and_then(|()| self.file.sync_data()).inspect_err(|_| drop(self.file.set_len(0))).is_ok()
    }

    fn writing(&self) -> MutexGuard<'_, Writing> {
        self.writing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The whole commit that starts here, and its length. Each frame follows its first sequence number and its length.
fn commit_at(file: &[u8], offset: usize) -> Option<(Vec<Frame>, usize)> {
    let (mut frames, mut rest) = (Vec::<Frame>::new(), file.get(offset..)?);
    while frames.last().is_none_or(|frame| !frame.ends_commit) {
        let (first, after) = rest.split_first_chunk()?;
        let (length, after) = after.split_first_chunk()?;
        let (bytes, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let frame = Frame::parse(Seq::from_le_bytes(*first), bytes.to_vec()).ok()?;
        if frames.last().is_some_and(|last| last.head != frame.before) {
            return None;
        }
        frames.push(frame);
        rest = after;
    }
    Some((frames, (file.len() - rest.len() - offset).next_multiple_of(BLOCK)))
}

impl<L: EventLog, F: StorageBackend> EventLog for Journaled<L, F> {
    fn board_id(&self) -> Uuid {
        self.log.board_id()
    }

    fn append(&self, frames: &[(Seq, Vec<u8>)], head: Head) -> Result<()> {
        self.check_in_place()?;
        let mut writing = self.writing();
        let length = frames.iter().map(|(_, bytes)| 12 + bytes.len()).sum::<usize>().next_multiple_of(BLOCK);
        if let Some(offset) = writing.offset.filter(|offset| offset + length as u64 <= self.size) {
            let mut commit = Vec::with_capacity(length);
            for (first, bytes) in frames {
                let parts = [&first.to_le_bytes()[..], &(bytes.len() as u32).to_le_bytes(), bytes];
                parts.into_iter().for_each(|part| commit.extend_from_slice(part));
            }
            commit.resize(length, 0);
            guarded(|| Ok(self.file.write(offset, &commit).and_then(|()| self.file.sync_data())?))?;
            self.tail.write().unwrap_or_else(PoisonError::into_inner).extend_from_slice(frames);
            writing.offset = Some(offset + length as u64);
        } else {
            self.drain(&mut writing, frames, head)?;
            writing.commits += 1;
            if writing.offset.is_none() && writing.commits.is_multiple_of(COMMITS_BEFORE_USE) {
                writing.offset = self.fill().then_some(0);
            }
        }
        writing.head = head;
        Ok(())
    }

    fn frame_at(&self, seq: Seq) -> Result<Option<(Seq, Vec<u8>)>> {
        let tail = self.tail.read().unwrap_or_else(PoisonError::into_inner);
        let found = tail[..tail.partition_point(|(first, _)| *first <= seq)].last().cloned();
        drop(tail);
        found.map_or_else(|| self.log.frame_at(seq), |frame| Ok(Some(frame)))
    }

    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Frames> {
        let tail = self.tail.read().unwrap_or_else(PoisonError::into_inner);
        if tail.first().is_some_and(|(first, _)| *first <= seq) {
            return Ok(tail[tail.partition_point(|(first, _)| *first < seq)..].iter().take(limit).cloned().collect());
        }
        drop(tail);
        self.log.frames_from(seq, limit)
    }

    fn reopen(&self) -> Result<()> {
        self.log.reopen().and_then(|()| self.recover())
    }

    fn check_in_place(&self) -> Result<()> {
        self.log.check_in_place()
    }

    fn close(&self) {
        let mut writing = self.writing();
        let (head, is_empty) = (writing.head, self.tail.read().is_ok_and(|tail| tail.is_empty()));
        if (is_empty || self.drain(&mut writing, &[], head).is_ok()) && writing.offset.take().is_some() {
            let _ = self.file.set_len(0);
        }
        self.log.close();
    }
}
