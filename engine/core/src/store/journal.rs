//! The newest commits, in a file of their own until they move to redb in bulk.
//!
//! A commit of redb's writes eight scattered pages, and takes five times as long to sync as one write to this file.
//! Each commit here begins a block, so that no write touches what was acknowledged. One half of the file is written
//! while a thread moves the other to redb. What is left of earlier rounds does not link to redb's head, and so is
//! ignored. After a clean close the file is empty.
//!
//! redb records that the journal is in use before the first commit goes here, and until the last has moved. So a log
//! whose journal was lost after a crash is refused, and never taken for a shorter history.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use redb::StorageBackend;
use uuid::Uuid;

use super::background::Background;
use super::frame::Frame;
use super::guard::guarded;
use super::place::Place;
use super::{EventLog, Frames, Head, RedbLog};
use crate::error::{Error, Result};
use crate::model::Seq;

pub const JOURNAL_BYTES: u64 = 4 << 20;
const BLOCK: usize = 4096;
/// Filling the file costs about as much as this many commits, which a short command never makes.
const COMMITS_BEFORE_USE: u32 = 10;

pub struct Journaled<F> {
    shared: Arc<Shared>,
    file: F,
    size: u64,
    /// `None` on a simulated disk.
    place: Option<Place>,
    writing: Mutex<Writing>,
}

struct Shared {
    log: RedbLog,
    /// What the file has and redb has not.
    tail: RwLock<Frames>,
}

#[derive(Default)]
struct Writing {
    /// What is left of the half in use; `None` until the file has its size.
    room: Option<Range<u64>>,
    /// It empties the other half.
    mover: Option<Background>,
    commits: u32,
    /// Whether redb has recorded that it needs the journal.
    is_needed: bool,
}

impl Shared {
    fn tail(&self) -> RwLockReadGuard<'_, Frames> {
        self.tail.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn tail_mut(&self) -> RwLockWriteGuard<'_, Frames> {
        self.tail.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves the first `count` frames of the tail to redb, in one commit with these.
    fn drain(&self, count: usize, more: &[(Seq, Vec<u8>)]) -> Result<()> {
        let frames = [&self.tail()[..count], more].concat();
        let Some((first, last)) = frames.last().cloned() else {
            return Ok(());
        };
        self.log.append(&frames, Frame::parse(first, last)?.head)?;
        self.tail_mut().drain(..count);
        Ok(())
    }
}

impl<F: StorageBackend> Journaled<F> {
    pub fn open(log: RedbLog, file: F, size: u64) -> Result<Self> {
        let journaled = Self {
            shared: Shared {
                log,
                tail: RwLock::default(),
            }
            .into(),
            file,
            size,
            place: None,
            writing: Mutex::default(),
        };
        journaled.recover().map(|()| journaled)
    }

    pub(super) fn at(self, place: Place) -> Self {
        Self {
            place: Some(place),
            ..self
        }
    }

    fn recover(&self) -> Result<()> {
        let last = self
            .shared
            .log
            .frame_at(Seq::MAX)?
            .map(|(first, bytes)| Frame::parse(first, bytes))
            .transpose()?;
        let (mut head, mut tail) = (last.map(|frame| frame.head).unwrap_or_default(), Vec::new());
        let mut bytes = vec![0; guarded(|| Ok(self.file.len()?))?.min(self.size) as usize];
        let is_needed = self.shared.log.needs_journal()?;
        if is_needed && (bytes.len() as u64) < self.size {
            return Err(Error::damaged(format_args!(
                "it was not closed cleanly and its journal is gone or cut short, so events after {} may be missing",
                head.seq
            ))
            .with_hint("put `journal` back or restore a backup; or accept the loss with `relevo backup --salvage FILE`, then `relevo restore FILE --force`"));
        }
        if !bytes.is_empty() {
            // What is read here gets acted on, so it must be on the disk and not only in the system's cache.
            guarded(|| {
                Ok(self
                    .file
                    .sync_data()
                    .and_then(|()| self.file.read(0, &mut bytes))?)
            })?;
        }
        let mut commits: Vec<_> = (0..bytes.len())
            .step_by(BLOCK)
            .filter_map(|at| commit_at(&bytes[at..]))
            .collect();
        commits.sort_by_key(|frames| frames[0].before.seq);
        for frames in commits {
            if frames[0].before == head {
                head = frames[frames.len() - 1].head;
                tail.extend(
                    frames
                        .iter()
                        .map(|frame| (frame.before.seq + 1, frame.bytes().to_vec())),
                );
            } else if frames[0].before.seq > head.seq {
                // Only the last commit can be torn.
                return Err(Error::damaged(format_args!(
                    "its journal has a gap after event {}",
                    head.seq
                )));
            }
        }
        *self.shared.tail_mut() = tail;
        // With no room, the next commit takes the whole tail to redb.
        *self.writing() = Writing {
            room: (bytes.len() as u64 == self.size).then_some(0..0),
            is_needed,
            ..Writing::default()
        };
        Ok(())
    }

    /// Where a commit of this length goes, unless it must go straight to redb.
    fn offset_for(&self, writing: &mut Writing, length: u64) -> Result<Option<u64>> {
        let half = self.size / 2;
        let Some(room) = writing
            .room
            .as_mut()
            .filter(|room| room.end > 0 && length <= half)
        else {
            return Ok(None);
        };
        if room.start + length > room.end {
            writing.mover.take().map_or(Ok(()), Background::finish)?;
            let (shared, count) = (self.shared.clone(), self.shared.tail().len());
            writing.mover = Some(Background::start(move || shared.drain(count, &[]))?);
            *room = if room.end == half {
                half..self.size
            } else {
                0..half
            };
        }
        room.start += length;
        Ok(Some(room.start - length))
    }

