//! Reading events out of frames, with every hash and link checked on the way.
//!
//! A `Log` gives meaning to the opaque frames of an `EventLog`. This file reads them in order.
//! `reader` fetches single events, `replay` reads a long stretch on two threads, and `copy` writes
//! the frames to another log.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::{Arc, Mutex, OnceLock};

use siphasher::sip128::SipHasher13;
use uuid::Uuid;

use super::blobs::BlobStore;
use super::event_log::EventLog;
use super::frame::{Entry, Frame, Head, KeyedFrame};
use super::head_note::HeadNote;
use crate::error::{Error, Result};
use crate::model::{CardId, Event, Seq, Time};

const FRAMES_PER_READ: usize = 32;

/// Read access to a board's events. It is cheap to clone, and never holds up the writer.
#[derive(Clone)]
pub struct Log {
    pub(crate) storage: Arc<dyn EventLog>,
    /// The frames last read for single events, newest first. Neighbouring cards share them.
    pub(super) recent: Arc<Mutex<Vec<Arc<Frame>>>>,
    /// `None` for a log that no folder watches.
    pub(super) note: Option<Arc<HeadNote>>,
    /// The recorded files, among which events keep their long lists.
    pub(super) files: Arc<OnceLock<Arc<dyn BlobStore>>>,
}

impl Log {
    /// Where the log ends.
    pub fn head(&self) -> Result<Head> {
        self.head_of_frame_at(Seq::MAX)
    }

    /// Shows `visit` each event after `seq`, in order, until it breaks or the log ends.
    pub fn scan(&self, seq: Seq, mut visit: impl FnMut(Event) -> ControlFlow<()>) -> Result<()> {
        let mut completed = Ok(());
        self.entries_after(seq, |entry| {
            let Entry::Event(mut event) = entry else {
                return ControlFlow::Continue(());
            };
            completed = self.complete(&mut event);
            if completed.is_err() {
                return ControlFlow::Break(());
            }
            visit(event)
        })?;
        completed
    }

    /// Reads the whole log, checking every hash, link and event.
    pub fn verify(&self) -> Result<Head> {
        self.entries_after(0, |_| ControlFlow::Continue(()))
    }

