//! Reading a long stretch of the log on two threads.
//!
//! One thread decodes entries into batches, and the caller's thread visits them. Each batch then
//! goes back to the decoder, which frees its entries and fills it again, so that the caller's
//! thread does nothing but apply events.

use std::ops::ControlFlow;
use std::{mem, panic, thread};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::frame::{Entry, Head};
use super::log::Log;
use crate::error::Result;
use crate::model::Seq;

/// Fewer events than this are read faster on one thread.
const WORTH_A_THREAD: Seq = 5000;
const ENTRIES_PER_BATCH: usize = 256;
const BATCHES_AHEAD: usize = 8;

type Batch = Vec<Entry>;

impl Log {
    /// Shows `visit` each entry after `seq`, in order, until it breaks or the log ends.
    pub(crate) fn replay_after(
        &self,
        seq: Seq,
        mut visit: impl FnMut(&Entry) -> ControlFlow<()>,
    ) -> Result<Head> {
        if self.head()?.seq.saturating_sub(seq) < WORTH_A_THREAD {
            return self.entries_after(seq, |entry| visit(&entry));
        }
        thread::scope(|scope| {
            let (send_decoded, decoded) = bounded(BATCHES_AHEAD);
            let (send_visited, visited) = unbounded();
            let decoder = scope.spawn(move || self.decode_batches(seq, send_decoded, visited));
            visit_batches(decoded, &send_visited, visit);
            match decoder.join() {
                Ok(head) => head,
                Err(cause) => panic::resume_unwind(cause),
            }
        })
    }

    fn decode_batches(
        &self,
        seq: Seq,
        decoded: Sender<Batch>,
        visited: Receiver<Batch>,
    ) -> Result<Head> {
        let mut batch = Batch::new();
        let head = self.entries_after(seq, |entry| {
            batch.push(entry);
            if batch.len() < ENTRIES_PER_BATCH {
                return ControlFlow::Continue(());
            }
            // If no batch has come back yet, a new one is made.
            let mut next = visited.try_recv().unwrap_or_default();
            next.clear();
            match decoded.send(mem::replace(&mut batch, next)) {
                Ok(()) => ControlFlow::Continue(()),
                // The visitor has stopped.
                Err(_) => ControlFlow::Break(()),
            }
        });
        // This fails only if the visitor has stopped, and so wants no more.
        let _ = decoded.send(batch);
        head
    }
}

/// Owns `decoded`, so that the decoder stops when this returns.
fn visit_batches(
    decoded: Receiver<Batch>,
    visited: &Sender<Batch>,
    mut visit: impl FnMut(&Entry) -> ControlFlow<()>,
) {
    for batch in decoded {
        for entry in &batch {
            if visit(entry).is_break() {
                return;
            }
        }
        // Once the decoder has finished, the last few batches are freed here.
        let _ = visited.send(batch);
    }
}
