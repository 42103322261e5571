//! Handing cards out, and taking them back from workers that have gone quiet.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Decision;
use super::validate::{validate_name, within_text_limit};
use crate::error::{Error, Result};
use crate::model::{
    Assignee, Attempt, CardId, CardState, Change, Code, Executor, Grant, Reason, Seq, Span, Taker,
};
use crate::state::Flag;

/// Bounds one commit, and so how long other callers wait.
const MOST_AT_ONCE: usize = 16_384;

impl Decision<'_> {
    pub(super) fn claim(
        &mut self,
        queue: &str,
        tags: &[String],
        count: usize,
        lease: Span,
    ) -> Result<Vec<Grant>> {
        validate_name("a worker's name", self.actor.as_str())?;
        if lease == Span::default() || count > MOST_AT_ONCE {
            return Err(Error::invalid(format!(
                "a claim needs a lease above zero, and takes at most {MOST_AT_ONCE} cards"
            )));
        }
        let (executors, taker) = (
            [Executor::Queue(queue.to_owned())],
            Taker {
                tags: tags.to_vec(),
                only_tagged: false,
            },
        );
        let mut grants = Vec::new();
        loop {
            let best = self
                .state
                .best_ready(&executors, &taker, count - grants.len());
            if best.is_empty() {
                return Ok(grants);
            }
            for id in best {
                if self.pass_locks(id) {
                    grants.push(self.grant(
                        id,
                        Change::Claimed {
                            lease: Some(lease),
                            worker: None,
                            instance: None,
                        },
                    ));
                }
            }
        }
    }

    pub(super) fn offer(
        &mut self,
        executors: &[Executor],
        taker: &Taker,
        within: Option<CardId>,
        count: usize,
    ) -> Vec<CardId> {
        loop {
            let mut best = match within {
                None => self.state.best_ready(executors, taker, count),
                Some(top) => self.best_within(top, executors, taker, count),
            };
            let found = best.len();
            best.retain(|&id| self.pass_locks(id));
            if best.len() == found {
                return best;
            }
        }
    }

    fn best_within(
        &self,
        top: CardId,
        executors: &[Executor],
        taker: &Taker,
        count: usize,
    ) -> Vec<CardId> {
        let state = &*self.state;
        let mut ids = state.family(top);
        ids.retain(|&id| {
            state.cards[id].has(Flag::Ready)
                && executors.contains(&state.lane_of(id).executor)
                && state.is_open_to(state.lane_of(id), taker)
        });
        ids.sort_unstable_by_key(|&id| (Reverse(state.cards[id].priority), id));
        ids.truncate(count);
        ids
    }

    /// Whether a ready card can have its locks. If not, it leaves its ready set.
    fn pass_locks(&mut self, id: CardId) -> bool {
        let Some((_, holder)) = self.state.lock_conflict(id) else {
            return true;
        };
        let idle = !self.state.cards[holder].has_processes();
        match idle
            .then(|| self.state.waits_for(holder, &[id], true))
            .flatten()
        {
            Some(cycle) => {
                let cards: Vec<_> = cycle.iter().map(CardId::to_string).collect();
                let reason = Reason::new(
                    Code::Deadlock,
                    format!("cards wait for each other: {id} -> {}", cards.join(" -> ")),
                )
                .with_hint(format!(
                    "cancel one of them or edit its locks, then `relevo release {id}`"
                ));
                self.as_engine(|engine| engine.emit(id, Change::Blocked { reason }));
            }
            None => self.state.park(id, holder),
        }
        false
    }

    pub(super) fn take(
        &mut self,
        id: CardId,
        seen: Seq,
        assignee: Option<&Assignee>,
    ) -> Result<Grant> {
        self.require_startable(id, seen, assignee.is_none())?;
        let (worker, instance) = assignee
            .map(|to| (to.worker.clone(), to.instance.clone()))
            .unzip();
        Ok(self.grant(
            id,
            Change::Claimed {
                lease: assignee.map(|to| to.lease),
                worker,
                instance,
            },
        ))
    }

    pub(super) fn block(&mut self, id: CardId, seen: Seq, reason: &Reason) -> Result<()> {
        self.require_startable(id, seen, false)?;
        self.emit(
            id,
            Change::Blocked {
                reason: reason.clone(),
            },
        );
        Ok(())
    }

    pub(super) fn unblock(&mut self, id: CardId, seen: Seq) -> Result<()> {
        self.require_unchanged(id, seen)?;
        if self.state.missing().contains(id) {
            self.emit(id, Change::Unblocked {});
        }
        Ok(())
    }

    pub(super) fn require_unchanged(&self, id: CardId, seen: Seq) -> Result<()> {
        if self.state.cards[self.state.resolve(&id.into())?].last != seen {
            return Err(
                Error::refused(format!("card {id} changed in the meantime")).with_hint("try again")
            );
        }
        Ok(())
    }

    fn require_startable(&self, id: CardId, seen: Seq, on_server: bool) -> Result<()> {
        self.require_unchanged(id, seen)?;
        if self.state.state_of(id) != CardState::Pending
            || self.state.obstacle(id, on_server).is_some()
        {
            return Err(Error::refused(format!("card {id} cannot start now")));
        }
        Ok(())
    }

    fn grant(&mut self, card: CardId, claimed: Change) -> Grant {
        let record = &self.state.cards[card];
        let attempt = Attempt {
            card,
            number: record.attempts + 1,
        };
        let grant = Grant {
            attempt,
            created: record.created,
            edited: record.extra().edited,
        };
        self.write(Some(card), Some(attempt.number), claimed);
        grant
    }

    pub(super) fn sign_of_life(&mut self, attempt: Attempt) -> Result<()> {
        self.require_current(attempt)?;
        self.state
            .root
            .leases
            .renew(attempt.card, self.state.now.awake);
        Ok(())
    }

    pub(super) fn record(&mut self, attempt: Attempt, change: &Change) -> Result<()> {
        match change {
            Change::Milestone { text, tool } => {
                within_text_limit("a milestone", text)?;
                tool.iter()
                    .try_for_each(|tool| validate_name("a milestone's tool", tool))?;
            }
            Change::Started { .. }
            | Change::Delivered { .. }
            | Change::Briefed { .. }
            | Change::SkillLoaded { .. } => {}
            // What a cancelled attempt spent is spent all the same.
            Change::Measured { .. } if self.state.has_keeper(attempt.card) => {
                self.emit_in_attempt(attempt.card, change.clone());
                return Ok(());
            }
            other => {
                return Err(Error::invalid(format!(
                    "an attempt cannot record `{}`",
                    other.kind()
                )));
            }
        }
        self.sign_of_life(attempt)?;
        self.emit_in_attempt(attempt.card, change.clone());
        Ok(())
    }

    pub fn rescue_expired(&mut self) {
        let expired: Vec<_> = self
            .state
            .root
            .leases
            .expired(self.state.now.awake)
            .take(MOST_AT_ONCE)
            .collect();
        if expired.is_empty() {
            return;
        }
        self.as_engine(|engine| {
            let mut reasons = BTreeMap::new();
            let explain = |term: &Span| {
                Reason::new(Code::LeaseExpired, format!("no heartbeat came for {term}"))
            };
            for (id, term) in expired {
                // A cancelled attempt's worker has ended its processes by now, even if it could not say so.
                if engine.state.cards[id].has(Flag::Stopping) {
                    engine.emit_in_attempt(id, Change::Stopped {});
                } else if engine.state.state_of(id) == CardState::Running {
                    engine.lose(id, reasons.entry(term).or_insert_with_key(explain).clone());
                }
            }
        });
        self.settle();
    }
}