    /// Like `scan`, but with the receipts and the ends of commits. Returns the head of the last
    /// frame that was visited to its end.
    pub(crate) fn entries_after(
        &self,
        seq: Seq,
        mut visit: impl FnMut(Entry) -> ControlFlow<()>,
    ) -> Result<Head> {
        self.frames_after(seq, |frame| {
            let first = frame.before.seq.max(seq) + 1;
            for next in first..=frame.head.seq {
                if visit(Entry::Event(frame.event(next)?.event)).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            for receipt in frame.receipts() {
                // A visitor can stop only at an event or at the end of a commit.
                let _ = visit(receipt?);
            }
            if frame.ends_commit {
                return Ok(visit(Entry::Commit(frame.head)));
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Shows `visit` each frame that holds an event after `seq`, once its link has been checked.
    fn frames_after(
        &self,
        seq: Seq,
        mut visit: impl FnMut(&Frame) -> Result<ControlFlow<()>>,
    ) -> Result<Head> {
        // The end is read first, so that a scan cut short by damage cannot pass for a shorter
        // history.
        let end = self.head()?;
        let mut head = match self.frame_at(seq)? {
            Some(frame) if frame.head.seq > seq => frame.before,
            Some(frame) => frame.head,
            None => Head::default(),
        };
        while head.seq < end.seq {
            for (first, bytes) in self.next_frames(head, end, FRAMES_PER_READ)? {
                let frame = Frame::parse(first, bytes)?;
                if frame.before != head {
                    return Err(broken_link(head));
                }
                if visit(&frame)?.is_break() {
                    return Ok(head);
                }
                head = frame.head;
            }
        }
        Ok(head)
    }

    /// Between one and `limit` of the frames after `head`, without any that came after `end`.
    pub(super) fn next_frames(
        &self,
        head: Head,
        end: Head,
        limit: usize,
    ) -> Result<Vec<KeyedFrame>> {
        let mut frames = self.storage.frames_from(head.seq + 1, limit)?;
        frames.retain(|(first, _)| *first <= end.seq);
        if frames.is_empty() {
            return Err(broken_link(head));
        }
        Ok(frames)
    }

    /// The last frame that starts at or before `seq`.
    pub(super) fn frame_at(&self, seq: Seq) -> Result<Option<Frame>> {
        match self.storage.frame_at(seq)? {
            Some((first, bytes)) => Ok(Some(Frame::parse(first, bytes)?)),
            None => Ok(None),
        }
    }

    fn head_of_frame_at(&self, seq: Seq) -> Result<Head> {
        let frame = self.frame_at(seq)?;
        Ok(frame.map(|frame| frame.head).unwrap_or_default())
    }

    /// Commits these frames, and then notes the new head.
    pub(crate) fn append(&self, frames: &[KeyedFrame], head: Head) -> Result<()> {
        self.storage.append(frames, head)?;
        self.note_head(head);
        Ok(())
    }

    pub(crate) fn note_head(&self, head: Head) {
        if let Some(note) = &self.note {
            note.write(head);
        }
    }

    /// Fails unless the log still holds all that it held when it was at `known`.
    pub(crate) fn require_history(&self, known: Head) -> Result<()> {
        if self.passed_through(known)? {
            return Ok(());
        }
        let reached = known.seq;
        let end = self.head()?.seq;
        let message = if end < reached {
            format!("its log ends at event {end}, but once reached {reached}")
        } else {
            format!("its history up to event {reached} is not the one it had")
        };
        Err(Error::damaged(message))
    }

    /// A card's uuid follows from the board, its id and its time of creation, so it need not be
    /// stored.
    pub(crate) fn uuid(&self, card: CardId, created: Time) -> Uuid {
        let hasher = SipHasher13::new_with_key(self.board_id().as_bytes());
        let hash = hasher.hash(&card.to_le_bytes()).as_bytes();
        let random = hash.first_chunk().expect("a hash has 16 bytes");
        uuid::Builder::from_unix_timestamp_millis(created.millis() as u64, random).into_uuid()
    }
}

internal!(
    #[doc(hidden)]
    impl Log {
        /// Reads the frames in this storage.
        fn over(storage: Arc<dyn EventLog>) -> Self {
            Self {
                storage,
                recent: Arc::default(),
                note: None,
                files: Arc::default(),
            }
        }

        /// The board's identity, which is fixed when the log is created.
        fn board_id(&self) -> Uuid {
            self.storage.board_id()
        }

        /// Shows `visit` each event of this stretch, in order.
        fn scan_stretch(
            &self,
            stretch: RangeInclusive<Seq>,
            mut visit: impl FnMut(Event),
        ) -> Result<()> {
            self.scan(stretch.start().saturating_sub(1), |event| {
                if event.seq > *stretch.end() {
                    return ControlFlow::Break(());
                }
                visit(event);
                ControlFlow::Continue(())
            })
        }

        /// Checks every hash and link, without decoding the events.
        fn check_chain(&self) -> Result<Head> {
            self.frames_after(0, |_| Ok(ControlFlow::Continue(())))
        }

        /// The last event of the part of this log whose head has that hash, if it has such a part.
        fn find_head(&self, hash: &str) -> Result<Option<Seq>> {
            let mut found = (Head::default().hash() == hash).then_some(0);
            self.frames_after(0, |frame| {
                if frame.head.hash() != hash {
                    return Ok(ControlFlow::Continue(()));
                }
                found = Some(frame.head.seq);
                Ok(ControlFlow::Break(()))
            })?;
            Ok(found)
        }

        /// Whether the log was once exactly at `head`.
        fn passed_through(&self, head: Head) -> Result<bool> {
            Ok(self.head_of_frame_at(head.seq)? == head)
        }

        /// Lets another process open the log.
        fn close(&self) {
            self.storage.close();
        }
    }
);

/// The error for a chain that does not go on from `head`.
pub(super) fn broken_link(head: Head) -> Error {
    Error::damaged(format!("its hash chain breaks after event {}", head.seq))
}
