//! What each event does to the state. This cannot fail or refuse: the event has already happened.

mod board;
mod fields;
mod life;

use crate::model::Event;
use crate::state::State;

impl State {
    pub(crate) fn apply(&mut self, event: &Event) {
        debug_assert_eq!(event.seq, self.root.seq + 1);
        self.root.seq = event.seq;
        match event.card {
            Some(id) => {
                self.apply_to_card(id, event);
                self.cards[id].last = event.seq;
                self.refresh(id);
            }
            None => self.apply_to_board(event),
        }
    }

    /// Applies a stored event. What followed from it is in the log already.
    pub(crate) fn replay(&mut self, event: &Event) {
        self.advance(crate::system::Now { wall: event.time, ..self.now });
        self.apply(event);
        self.unsettled.clear();
    }
}
