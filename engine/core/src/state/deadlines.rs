//! The cards that must end by some time.

use super::root::State;
use crate::model::{CardId, Time};

impl State {
    /// The open cards whose deadline has passed and has not been recorded as that, oldest first.
    pub fn overdue(&self) -> impl Iterator<Item = CardId> {
        let passed = self.root.deadlines.range(..=(self.now.wall, CardId::MAX));
        passed.map(|(_, card)| *card)
    }

    /// Replaces the card's deadline. One that stays as it is does not pass a second time.
    pub(crate) fn set_deadline(&mut self, id: CardId, deadline: Option<Time>) {
        if self.cards[id].extra().deadline == deadline {
            return;
        }
        self.stop_watching_deadline(id);
        self.cards[id].extra_mut().deadline = deadline;
        if !self.state_of(id).has_ended() {
            self.root
                .deadlines
                .extend(deadline.map(|deadline| (deadline, id)));
        }
    }

    /// Call when an ended card is reopened. Whoever retries a card after its deadline wants it done anyway.
    pub(crate) fn watch_deadline_again(&mut self, id: CardId) {
        let ahead = self.cards[id]
            .extra()
            .deadline
            .filter(|deadline| *deadline > self.now.wall);
        self.root
            .deadlines
            .extend(ahead.map(|deadline| (deadline, id)));
    }

    pub(crate) fn stop_watching_deadline(&mut self, id: CardId) {
        if let Some(deadline) = self.cards[id].extra().deadline {
            self.root.deadlines.remove(&(deadline, id));
        }
    }
}
