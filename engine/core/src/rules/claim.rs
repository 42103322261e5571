//! Handing cards out.
//!
//! An outside worker *claims* the best cards of a queue in one step. The engine needs two, because
//! it prepares a card away from the writer: it is *offered* the best cards, and then it *takes*
//! each, or *blocks* one that cannot start. The second step is refused if the card has changed.

use super::cycles::describe_chain;
use super::decision::Decision;
use super::validate::validate_name;
use crate::error::{Error, Result};
use crate::model::{
    Assignee, Attempt, CardId, CardState, Change, Code, Executor, Grant, Reason, Seq, Span, Taker,
};
use crate::state::{Place, Waits};

/// This bounds one commit, and so how long other callers wait.
pub(super) const MOST_CARDS_AT_ONCE: usize = 16_384;

impl Decision<'_> {
    /// Starts up to `count` cards of a queue for an outside worker.
    pub(super) fn claim(
        &mut self,
        queue: &str,
        tags: &[String],
        flows: &[String],
        count: usize,
        lease: Span,
    ) -> Result<Vec<Grant>> {
        validate_name("a worker's name", self.actor.as_str())?;
        if lease == Span::default() || count > MOST_CARDS_AT_ONCE {
            let message = format!(
                "a claim needs a lease above zero, and takes at most {MOST_CARDS_AT_ONCE} cards"
            );
            return Err(Error::invalid(message));
        }
        self.fail_overdue();
        let executors = [Executor::Queue(queue.to_owned())];
        let taker = Taker {
            flows: flows.to_vec(),
            tags: tags.to_vec(),
            only_tagged: false,
        };
        let mut grants = Vec::new();
        // A card that is locked out leaves its ready set, and a lane that reaches a limit closes. So the
        // next round finds others.
        loop {
            let wanted = count - grants.len();
            let best = self.state.best_ready(&executors, &taker, wanted);
            if best.is_empty() {
                return Ok(grants);
            }
            for id in best {
                if !self.state.is_throttled(id) && self.admit_past_locks(id) {
                    let claimed = Change::Claimed {
                        lease: Some(lease),
                        worker: None,
                        instance: None,
                    };
                    grants.push(self.grant(id, claimed));
                }
            }
        }
    }

    /// The best `count` cards that the taker could start, on the board or `within` one run.
    pub(super) fn offer(
        &mut self,
        executors: &[Executor],
        taker: &Taker,
        within: Option<CardId>,
        count: usize,
    ) -> Vec<CardId> {
        self.fail_overdue();
        // A card that is locked out leaves its ready set, so the next round finds others.
        loop {
            let mut best = match within {
                None => self.state.best_ready(executors, taker, count),
                Some(top) => self.state.best_ready_within(top, executors, taker, count),
            };
            let found = best.len();
            best.retain(|&id| self.admit_past_locks(id));
            if best.len() == found {
                return best;
            }
        }
    }

    /// Starts an offered card: on the remote worker `assignee`, or else on this machine.
    pub(super) fn take(
        &mut self,
        id: CardId,
        seen: Seq,
        assignee: Option<&Assignee>,
    ) -> Result<Grant> {
        let place = match assignee {
            Some(_) => Place::Elsewhere,
            None => Place::Server,
        };
        self.require_startable(id, seen, place)?;
        let claimed = Change::Claimed {
            lease: assignee.map(|to| to.lease),
            worker: assignee.map(|to| to.worker.clone()),
            instance: assignee.map(|to| to.instance.clone()),
        };
        Ok(self.grant(id, claimed))
    }

    /// Blocks an offered card that lacks something it needs.
    pub(super) fn block(&mut self, id: CardId, seen: Seq, reason: &Reason) -> Result<()> {
        // It may have been offered for a worker, so the server's own outages do not count.
        self.require_startable(id, seen, Place::Elsewhere)?;
        self.emit(
            id,
            Change::Blocked {
                reason: reason.clone(),
            },
        );
        Ok(())
    }

    /// Lets a card try again if it is blocked on something that may have turned up.
    pub(super) fn unblock_if_missing(&mut self, id: CardId) {
        if self.state.missing().contains(id) {
            self.emit(id, Change::Unblocked {});
        }
    }

    /// The keeper of deadlines looks only once a second, and no card may start late meanwhile.
    fn fail_overdue(&mut self) {
        let fails = |card: &CardId| !self.state.cards[*card].extra().may_be_late;
        let late: Vec<_> = self
            .state
            .overdue()
            .filter(fails)
            .take(MOST_CARDS_AT_ONCE)
            .collect();
        for card in late {
            self.as_engine(|engine| engine.overdue(card, true));
        }
    }

    /// Returns whether a ready card can have its locks. If it cannot, it is parked behind the
    /// holder, or blocked if that holder is itself waiting for it.
    fn admit_past_locks(&mut self, id: CardId) -> bool {
        let Some(conflict) = self.state.lock_conflict(id) else {
            return true;
        };
        let holder = conflict.holder;
        // A holder with processes is not waiting for anything.
        if !self.state.cards[holder].has_processes() {
            for card in self.state.awaited_behind(id) {
                self.block_if_awaited(card, holder);
            }
            if self.block_if_awaited(id, holder) {
                return false;
            }
        }
        self.state.park(id, holder);
        false
    }

    /// Returns whether the holder of the card's lock is waiting for the card.
    fn block_if_awaited(&mut self, id: CardId, holder: CardId) -> bool {
        let Some(chain) = self.state.waits_for(holder, &[id], Waits::Present) else {
            return false;
        };
        let reason = deadlock(id, &chain);
        self.as_engine(|engine| engine.emit(id, Change::Blocked { reason }));
        true
    }

    fn require_startable(&self, id: CardId, seen: Seq, place: Place) -> Result<()> {
        self.require_unchanged(id, seen)?;
        let is_pending = self.state.state_of(id) == CardState::Pending;
        if !is_pending || self.state.obstacle(id, place).is_some() {
            return Err(Error::refused(format!("card {id} cannot start now")));
        }
        Ok(())
    }

    /// Starts the card's next attempt.
    fn grant(&mut self, card: CardId, claimed: Change) -> Grant {
        let record = &self.state.cards[card];
        let number = record.attempts + 1;
        let grant = Grant {
            attempt: Attempt { card, number },
            created: record.created,
            edited: record.extra().edited,
        };
        self.write(Some(card), Some(number), claimed);
        grant
    }
}

/// `chain` leads from the holder of the card's lock back to the card.
fn deadlock(id: CardId, chain: &[CardId]) -> Reason {
    let chain = describe_chain(chain);
    let message = format!("cards wait for each other: {id} -> {chain}");
    let hint = format!("cancel one of them or edit its locks, then `relevo release {id}`");
    Reason::new(Code::Deadlock, message).with_hint(hint)
}
