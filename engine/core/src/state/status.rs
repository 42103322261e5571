//! Where a card stands and why, in words.

use super::{Flag, Obstacle, Standing, State, locks};
use crate::model::{Attempt, CardId, CardState, Code, Executor, Intent, Reason, Seq, Taker};

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub id: CardId,
    pub state: CardState,
    pub attempts: u32,
    pub failures: u16,
    pub stuck: bool,
    pub skipped: bool,
    pub outdated: bool,
    pub closing: bool,
    /// Who takes its next attempt.
    pub executor: Executor,
    pub flow: Option<String>,
    /// `None` only for a done card.
    pub reason: Option<Reason>,
    /// The card that it waits for, or that stopped it.
    pub cause: Option<CardId>,
    /// Its latest event.
    pub last: Seq,
}

impl State {
    pub fn status(&self, id: CardId) -> Status {
        let (record, lane) = (&self.cards[id], self.lane_of(id));
        let (reason, cause) = self.explain(id);
        Status {
            id,
            state: record.state,
            attempts: record.attempts,
            failures: record.failures,
            stuck: record.is_stuck(),
            skipped: record.has(Flag::Skipped),
            outdated: record.has(Flag::Outdated),
            closing: record.has(Flag::Closing),
            executor: lane.executor.clone(),
            flow: lane.flow.clone(),
            reason,
            cause,
            last: record.last,
        }
    }

    /// Whether an event after `seq`, of another card or of the board, may have changed where this one stands or why.
    pub fn is_affected_after(&self, id: CardId, seq: Seq) -> bool {
        let record = &self.cards[id];
        let has_changed =
            |other: CardId| self.cards[other].last > seq || self.cards[other].links().shifted > seq;
        match record.state {
            CardState::Waiting => self.children(id).iter().copied().any(has_changed),
            CardState::Pending => {
                // No event of its own ends a delay or frees a lock.
                let moves_unseen =
                    record.extra().delay.is_some() || !record.extra().locks.is_empty();
                let mut others = self
                    .dependencies(id)
                    .iter()
                    .copied()
                    .chain(self.ancestors(id));
                record.links().shifted > seq
                    || self.root.gates_changed > seq
                    || (moves_unseen && self.seq() > seq)
                    || others.any(has_changed)
            }
            _ => false,
        }
    }

    pub fn state_of(&self, id: CardId) -> CardState {
        self.cards[id].state
    }

    pub fn flow_of(&self, id: CardId) -> Option<&str> {
        self.lane_of(id).flow.as_deref()
    }

    pub fn is_current(&self, attempt: Attempt) -> bool {
        (1..=self.card_count()).contains(&attempt.card) && {
            let record = &self.cards[attempt.card];
            record.state == CardState::Running && record.attempts == attempt.number
        }
    }

    /// Whether this is an outside worker's attempt, of which there is nothing to check but that it is current.
    pub fn closes_on_its_word(&self, attempt: Attempt) -> bool {
        self.is_current(attempt) && {
            let record = &self.cards[attempt.card];
            !self.has_keeper(attempt.card)
                && !record.has(Flag::Verifies)
                && !record.has(Flag::Timed)
                && !record.has(Flag::Reviews)
        }
    }

    /// What the running attempt has reported, and whether it has children to wait for.
    pub fn progress(&self, id: CardId) -> (Option<Intent>, bool) {
        (
            self.cards[id].extra().intent.as_deref().cloned(),
            self.cards[id].has_children_to_wait_for(),
        )
    }

    /// The first of these cards with this standing, preferring one that is not itself waiting for another.
    pub(crate) fn first_with(&self, ids: &[CardId], standing: Standing) -> Option<CardId> {
        let matching = || {
            ids.iter()
                .copied()
                .filter(|&id| id <= self.card_count() && self.cards[id].standing == standing)
        };
        matching()
            .find(|&id| self.cards[id].state != CardState::Pending)
            .or_else(|| matching().next())
    }

