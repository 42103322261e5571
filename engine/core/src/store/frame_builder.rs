//! Packing one commit's events into frames, in the format that `frame` describes.

use std::mem;

use bincode::Encode;

use super::frame::{
    CONTEXT, CONTINUED, Context, EVENT, Frames, HASH_BYTES, Head, RECEIPT, VERSION,
};
use crate::codec::{self, put};
use crate::model::{Answer, Header, Seq};

/// With its key, a frame of this size fills four adjacent redb pages. Scattered single pages sync
/// more slowly, and larger frames make one event dear to read.
const TARGET_BYTES: usize = 16_300;
/// Most commits are no larger than this.
const SMALL_COMMIT_BYTES: usize = 256;

/// Collects the events of one commit.
pub struct FrameBuilder {
    sealed: Frames,
    /// The frame that is being filled. It is empty until its first event arrives.
    open: Vec<u8>,
    /// The first event of the open frame.
    first: Seq,
    /// The last event pushed, with the hash of the last frame sealed.
    head: Head,
    /// The last context in the open frame.
    context: Option<Context>,
    /// The event that is being encoded. The buffer is kept, so that an event costs no allocation.
    body: Vec<u8>,
}

/// A commit that is ready to be appended.
pub struct SealedCommit {
    pub frames: Frames,
    /// Where the log ends once it has these frames.
    pub head: Head,
}

impl FrameBuilder {
    /// Begins the commit that follows `head`.
    pub fn after(head: Head) -> Self {
        Self {
            sealed: Frames::new(),
            open: Vec::new(),
            first: 0,
            head,
            context: None,
            body: Vec::new(),
        }
    }

    /// The last event pushed, or the last one of the log if there is none.
    pub fn last_seq(&self) -> Seq {
        self.head.seq
    }

    /// Adds the next event. `previous` is the card's event before this one, or 0.
    pub fn push(&mut self, event: Header, previous: Seq, change: &impl Encode) {
        assert_eq!(event.seq, self.head.seq + 1);
        let card = event.card.unwrap_or(0);
        let attempt = event.attempt.unwrap_or(0);
        let distance = match previous {
            0 => 0,
            _ => event.seq - previous,
        };
        self.body.clear();
        put(&mut self.body, &(card, attempt, distance, change));

        let overflows = self.open.len() + self.body.len() + HASH_BYTES > TARGET_BYTES;
        if overflows && !self.open.is_empty() {
            put(&mut self.open, &(CONTINUED, 0u8));
            self.seal();
        }
        if self.open.is_empty() {
            self.open_frame(event.seq);
        }
        self.push_context_if_new(&event);
        put(&mut self.open, &(EVENT, self.body.len()));
        self.open.extend_from_slice(&self.body);
        self.head.seq = event.seq;
    }

    /// Adds the answer to a request id. It follows the request's last event, in the same frame.
    pub fn push_receipt(&mut self, request: &str, answer: &Answer) {
        let body = codec::to_bytes(&(request, answer));
        put(&mut self.open, &(RECEIPT, body));
    }

    /// Seals the last frame.
    pub fn finish(mut self) -> SealedCommit {
        self.seal();
        SealedCommit {
            frames: self.sealed,
            head: self.head,
        }
    }

    fn open_frame(&mut self, first: Seq) {
        // A commit that has filled one frame will most likely fill the next.
        let expected_bytes = if self.sealed.is_empty() {
            SMALL_COMMIT_BYTES
        } else {
            TARGET_BYTES + 8
        };
        self.open.reserve(expected_bytes);
        self.first = first;
        put(&mut self.open, &(VERSION, first, self.head.hash));
    }

    #[inline]
    fn push_context_if_new(&mut self, event: &Header) {
        if let Some(context) = &self.context
            && context.time == event.time
            && context.actor == *event.actor
        {
            return;
        }
        let context = Context {
            time: event.time,
            actor: event.actor.clone(),
        };
        put(&mut self.open, &(CONTEXT, codec::to_bytes(&context)));
        self.context = Some(context);
    }

    fn seal(&mut self) {
        if self.open.is_empty() {
            return;
        }
        self.head.hash = *blake3::hash(&self.open).as_bytes();
        self.open.extend_from_slice(&self.head.hash);
        self.sealed.push((self.first, mem::take(&mut self.open)));
        self.context = None;
    }
}
