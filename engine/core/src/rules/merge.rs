//! The merge queue.
//!
//! A card with `merge` is not done when its work is accepted. It waits for a child card, which the
//! engine runs under the lock of that branch, so merges happen one at a time. If the work cannot go
//! on the branch, the card is sent back for another attempt, as after a rejection.

use std::sync::Arc;

use super::decision::Decision;
use crate::model::{CardId, CardSpec, Change, Outcome, Reason};

impl Decision<'_> {
    /// Puts the result that the card has submitted in the queue of this branch.
    pub(super) fn queue_for_merge(&mut self, id: CardId, branch: String) {
        let fields = CardSpec {
            reviews: true,
            priority: self.state.cards[id].priority,
            ..CardSpec::for_merge_queue(id, &branch)
        };
        let created = Change::Created {
            fields: Arc::new(fields),
            parent: Some(id),
        };
        let merge = self.state.card_count() + 1;
        self.as_engine(|engine| {
            engine.emit(id, Change::Queued { branch });
            engine.emit(merge, created);
        });
    }

    /// Completes a card of the queue, and the card that waits for it. A revert has none.
    pub(super) fn end_merge(&mut self, merge: CardId, summary: &str) {
        let waiting = self.reviewed_by(merge);
        self.complete(
            merge,
            Outcome::Completed,
            Some(summary.to_owned()),
            Vec::new(),
        );
        if let Some(id) = waiting {
            self.complete_as_submitted(id);
        }
    }

    /// The failure is that of the card whose work it is, and not of the queue's.
    pub(super) fn send_back(&mut self, merge: CardId, reason: &Reason) {
        let Some(id) = self.reviewed_by(merge) else {
            return self.fail(merge, reason.clone());
        };
        let summary = format!("sent back: {}", reason.message);
        self.complete(merge, Outcome::Completed, Some(summary), Vec::new());
        self.fail(id, reason.clone());
    }
}
