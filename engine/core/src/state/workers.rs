//! Where attempts run: under a keeper on this machine, or on a remote worker.

use super::root::State;
use crate::model::{Attempt, CardId, Executor, Worker};

impl State {
    /// The remote workers, with those that were lost and not yet acknowledged.
    pub fn workers(&self) -> impl Iterator<Item = &Worker> {
        self.root.workers.known.values()
    }

    /// The attempts that remote workers hold, each with its worker's name and instance.
    pub fn remote_attempts(&self) -> impl Iterator<Item = (Attempt, &str, &str)> {
        self.root.workers.holding.iter().map(|(&card, holder)| {
            let number = self.cards[card].attempts;
            let attempt = Attempt { card, number };
            (attempt, holder.worker.as_str(), holder.instance.as_str())
        })
    }

    /// Whether a remote worker holds the card's attempt.
    pub fn is_remote(&self, id: CardId) -> bool {
        self.root.workers.holding.contains_key(&id)
    }

    /// Whether a keeper, here or on a worker, may still hold processes of the card.
    pub fn has_keeper(&self, id: CardId) -> bool {
        self.root.kept.contains(id) || self.is_remote(id)
    }

    /// How many attempts of this executor run here, and how many on workers.
    pub fn attempts_of(&self, executor: &Executor) -> (usize, usize) {
        let has_executor = |id: &CardId| self.lane_of(*id).executor == *executor;
        let local = self.root.kept.iter();
        let remote = self.root.workers.holding.keys().copied();
        (
            local.filter(has_executor).count(),
            remote.filter(has_executor).count(),
        )
    }
}
