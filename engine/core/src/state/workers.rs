//! The remote workers, and the attempts that they hold.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};

use super::{LaneKey, State};
use crate::model::{Attempt, CardId, Code, Executor, Reason, Taker, Worker};

#[derive(Default, Encode, Decode)]
pub struct Workers {
    pub known: BTreeMap<String, Worker>,
    /// The worker and its instance, from the claim until its processes are known to be gone.
    pub holding: BTreeMap<CardId, (String, String)>,
}

impl State {
    pub fn workers(&self) -> impl Iterator<Item = &Worker> {
        self.root.workers.known.values()
    }

    /// Each with its worker and that worker's instance.
    pub fn remote_attempts(&self) -> impl Iterator<Item = (Attempt, &str, &str)> {
        let holding = self.root.workers.holding.iter();
        holding.map(|(&card, (worker, instance))| {
            (
                Attempt {
                    card,
                    number: self.cards[card].attempts,
                },
                &**worker,
                &**instance,
            )
        })
    }

    pub fn is_remote(&self, id: CardId) -> bool {
        self.root.workers.holding.contains_key(&id)
    }

    /// Whether a keeper, here or on a worker, may still hold processes of it.
    pub fn has_keeper(&self, id: CardId) -> bool {
        self.root.kept.contains(id) || self.is_remote(id)
    }

    /// How many attempts of this executor run here, and how many on workers.
    pub fn attempts_of(&self, executor: &Executor) -> (usize, usize) {
        let is_its = |id: &CardId| self.lane_of(*id).executor == *executor;
        (
            self.root.kept.iter().filter(is_its).count(),
            self.root
                .workers
                .holding
                .keys()
                .copied()
                .filter(is_its)
                .count(),
        )
    }

    /// Why a ready card of the engine's has not started.
    pub(super) fn explain_wait(&self, lane: &LaneKey) -> Reason {
        if Taker::server().takes(&lane.needs) {
            return Reason::new(
                Code::NoSlot,
                "it is ready, and starts when the engine has a free slot",
            );
        }
        let able = self
            .workers()
            .filter(|worker| worker.lost.is_none() && worker.taker().takes(&lane.needs));
        let names: Vec<_> = able.map(|worker| worker.name.as_str()).collect();
        if names.is_empty() {
            let tags: String = lane
                .needs
                .iter()
                .map(|tag| format!(" --tag {tag}"))
                .collect();
            let message = format!(
                "it is ready, and no worker has all that it needs: {}",
                lane.needs.join(", ")
            );
            return Reason::new(Code::NoWorker, message)
                .with_hint(format!("relevo worker --server URL{tags}"));
        }
        let harness = if matches!(lane.executor, Executor::Agent(_)) {
            " and a working harness for it"
        } else {
            ""
        };
        Reason::new(
            Code::Unclaimed,
            format!(
                "it is ready, and starts when {} has a free slot{harness}",
                names.join(" or ")
            ),
        )
        .with_hint("`relevo board` shows the workers")
    }
}
