//! Reading events out of frames, with every hash and link checked on the way.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use crossbeam_channel::{bounded, unbounded};
use siphasher::sip128::SipHasher13;
use uuid::Uuid;

use super::frame::{Entry, Frame, Head};
use super::head_note::HeadNote;
use crate::error::{Error, Result};
use crate::model::{CardId, Event, Seq, Time};

const FRAMES_PER_READ: usize = 32;
pub(super) const FRAMES_PER_COPY: usize = 256;
const WORTH_A_THREAD: Seq = 5000;
const RECENT_FRAMES: usize = 24;
const FRAMES_AHEAD: usize = 3;

/// Each under its first sequence number.
pub type Frames = Vec<(Seq, Vec<u8>)>;

/// Durable storage for opaque frames, keyed by their first sequence number.
pub trait EventLog: Send + Sync {
    /// Fixed when the log is created.
    fn board_id(&self) -> Uuid;
    /// Stores all the frames or none. After an error it is not known which, until the log is reopened.
    fn append(&self, frames: &[(Seq, Vec<u8>)], head: Head) -> Result<()>;
    /// The last frame that starts at or before `seq`.
    fn frame_at(&self, seq: Seq) -> Result<Option<(Seq, Vec<u8>)>>;
    /// Up to `limit` frames that start at or after `seq`.
    fn frames_from(&self, seq: Seq, limit: usize) -> Result<Frames>;
    /// Recovers from a failed append.
    fn reopen(&self) -> Result<()>;
    /// Whether what is appended would still be found by the next process.
    fn check_in_place(&self) -> Result<()> {
        Ok(())
    }
    /// Lets another process open it.
    fn close(&self) {}
}

/// Read access to a board's events. It is cheap to clone, and never holds up the writer.
#[derive(Clone)]
pub struct Log {
    pub(crate) storage: Arc<dyn EventLog>,
    /// The frames last read for single events, newest first: neighbouring cards share them.
    recent: Arc<Mutex<Vec<Arc<Frame>>>>,
    pub(super) note: Option<Arc<HeadNote>>,
}

impl Log {
    /// Where the log ends.
    pub fn head(&self) -> Result<Head> {
        Ok(self
            .frame_at(Seq::MAX)?
            .map(|frame| frame.head)
            .unwrap_or_default())
    }

    /// Shows `visit` each event after `seq`, in order, until it breaks or the log ends.
    pub fn scan(&self, seq: Seq, mut visit: impl FnMut(Event) -> ControlFlow<()>) -> Result<()> {
        let only_events = |entry| {
            if let Entry::Event(event) = entry {
                visit(event)
            } else {
                ControlFlow::Continue(())
            }
        };
        self.entries_after(seq, only_events).map(drop)
    }

    /// Reads the whole log, checking every hash, link and event.
    pub fn verify(&self) -> Result<Head> {
        self.entries_after(0, |_| ControlFlow::Continue(()))
    }

