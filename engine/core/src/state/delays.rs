//! Cards that wait for a time: their `at`, or the backoff after a failure.
//!
//! Whether a delay holds follows from the events and the clock's present reading alone, so that a
//! rebuilt state equals the live one. A delay that has run out is therefore kept until its card
//! starts or ends, and it holds again if the clock goes back.

use super::parts::clock::Correction;
use super::parts::timers::Delay;
use super::root::State;
use crate::model::{CardId, CardSpec, Time};
use crate::system::Now;

impl State {
    /// Takes a new reading of the clocks. It frees the cards whose delay is over, and holds those
    /// whose delay is ahead again.
    pub(crate) fn advance(&mut self, now: Now) {
        self.now = now;
        while let Some(id) = self.root.timers.next_to_lapse(now.wall) {
            self.rearm(id, self.cards[id].extra().delay);
        }
        while let Some(id) = self.root.timers.next_to_hold_again(now.wall) {
            self.rearm(id, self.cards[id].extra().delay);
        }
    }

    /// The cards that wait for a time, each after that time, soonest first.
    pub fn delayed(&self) -> impl Iterator<Item = (Time, CardId)> {
        self.root.timers.holding()
    }

    /// The card's delay, unless that is over.
    pub(crate) fn holding_delay(&self, id: CardId) -> Option<Delay> {
        let delay = self.cards[id].extra().delay;
        delay.filter(|delay| delay.due > self.now.wall)
    }

    /// The delay that these fields ask for. They may have been written before the clock was set
    /// back, and then the delay is counted from that correction.
    pub(crate) fn delay_of(&self, fields: &CardSpec) -> Option<Delay> {
        let delay = Delay::asked_by(fields)?;
        let now = self.now.wall;
        let corrected_start = fields
            .at_counted_from
            .and_then(|reading| self.root.clock.set_back_after(reading));
        Some(delay.retimed(corrected_start.unwrap_or(now), now))
    }

    /// Replaces the card's delay. The caller must refresh the card afterwards.
    pub(crate) fn set_delay(&mut self, id: CardId, delay: Option<Delay>) {
        let old = self.cards[id].extra().delay;
        // Most cards never have a delay, and should not be given an `Extra` to say so.
        if old.is_none() && delay.is_none() {
            return;
        }
        if let Some(old) = old {
            self.root.timers.remove(id, old.due);
        }
        if let Some(new) = delay {
            self.root.timers.insert(id, new.due, self.now.wall);
        }
        self.cards[id].extra_mut().delay = delay;
    }

    /// Counts every delay again after a correction of the clock.
    pub(super) fn retime_delays(&mut self, now: Time, correction: Correction) {
        let cards: Vec<_> = self.root.timers.cards().collect();
        for id in cards {
            let Some(old) = self.cards[id].extra().delay else {
                continue;
            };
            let new = old.retimed(now, now);
            let applies = match correction {
                // A clock that was set back never makes a delay longer.
                Correction::SetBack => new.due < old.due,
                // A clock that has returned only restores what was first asked for.
                Correction::Returned => new.is_as_first_set(),
            };
            if applies {
                self.rearm(id, Some(new));
            }
        }
    }

    fn rearm(&mut self, id: CardId, delay: Option<Delay>) {
        self.set_delay(id, delay);
        self.refresh(id);
    }
}
