//! The calls that wait for something to happen, as offered to programs that embed the engine.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::Engine;
use crate::error::Result;
use crate::model::{CardRef, CardState, Event, Seq};
use crate::store::Log;
use crate::views::Card;

const EVENTS_A_READ: usize = 1000;

/// A board's events in order, for as long as its engine is open. It blocks until there is a next one.
pub struct Events {
    log: Log,
    commits: Receiver<()>,
    /// The last event that has been read from the log.
    read_to: Seq,
    unseen: VecDeque<Event>,
}

impl Engine {
    /// Waits until the card has ended, is blocked or is stuck, or until `patience` runs out. Returns the
    /// card as it then is.
    pub fn wait(&self, card: impl Into<CardRef>, patience: Duration) -> Result<Card> {
        let card = card.into();
        let began = Instant::now();
        // Before the first look, so that no commit is missed.
        let commits = self.subscribe(|_| true);
        loop {
            let seen = self.card(card.clone())?;
            let has_settled =
                seen.state.has_ended() || seen.state == CardState::Blocked || seen.stuck;
            if has_settled
                || commits
                    .recv_timeout(patience.saturating_sub(began.elapsed()))
                    .is_err()
                || began.elapsed() > patience
            {
                return Ok(seen);
            }
        }
    }

    /// The events after `seq`, which is 0 for all of them, and then each new one as it is committed.
    pub fn events_after(&self, seq: Seq) -> Events {
        Events {
            log: self.log().clone(),
            commits: self.subscribe(|_| true),
            read_to: seq,
            unseen: VecDeque::new(),
        }
    }
}

impl Iterator for Events {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.unseen.is_empty() {
            if let Err(error) = self.read_more() {
                // The log of an engine that has closed cannot be read, which is only the end.
                return (self.commits.try_recv()
                    != Err(crossbeam_channel::TryRecvError::Disconnected))
                .then_some(Err(error));
            }
            if self.unseen.is_empty() {
                self.commits.recv().ok()?;
            }
        }
        self.unseen.pop_front().map(Ok)
    }
}

impl Events {
    fn read_more(&mut self) -> Result<()> {
        self.log.scan(self.read_to, |event| {
            self.read_to = event.seq;
            self.unseen.push_back(event);
            if self.unseen.len() < EVENTS_A_READ {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })
    }
}