    fn drain_all(&self, writing: &mut Writing, more: &[(Seq, Vec<u8>)]) -> Result<()> {
        writing.mover.take().map_or(Ok(()), Background::finish)?;
        let count = self.shared.tail().len();
        self.shared.drain(count, more)
    }

    fn set_needed(&self, writing: &mut Writing, is_needed: bool) -> Result<()> {
        if writing.is_needed != is_needed {
            self.shared.log.set_needs_journal(is_needed)?;
            writing.is_needed = is_needed;
        }
        Ok(())
    }

    /// Makes redb whole without the journal.
    fn retire(&self, writing: &mut Writing) -> Result<()> {
        self.drain_all(writing, &[])?;
        self.set_needed(writing, false)
    }

    /// With real zeros: a sync after a write into a hole costs twice as much.
    fn fill(&self) -> bool {
        let zeros = vec![0; self.size as usize];
        let filled = self
            .file
            .set_len(self.size)
            .and_then(|()| self.file.write(0, &zeros));
        filled
            .and_then(|()| self.file.sync_data())
            .inspect_err(|_| drop(self.file.set_len(0)))
            .is_ok()
    }

    fn writing(&self) -> MutexGuard<'_, Writing> {
        self.writing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The whole commit that these bytes begin with. Each frame follows a sequence number and its length. That number is
/// the frame's first in a commit's first frame and 0 in the others, so that the rest of a torn commit is not one.
fn commit_at(mut rest: &[u8]) -> Option<Vec<Frame>> {
    let mut frames = Vec::<Frame>::new();
    while frames.last().is_none_or(|frame| !frame.ends_commit) {
        let (opening, after) = rest.split_first_chunk()?;
        let (length, after) = after.split_first_chunk()?;
        let (bytes, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let first = frames
            .last()
            .map_or(Seq::from_le_bytes(*opening), |last| last.head.seq + 1);
        let frame = Frame::parse(Some(first).filter(|&first| first > 0)?, bytes.to_vec()).ok()?;
        if frames.last().is_some_and(|last| last.head != frame.before) {
            return None;
        }
        frames.push(frame);
        rest = after;
    }
    Some(frames)
}

impl<F: StorageBackend> EventLog for Journaled<F> {
    fn board_id(&self) -> Uuid {
        self.shared.log.board_id()
    }

    fn append(&self, frames: &[(Seq, Vec<u8>)], _: Head) -> Result<()> {
        self.check_in_place()?;
        let mut writing = self.writing();
        let length = frames
            .iter()
            .map(|(_, bytes)| 12 + bytes.len())
            .sum::<usize>()
            .next_multiple_of(BLOCK);
        if let Some(offset) = self.offset_for(&mut writing, length as u64)? {
            self.set_needed(&mut writing, true)?;
            let mut commit = Vec::with_capacity(length);
            for (first, bytes) in frames {
                let opening = if commit.is_empty() { *first } else { 0 };
                let parts = [
                    &opening.to_le_bytes()[..],
                    &(bytes.len() as u32).to_le_bytes(),
                    bytes,
                ];
                parts
                    .into_iter()
                    .for_each(|part| commit.extend_from_slice(part));
            }
            commit.resize(length, 0);
            guarded(|| {
                Ok(self
                    .file
                    .write(offset, &commit)
                    .and_then(|()| self.file.sync_data())?)
            })?;
            self.shared.tail_mut().extend_from_slice(frames);
        } else {
            self.drain_all(&mut writing, frames)?;
            writing.commits += 1;
            let is_filled = writing.room.is_some()
                || (writing.commits.is_multiple_of(COMMITS_BEFORE_USE) && self.fill());
            writing.room = is_filled.then_some(0..self.size / 2);
        }
        Ok(())
    }

    fn frame_at(&self, seq: Seq) -> Result<Option<(Seq, Vec<u8>)>> {
        let tail = self.shared.tail();
        let found = tail[..tail.partition_point(|(first, _)| *first <= seq)]
            .last()
            .cloned();
        drop(tail);
        found.map_or_else(|| self.shared.log.frame_at(seq), |frame| Ok(Some(frame)))
    }

    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Frames> {
        let tail = self.shared.tail();
        if tail.first().is_some_and(|(first, _)| *first <= seq) {
            return Ok(tail[tail.partition_point(|(first, _)| *first < seq)..]
                .iter()
                .take(limit)
                .cloned()
                .collect());
        }
        drop(tail);
        self.shared.log.frames_from(seq, limit)
    }

    fn reopen(&self) -> Result<()> {
        drop(self.writing().mover.take());
        self.shared.log.reopen().and_then(|()| self.recover())
    }

    /// If only the journal was deleted, its commits are still in memory. They go to redb, as will all that follow.
    fn check_in_place(&self) -> Result<()> {
        self.shared.log.check_in_place()?;
        if self.place.as_ref().is_some_and(Place::is_lost) {
            let mut writing = self.writing();
            writing.room = Some(0..0);
            self.retire(&mut writing)?;
        }
        Ok(())
    }

    fn close(&self) {
        let mut writing = self.writing();
        if self.retire(&mut writing).is_ok() && writing.room.take().is_some() {
            let _ = self.file.set_len(0);
        }
        self.shared.log.close();
    }
}