    fn explain(&self, id: CardId) -> (Option<Reason>, Option<CardId>) {
        let record = &self.cards[id];
        let extra = record.extra();
        match record.state {
            CardState::Done => (None, None),
            CardState::Running => {
                let place = self
                    .root
                    .workers
                    .holding
                    .get(&id)
                    .map(|(worker, _)| format!(" on `{worker}`"))
                    .unwrap_or_default();
                (
                    Some(Reason::new(
                        Code::Running,
                        format!("attempt {} is running{place}", record.attempts),
                    )),
                    None,
                )
            }
            CardState::Waiting if extra.reviewer.is_some() => (
                Some(Reason::new(
                    Code::Review,
                    "an agent is reviewing its result",
                )),
                extra.reviewer,
            ),
            CardState::Waiting => {
                let message = format!(
                    "{} of its {} children are still at work",
                    extra.child_tally.open,
                    extra.children.len()
                );
                (
                    Some(Reason::new(Code::Children, message)),
                    self.first_with(&extra.children, Standing::Open),
                )
            }
            CardState::Blocked | CardState::Failed | CardState::Cancelled => {
                let mut reason = *extra.reason.clone().unwrap_or_default();
                if record.state.has_ended() && reason.hint.is_none() {
                    reason.hint = Some(format!(
                        "`relevo logs {id}` shows its output; `relevo retry {id}` runs it again"
                    ));
                }
                let child = (reason.code == Code::ChildFailed)
                    .then(|| self.first_with(&extra.children, Standing::Dead));
                (Some(reason), child.flatten())
            }
            CardState::Pending => {
                let (reason, cause) = self.explain_pending(id);
                (Some(reason), cause)
            }
        }
    }

    fn explain_pending(&self, id: CardId) -> (Reason, Option<CardId>) {
        let record = &self.cards[id];
        let extra = record.extra();
        let dependency = |code, standing| match self.first_with(&record.links().after, standing) {
            Some(other) => {
                let state = if self.cards[other].is_stuck() {
                    "stuck".to_owned()
                } else {
                    self.state_of(other).to_string()
                };
                (
                    Reason::new(
                        code,
                        format!("it comes after card {other}, which is {state}"),
                    ),
                    Some(other),
                )
            }
            None => (
                Reason::new(code, "it comes after a card that is being added"),
                None,
            ),
        };
        let reason = match self.obstacle(id, Taker::server().takes(&self.lane_of(id).needs)) {
            Some(Obstacle::Stuck) => return dependency(Code::DependencyFailed, Standing::Dead),
            Some(Obstacle::Dependencies) => {
                return dependency(Code::DependencyPending, Standing::Open);
            }
            Some(Obstacle::Locked { lock, holder }) => {
                return (
                    Reason::new(
                        Code::Locked,
                        format!("card {holder} holds {}", locks::describe(lock)),
                    ),
                    Some(holder),
                );
            }
            Some(Obstacle::Staged) => Reason::new(
                Code::ParentRunning,
                format!(
                    "it starts once the attempt of card {} that added it has ended well",
                    record.parent
                ),
            ),
            Some(Obstacle::Stopping) => Reason::new(
                Code::Stopping,
                "the processes of its last attempt are being ended",
            ),
            Some(Obstacle::Held { by }) => Reason::new(Code::Held, format!("card {by} is on hold"))
                .with_hint(format!("relevo release {by}")),
            Some(Obstacle::Delayed(until)) => match &extra.reason {
                Some(last) => Reason::new(
                    Code::Backoff,
                    format!("it is tried again at {until}, after: {}", last.message),
                ),
                None => Reason::new(Code::Delayed, format!("it does not start before {until}")),
            },
            Some(Obstacle::Paused { flow: None }) => {
                Reason::new(Code::Paused, "the board is paused").with_hint("relevo resume")
            }
            Some(Obstacle::Paused { flow: Some(flow) }) => {
                Reason::new(Code::Paused, format!("flow `{flow}` is paused"))
                    .with_hint(format!("relevo resume {flow}"))
            }
            Some(Obstacle::Condition(condition)) => condition.reason.clone(),
            None => self.explain_ready(id),
        };
        (reason, None)
    }

    fn explain_ready(&self, id: CardId) -> Reason {
        let lane = self.lane_of(id);
        let Executor::Queue(queue) = &lane.executor else {
            return self.explain_wait(lane);
        };
        let tags: String = lane
            .needs
            .iter()
            .map(|tag| format!(" --tag {tag}"))
            .collect();
        Reason::new(
            Code::Unclaimed,
            format!("it is ready, and no worker has claimed it from queue `{queue}`"),
        )
        .with_hint(format!("relevo claim --queue {queue}{tags}"))
    }
}
