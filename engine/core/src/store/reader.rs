//! Reading single events by their number.
//!
//! Events that are wanted together mostly lie together. So a `Reader` keeps the frame of its last
//! event, and all readers of a log share the few frames that were fetched most recently.

use std::sync::{Arc, MutexGuard, PoisonError};

use super::frame::{Frame, LinkedEvent};
use super::log::Log;
use crate::error::{Error, Result};
use crate::model::{Event, Seq};

const RECENT_FRAMES: usize = 24;
const FRAMES_AHEAD: usize = 3;

/// Reads single events, holding on to the frame of the last.
pub struct Reader<'a> {
    log: &'a Log,
    frame: Option<Arc<Frame>>,
}

impl Log {
    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader {
            log: self,
            frame: None,
        }
    }

    /// The events of one card, oldest first, given its last.
    pub(crate) fn history(&self, last: Seq) -> Result<Vec<Event>> {
        let mut reader = self.reader();
        let mut events = Vec::new();
        let mut seq = last;
        while seq != 0 {
            let LinkedEvent {
                mut event,
                previous,
            } = reader.event(seq)?;
            self.complete(&mut event)?;
            events.push(event);
            seq = previous;
        }
        events.reverse();
        Ok(events)
    }
}

impl Reader<'_> {
    /// The event with this number.
    pub fn event(&mut self, seq: Seq) -> Result<LinkedEvent> {
        if let Some(frame) = &self.frame
            && frame.holds(seq)
        {
            return frame.event(seq);
        }
        let frame = self.frame_holding(seq)?;
        self.frame.insert(frame).event(seq)
    }

    fn frame_holding(&self, seq: Seq) -> Result<Arc<Frame>> {
        if let Some(frame) = self.recent().iter().find(|frame| frame.holds(seq)) {
            return Ok(frame.clone());
        }
        let fetched = self.fetch(seq)?;
        let frame = match fetched.first() {
            Some(frame) if frame.holds(seq) => frame.clone(),
            _ => return Err(Error::damaged(format!("event {seq} is missing"))),
        };
        let mut recent = self.recent();
        recent.splice(0..0, fetched);
        recent.truncate(RECENT_FRAMES);
        Ok(frame)
    }

    /// Fetches the frame that should hold `seq`. A reader that is moving forwards gets the next few
    /// with it, because on a database each fetch is a round trip.
    fn fetch(&self, seq: Seq) -> Result<Vec<Arc<Frame>>> {
        let follows_last_frame = self
            .frame
            .as_ref()
            .is_some_and(|last| last.head.seq + 1 == seq);
        if !follows_last_frame {
            let frame = self.log.frame_at(seq)?;
            return Ok(Vec::from_iter(frame.map(Arc::new)));
        }
        let stored = self.log.storage.frames_from(seq, FRAMES_AHEAD)?;
        // Damage further on is not this read's concern, and damage to the first frame is reported
        // as a missing event.
        let sound = stored
            .into_iter()
            .map_while(|(first, bytes)| Frame::parse(first, bytes).ok());
        Ok(sound.map(Arc::new).collect())
    }

    fn recent(&self) -> MutexGuard<'_, Vec<Arc<Frame>>> {
        let recent = &self.log.recent;
        recent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
