//! Frames: the unit of storage, and the links of the hash chain.
//!
//! A frame is its version, its first sequence number, the hash of the frame before, its entries,
//! and its own hash. Each entry is a type byte and a length-prefixed body. A context entry gives
//! the time and actor of the events after it. This file reads frames; `frame_builder` writes them.

use std::fmt;
use std::ops::Range;

use bincode::{Decode, Encode};

use crate::codec::{self, take};
use crate::error::{Error, Result};
use crate::model::{Actor, Answer, CardId, Change, Event, Seq, Time};

pub const VERSION: u8 = 1;
pub const HASH_BYTES: usize = 32;

/// The type of an entry that gives the time and actor of the events after it.
pub const CONTEXT: u8 = 1;
/// The type of an entry that holds one event.
pub const EVENT: u8 = 2;
/// The type of an entry that holds the answer given to a request id.
pub const RECEIPT: u8 = 3;
/// The type of the empty entry that ends a frame whose commit goes on in the next.
pub const CONTINUED: u8 = 4;

/// Bounds how much a search hashes when bytes look like a frame by chance.
const LARGEST_ENTRY: usize = 128 << 20;
/// The largest number that bincode writes as one byte.
const ONE_BYTE_VARINT: u8 = 250;

/// A frame as it is stored: its key, which is its first sequence number, and its bytes.
pub type KeyedFrame = (Seq, Vec<u8>);

/// Stored frames, in the order of their keys.
pub type Frames = Vec<KeyedFrame>;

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

/// What a reader of the log meets.
// Nearly every entry is an event, so a box would only cost an allocation for each.
#[allow(clippy::large_enum_variant)]
pub enum Entry {
    Event(Event),
    /// The answer given to a request id.
    Receipt(String, Answer),
    /// A commit ends here.
    Commit(Head),
}

/// An event with the link that leads back through its card's history.
pub struct LinkedEvent {
    pub event: Event,
    /// The card's event before this one, or 0 if there is none.
    pub previous: Seq,
}

/// A frame whose hash has been checked. Its events are decoded on demand.
pub struct Frame {
    bytes: Vec<u8>,
    /// The log's head before this frame.
    pub before: Head,
    /// The log's head with this frame.
    pub head: Head,
    pub ends_commit: bool,
    contexts: Vec<Context>,
    events: Vec<EventPlace>,
    /// Where in `bytes` the body of each receipt is.
    receipts: Vec<Range<usize>>,
}

/// The body of a context entry: what the events of one request have in common.
#[derive(Clone, Encode, Decode)]
pub struct Context {
    pub time: Time,
    pub actor: Actor,
}

struct EventPlace {
    /// An index into the frame's contexts.
    context: usize,
    /// Where in the frame's bytes the event's body is.
    body: Range<usize>,
}

/// What each entry begins with.
#[derive(Decode)]
struct EntryPrefix {
    kind: u8,
    length: usize,
}

impl EntryPrefix {
    #[inline]
    fn take(rest: &mut &[u8]) -> Result<Self> {
        // Nearly every length is one byte, and walking a frame's entries is most of the cost of
        // reading one event.
        if let [kind, length @ ..=ONE_BYTE_VARINT, ..] = **rest {
            *rest = &rest[2..];
            let length = length.into();
            return Ok(Self { kind, length });
        }
        take(rest)
    }
}

impl Frame {
    /// Checks the bytes that were stored under `key`, and finds their entries.
    pub fn parse(key: Seq, bytes: Vec<u8>) -> Result<Self> {
        let broken = || Error::damaged(format!("the frame at event {key} does not match its hash"));
        let (hashed, hash) = bytes.split_last_chunk::<HASH_BYTES>().ok_or_else(broken)?;
        if blake3::hash(hashed) != *hash {
            return Err(broken());
        }
        let mut rest = hashed;
        let version: u8 = take(&mut rest)?;
        if version != VERSION {
            return Err(codec::newer(&format!("a frame of format {version}")));
        }
        let first: Seq = take(&mut rest)?;
        let previous_hash = take(&mut rest)?;
        if first != key || first == 0 {
            return Err(broken());
        }

        let mut contexts = Vec::new();
        let mut events = Vec::new();
        let mut receipts = Vec::new();
        let mut ends_commit = true;
        while !rest.is_empty() {
            let EntryPrefix { kind, length } = EntryPrefix::take(&mut rest)?;
            let start = hashed.len() - rest.len();
            let (mut body, after) = rest.split_at_checked(length).ok_or_else(broken)?;
            match kind {
                CONTEXT => contexts.push(take(&mut body)?),
                EVENT => events.push(EventPlace {
                    context: contexts.len().checked_sub(1).ok_or_else(broken)?,
                    body: start..start + length,
                }),
                RECEIPT => receipts.push(start..start + length),
                CONTINUED => ends_commit = false,
                _ => return Err(codec::newer("a kind of entry")),
            }
            rest = after;
        }

        let before = Head {
            seq: first - 1,
            hash: previous_hash,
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

    /// The frame that these bytes begin with, if they begin with one. A frame does not give its
    /// length: it ends where the next bytes are the hash of those before.
    ///
    /// A salvage tries this at every offset of a file, so an error only means "not a frame".
    pub fn at_start_of(bytes: &[u8]) -> Option<Self> {
        let mut rest = bytes.strip_prefix(&[VERSION])?;
        // No frame starts at event 0.
        if rest.first() == Some(&0) {
            return None;
        }
        let first: Seq = take(&mut rest).ok()?;
        let _previous_hash: [u8; HASH_BYTES] = take(&mut rest).ok()?;
        if rest.first() != Some(&CONTEXT) {
            return None;
        }
        let mut hasher = blake3::Hasher::new();
        let mut hashed_to = 0;
        loop {
            let EntryPrefix { kind, length } = EntryPrefix::take(&mut rest).ok()?;
            if !(CONTEXT..=CONTINUED).contains(&kind) || length > LARGEST_ENTRY {
                return None;
            }
            rest = rest.get(length..)?;
            let end = bytes.len() - rest.len();
            hasher.update(&bytes[hashed_to..end]);
            hashed_to = end;
            if rest.starts_with(hasher.finalize().as_bytes()) {
                return Self::parse(first, bytes[..end + HASH_BYTES].to_vec()).ok();
            }
        }
    }

    /// The frame as it is stored.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// How many bytes the frame takes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Whether the event with this number is in the frame.
    pub fn holds(&self, seq: Seq) -> bool {
        self.before.seq < seq && seq <= self.head.seq
    }

    /// Decodes an event that the frame holds.
    pub fn event(&self, seq: Seq) -> Result<LinkedEvent> {
        let place = &self.events[(seq - self.before.seq - 1) as usize];
        let mut body = &self.bytes[place.body.clone()];
        // In each of the three numbers, 0 stands for none.
        let (card, attempt, distance, change): (CardId, u32, Seq, Change) = take(&mut body)?;
        let Context { time, actor } = self.contexts[place.context].clone();
        let event = Event {
            seq,
            time,
            change,
            card: (card != 0).then_some(card),
            attempt: (attempt != 0).then_some(attempt),
            actor,
        };
        let previous = match distance {
            0 => 0,
            _ => seq.saturating_sub(distance),
        };
        Ok(LinkedEvent { event, previous })
    }

    /// Decodes the frame's receipts.
    pub fn receipts(&self) -> impl Iterator<Item = Result<Entry>> {
        self.receipts.iter().map(|body| {
            let (request, answer) = take(&mut &self.bytes[body.clone()])?;
            Ok(Entry::Receipt(request, answer))
        })
    }
}