    pub(crate) fn entries_after(
        &self,
        seq: Seq,
        mut visit: impl FnMut(Entry) -> ControlFlow<()>,
    ) -> Result<Head> {
        self.frames_after(seq, |frame| {
            for next in frame.before.seq.max(seq) + 1..=frame.head.seq {
                if visit(Entry::Event(frame.event(next)?.0)).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            for receipt in frame.receipts() {
                let _ = visit(receipt?);
            }
            Ok(if frame.ends_commit {
                visit(Entry::Commit(frame.head))
            } else {
                ControlFlow::Continue(())
            })
        })
    }

    /// The same, but over a long stretch another thread decodes the entries, and frees them.
    pub(crate) fn replay_after(
        &self,
        seq: Seq,
        mut visit: impl FnMut(&Entry) -> ControlFlow<()>,
    ) -> Result<Head> {
        const HANDFUL: usize = 256;
        if self.head()?.seq.saturating_sub(seq) < WORTH_A_THREAD {
            return self.entries_after(seq, |entry| visit(&entry));
        }
        std::thread::scope(|scope| {
            let ((decoded, to_visit), (visited, to_free)) = (bounded(8), unbounded::<Vec<Entry>>());
            let decoder = scope.spawn(move || {
                let mut handful = Vec::new();
                let head = self.entries_after(seq, |entry| {
                    handful.push(entry);
                    if handful.len() < HANDFUL {
                        return ControlFlow::Continue(());
                    }
                    let mut next = to_free.try_recv().unwrap_or_default();
                    next.clear();
                    if decoded.send(std::mem::replace(&mut handful, next)).is_ok() {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    }
                });
                let _ = decoded.send(handful);
                head
            });
            let _ = to_visit.into_iter().try_for_each(|handful| {
                handful
                    .iter()
                    .try_for_each(&mut visit)
                    .map_continue(|()| drop(visited.send(handful)))
            });
            decoder
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn frames_after(
        &self,
        seq: Seq,
        mut visit: impl FnMut(&Frame) -> Result<ControlFlow<()>>,
    ) -> Result<Head> {
        // Read first, so that a scan cut short by damage cannot pass for a shorter history.
        let end = self.head()?;
        let mut head = match self.frame_at(seq)? {
            Some(frame) if frame.head.seq > seq => frame.before,
            Some(frame) => frame.head,
            None => Head::default(),
        };
        while head.seq < end.seq {
            let frames = self.storage.frames_from(head.seq + 1, FRAMES_PER_READ)?;
            if frames.first().is_none_or(|(key, _)| *key > end.seq) {
                return Err(broken_link(head));
            }
            for (key, bytes) in frames.into_iter().filter(|(key, _)| *key <= end.seq) {
                let frame = Frame::parse(key, bytes)?;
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

    fn frame_at(&self, seq: Seq) -> Result<Option<Frame>> {
        self.storage
            .frame_at(seq)?
            .map(|(key, bytes)| Frame::parse(key, bytes))
            .transpose()
    }
}

internal! {
    impl Log {
        fn over(storage: Arc<dyn EventLog>) -> Self {
            Self { storage, recent: Arc::default(), note: None }
        }

        /// Checks every hash and link, without decoding the events.
        fn check_chain(&self) -> Result<Head> {
            self.frames_after(0, |_| Ok(ControlFlow::Continue(())))
        }

        fn close(&self) {
            self.storage.close();
        }

        /// Whether the log was once exactly at `head`.
        fn passed_through(&self, head: Head) -> Result<bool> {
            Ok(self.frame_at(head.seq)?.map(|frame| frame.head).unwrap_or_default() == head)
        }

        /// Copies it, as far as it goes now, to a new store in this empty folder, and checks the copy.
        fn copy_to(&self, store: &Path) -> Result<Head> {
            self.copy_into(&super::Folder::lock(store, true)?.create_plain_log(self.board_id())?)
        }

        fn board_id(&self) -> Uuid {
            self.storage.board_id()
        }

        fn copy_into(&self, copy: &Self) -> Result<Head> {
            let (end, mut head) = (self.head()?, Head::default());
            while head.seq < end.seq {
                let mut frames = self.storage.frames_from(head.seq + 1, FRAMES_PER_COPY)?;
                frames.retain(|(first, _)| *first <= end.seq);
                let (first, last) = frames.last().cloned().ok_or_else(|| broken_link(head))?;
                head = Frame::parse(first, last)?.head;
                copy.append(&frames, head)?;
            }
            copy.verify().and_then(|copied| if copied == end { Ok(end) } else { Err(broken_link(copied)) })
        }

    }
}

fn broken_link(head: Head) -> Error {
    Error::damaged(format_args!(
        "its hash chain breaks after event {}",
        head.seq
    ))
}

impl Log {
    pub(crate) fn append(&self, frames: &[(Seq, Vec<u8>)], head: Head) -> Result<()> {
        self.storage
            .append(frames, head)
            .map(|()| self.note_head(head))
    }

    pub(crate) fn note_head(&self, head: Head) {
        self.note.iter().for_each(|note| note.write(head));
    }

    /// Fails unless it still holds all that it held when it was at `known`.
    pub(crate) fn require_history(&self, known: Head) -> Result<()> {
        if self.passed_through(known)? {
            return Ok(());
        }
        Err(match self.head()?.seq {
            end if end < known.seq => Error::damaged(format_args!(
                "its log ends at event {end}, but once reached {}",
                known.seq
            )),
            _ => Error::damaged(format_args!(
                "its history up to event {} is not the one it had",
                known.seq
            )),
        })
    }

    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader {
            log: self,
            frame: None,
        }
    }

    /// With `reads_on`, `seq` begins a frame, and the next few are fetched with it: on a database, each fetch is a round trip.
    fn frame_holding(&self, seq: Seq, reads_on: bool) -> Result<Arc<Frame>> {
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(frame) = recent().iter().find(|frame| frame.holds(seq)) {
            return Ok(frame.clone());
        }
        let frames: Vec<_> = match reads_on {
            // Damage further on is not this read's concern.
            true => self
                .storage
                .frames_from(seq, FRAMES_AHEAD)?
                .into_iter()
                .map_while(|(key, bytes)| Frame::parse(key, bytes).ok().map(Arc::new))
                .collect(),
            false => self.frame_at(seq)?.map(Arc::new).into_iter().collect(),
        };
        let frame = frames.first().filter(|frame| frame.holds(seq)).cloned();
        let frame = frame.ok_or_else(|| Error::damaged(format_args!("event {seq} is missing")))?;
        let mut recent = recent();
        recent.splice(0..0, frames);
        recent.truncate(RECENT_FRAMES);
        Ok(frame)
    }

    /// The events of one card, oldest first, given its last.
    pub(crate) fn history(&self, mut last: Seq) -> Result<Vec<Event>> {
        let (mut events, mut reader) = (Vec::new(), self.reader());
        while last != 0 {
            let (event, previous) = reader.event(last)?;
            events.push(event);
            last = previous;
        }
        events.reverse();
        Ok(events)
    }

    /// A card's uuid follows from the board, its id and its time of creation, so it need not be stored.
    pub(crate) fn uuid(&self, card: CardId, created: Time) -> Uuid {
        let hash = SipHasher13::new_with_key(self.storage.board_id().as_bytes())
            .hash(&card.to_le_bytes())
            .as_bytes();
        let random = hash.first_chunk().expect("a hash has 16 bytes");
        uuid::Builder::from_unix_timestamp_millis(created.millis() as u64, random).into_uuid()
    }
}

/// Reads single events, holding on to the frame of the last.
pub struct Reader<'a> {
    log: &'a Log,
    frame: Option<Arc<Frame>>,
}

impl Reader<'_> {
    /// The event, and its card's event before it (0 for none).
    pub fn event(&mut self, seq: Seq) -> Result<(Event, Seq)> {
        match &self.frame {
            Some(frame) if frame.holds(seq) => frame.event(seq),
            last => {
                let reads_on = last.as_ref().is_some_and(|frame| frame.head.seq + 1 == seq);
                self.frame
                    .insert(self.log.frame_holding(seq, reads_on)?)
                    .event(seq)
            }
        }
    }
}
