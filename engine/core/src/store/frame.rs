//! Frames: the unit of storage, and the links of the hash chain.
//!
//! A frame is `version, first seq, previous frame's hash, entries, own hash`. Each entry is a type byte and a
//! length-prefixed body. A context entry gives the time and actor of the events after it.

use std::fmt;
use std::ops::Range;

use bincode::{Decode, Encode};

use super::codec::{self, put, take};
use crate::error::{Error, Result};
use crate::model::{Actor, Answer, CardId, Change, Event, Header, Seq, Time};

const VERSION: u8 = 1;
/// With its key, a frame of this size fills four adjacent redb pages. Scattered single pages sync more slowly, and
/// larger frames make one event dear to read.
const TARGET_BYTES: usize = 16_300;
const HASH_BYTES: usize = 32;
/// Bounds what a chance likeness to a frame can make a search hash.
const LARGEST_ENTRY: usize = 128 << 20;
const ONE_BYTE_VARINT: u8 = 250;
const CONTEXT: u8 = 1;
const EVENT: u8 = 2;
const RECEIPT: u8 = 3;
/// Ends a frame whose commit goes on in the next.
const CONTINUED: u8 = 4;

/// The end of a log: its last event, and a hash that vouches for everything up to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Head {
    pub(crate) seq: Seq,
    pub(crate) hash: [u8; HASH_BYTES],
}

impl Head {
    /// The number of events.
    pub fn seq(&self) -> Seq {
        self.seq
    }

    /// The last frame's hash, in hex.
    pub fn hash(&self) -> String {
        blake3::Hash::from_bytes(self.hash).to_string()
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.seq, self.hash())
    }
}

// Entries are handed to a callback one at a time and never collected, so a box would only cost an allocation.
#[allow(clippy::large_enum_variant)]
pub enum Entry {
    Event(Event),
    /// The answer given to a request id.
    Receipt(String, Answer),
    /// A commit ends here.
    Commit(Head),
}

/// Packs one commit's events into frames.
pub struct FrameBuilder {
    sealed: Vec<(Seq, Vec<u8>)>,
    open: Vec<u8>,
    first: Seq,
    /// The last event pushed, with the hash of the last frame sealed.
    head: Head,
    context: Option<(Time, Actor)>,
    body: Vec<u8>,
}

impl FrameBuilder {
    pub fn after(head: Head) -> Self {
        Self {
            sealed: Vec::new(),
            open: Vec::new(),
            first: 0,
            head,
            context: None,
            body: Vec::new(),
        }
    }

    pub fn last_seq(&self) -> Seq {
        self.head.seq
    }

    /// `previous` is the card's event before this one, or 0.
    pub fn push(&mut self, event: Header, previous: Seq, change: &impl Encode) {
        debug_assert_eq!(event.seq, self.head.seq + 1);
        let back = if previous == 0 {
            0
        } else {
            event.seq - previous
        };
        self.body.clear();
        put(
            &mut self.body,
            &(
                event.card.unwrap_or(0),
                event.attempt.unwrap_or(0),
                back,
                change,
            ),
        );
        if self.open.len() + self.body.len() + HASH_BYTES > TARGET_BYTES && !self.open.is_empty() {
            put(&mut self.open, &(CONTINUED, 0u8));
            self.seal();
        }
        if self.open.is_empty() {
            self.first = event.seq;
            // A commit that has filled one frame will most likely fill the next.
            self.open.reserve(if self.sealed.is_empty() {
                256
            } else {
                TARGET_BYTES + 8
            });
            put(&mut self.open, &(VERSION, event.seq, self.head.hash));
        }
        if !self
            .context
            .as_ref()
            .is_some_and(|(time, actor)| *time == event.time && actor == event.actor)
        {
            put(
                &mut self.open,
                &(CONTEXT, codec::to_bytes(&(event.time, event.actor))),
            );
            self.context = Some((event.time, event.actor.clone()));
        }
        put(&mut self.open, &(EVENT, self.body.len()));
        self.open.extend_from_slice(&self.body);
        self.head.seq = event.seq;
    }

    /// Follows the last event of its request, in the same frame.
    pub fn push_receipt(&mut self, request: &str, answer: &Answer) {
        put(
            &mut self.open,
            &(RECEIPT, codec::to_bytes(&(request, answer))),
        );
    }

    pub fn finish(mut self) -> (Vec<(Seq, Vec<u8>)>, Head) {
        self.seal();
        (self.sealed, self.head)
    }

    fn seal(&mut self) {
        if !self.open.is_empty() {
            self.head.hash = *blake3::hash(&self.open).as_bytes();
            self.open.extend_from_slice(&self.head.hash);
            self.sealed
                .push((self.first, std::mem::take(&mut self.open)));
            self.context = None;
        }
    }
}

/// A frame whose hash has been checked. Its events are decoded on demand.
pub struct Frame {
    bytes: Vec<u8>,
    /// The log's head before this frame, and with it.
    pub before: Head,
    pub head: Head,
    pub ends_commit: bool,
    contexts: Vec<(Time, Actor)>,
    events: Vec<(usize, Range<usize>)>,
    receipts: Vec<Range<usize>>,
}

impl Frame {
    pub fn parse(key: Seq, bytes: Vec<u8>) -> Result<Self> {
        let broken = || {
            Error::damaged(format_args!(
                "the frame at event {key} does not match its hash"
            ))
        };
        let (signed, hash) = bytes.split_last_chunk::<HASH_BYTES>().ok_or_else(broken)?;
        if blake3::hash(signed) != *hash {
            return Err(broken());
        }
        let mut rest = signed;
        match take::<u8>(&mut rest)? {
            VERSION => {}
            version => return Err(codec::newer(&format!("a frame of format {version}"))),
        }
        let (first, previous): (Seq, _) = take(&mut rest)?;
        if first != key || first == 0 {
            return Err(broken());
        }
        let (mut contexts, mut events, mut receipts) = (Vec::new(), Vec::new(), Vec::new());
        let mut ends_commit = true;
        while !rest.is_empty() {
            let (kind, length): (u8, usize) = match *rest {
                // Nearly every length is one byte, and this loop is most of the cost of reading one event.
                [kind, length @ ..=ONE_BYTE_VARINT, ..] => {
                    rest = &rest[2..];
                    (kind, length.into())
                }
                _ => take(&mut rest)?,
            };
            let start = signed.len() - rest.len();
            let (mut body, after) = rest.split_at_checked(length).ok_or_else(broken)?;
            match kind {
                CONTEXT => contexts.push(take(&mut body)?),
                EVENT => events.push((
                    contexts.len().checked_sub(1).ok_or_else(broken)?,
                    start..start + length,
                )),
                RECEIPT => receipts.push(start..start + length),
                CONTINUED => ends_commit = false,
                _ => return Err(codec::newer("a kind of entry")),
            }
            rest = after;
        }
        let before = Head {
            seq: first - 1,
            hash: previous,
        };
        let head = Head {
            seq: before.seq + events.len() as Seq,
            hash: *hash,
        };
        Ok(Self {
            bytes,
            before,
            head,
            ends_commit,
            contexts,
            events,
            receipts,
        })
    }

    /// The frame that these bytes begin with, if they do. It ends where the next bytes are the hash of those before.
    pub fn at_start_of(bytes: &[u8]) -> Option<Self> {
        let mut rest = bytes
            .strip_prefix(&[VERSION])
            .filter(|rest| rest.first() != Some(&0))?;
        let (first, _): (Seq, [u8; HASH_BYTES]) = take(&mut rest)
            .ok()
            .filter(|_| rest.first() == Some(&CONTEXT))?;
        let (mut hasher, mut hashed) = (blake3::Hasher::new(), 0);
        loop {
            let (_, length): (u8, usize) = take(&mut rest)
                .ok()
                .filter(|(kind, _)| (CONTEXT..=CONTINUED).contains(kind))?;
            rest = rest.get(length..).filter(|_| length <= LARGEST_ENTRY)?;
            let end = bytes.len() - rest.len();
            hasher.update(&bytes[std::mem::replace(&mut hashed, end)..end]);
            if rest.starts_with(hasher.finalize().as_bytes()) {
                return Self::parse(first, bytes[..end + HASH_BYTES].to_vec()).ok();
            }
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn holds(&self, seq: Seq) -> bool {
        self.before.seq < seq && seq <= self.head.seq
    }

    /// The event, and its card's event before it (0 for none).
    pub fn event(&self, seq: Seq) -> Result<(Event, Seq)> {
        let (context, range) = &self.events[(seq - self.before.seq - 1) as usize];
        let (card, attempt, back, change): (CardId, u32, Seq, Change) =
            take(&mut &self.bytes[range.clone()])?;
        let (time, actor) = self.contexts[*context].clone();
        let (card, attempt) = (
            (card != 0).then_some(card),
            (attempt != 0).then_some(attempt),
        );
        Ok((
            Event {
                seq,
                time,
                change,
                card,
                attempt,
                actor,
            },
            if back == 0 {
                0
            } else {
                seq.saturating_sub(back)
            },
        ))
    }

    pub fn receipts(&self) -> impl Iterator<Item = Result<Entry>> {
        self.receipts.iter().map(|at| {
            take(&mut &self.bytes[at.clone()]).map(|(id, answer)| Entry::Receipt(id, answer))
        })
    }
}
