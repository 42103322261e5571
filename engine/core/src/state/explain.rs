//! Says in words why a card is where it is, and what its owner can do about it.
//!
//! A blocked, failed or cancelled card has the reason that its event gave. For a pending card the
//! reason is worked out from its [`Obstacle`], or else from who could take it.

use super::obstacle::{Obstacle, Place};
use super::parts::lanes::LaneKey;
use super::parts::locks::describe_lock;
use super::parts::record::Standing;
use super::root::State;
use crate::model::{CardId, CardState, Code, Executor, Reason, Taker, Time};

/// Why a card is not done.
pub(super) struct Explanation {
    pub reason: Reason,
    /// The card that it waits for, or that stopped it.
    pub cause: Option<CardId>,
}

impl From<Reason> for Explanation {
    fn from(reason: Reason) -> Self {
        Self {
            reason,
            cause: None,
        }
    }
}

impl State {
    /// Only a done card has no explanation.
    pub(super) fn explain(&self, id: CardId) -> Option<Explanation> {
        let explanation = match self.state_of(id) {
            CardState::Done => return None,
            CardState::Pending => self.explain_pending(id),
            CardState::Running => self.explain_running(id).into(),
            CardState::Waiting => self.explain_waiting(id),
            CardState::Blocked | CardState::Failed | CardState::Cancelled => {
                self.explain_halted(id)
            }
        };
        Some(explanation)
    }

    fn explain_running(&self, id: CardId) -> Reason {
        let place = match self.root.workers.holding.get(&id) {
            Some(holder) => format!(" on `{}`", holder.worker),
            None => String::new(),
        };
        let attempt = self.cards[id].attempts;
        Reason::new(
            Code::Running,
            format!("attempt {attempt} is running{place}"),
        )
    }

    fn explain_waiting(&self, id: CardId) -> Explanation {
        let extra = self.cards[id].extra();
        if let Some(judge) = extra.reviewer {
            return Explanation {
                reason: self.explain_judging(judge),
                cause: extra.reviewer,
            };
        }
        let open = extra.child_tally.open;
        let total = extra.children.len();
        let message = format!("{open} of its {total} children are still at work");
        Explanation {
            reason: Reason::new(Code::Children, message),
            cause: self.first_with(&extra.children, Standing::Open),
        }
    }

    /// The reason of a card whose result is with this reviewer, or this card of the merge queue.
    fn explain_judging(&self, judge: CardId) -> Reason {
        let record = &self.cards[judge];
        if !self.is_in_merge_queue(judge) {
            return Reason::new(Code::Review, "an agent is reviewing its result");
        }
        if let (CardState::Blocked, Some(blockage)) = (record.state, record.reason()) {
            return blockage.clone();
        }
        let branch = record.extra().merge.as_deref().unwrap_or_default();
        Reason::new(
            Code::Merging,
            format!("its work is in the merge queue of {branch}"),
        )
    }

    fn explain_halted(&self, id: CardId) -> Explanation {
        let record = &self.cards[id];
        let mut reason = record.reason().cloned().unwrap_or_default();
        if record.state.has_ended() && reason.hint.is_none() {
            let hint =
                format!("`relevo logs {id}` shows its output; `relevo retry {id}` runs it again");
            reason.hint = Some(hint);
        }
        let cause = match reason.code {
            Code::ChildFailed => self.first_with(self.children(id), Standing::Dead),
            _ => None,
        };
        Explanation { reason, cause }
    }

    fn explain_pending(&self, id: CardId) -> Explanation {
        let lane = self.lane_of(id);
        let place = if Taker::server().takes(&lane.needs) {
            Place::Server
        } else {
            Place::Elsewhere
        };
        let Some(obstacle) = self.obstacle(id, place) else {
            return match self.ahead_in_queue(id) {
                Some(first) => {
                    let message = format!("card {first} is next for the locks that it needs");
                    Explanation {
                        reason: Reason::new(Code::Locked, message),
                        cause: Some(first),
                    }
                }
                None => self.explain_ready(lane).into(),
            };
        };
        match obstacle {
            Obstacle::Stuck => self.explain_dependency(id, Code::DependencyFailed, Standing::Dead),
            Obstacle::Dependencies => {
                self.explain_dependency(id, Code::DependencyPending, Standing::Open)
            }
            Obstacle::Locked(conflict) => {
                let holder = conflict.holder;
                let message = format!("card {holder} holds {}", describe_lock(conflict.lock));
                Explanation {
                    reason: Reason::new(Code::Locked, message),
                    cause: Some(holder),
                }
            }
            Obstacle::Staged => {
                let parent = self.cards[id].parent;
                let message = format!(
                    "it starts once the attempt of card {parent} that added it has ended well"
                );
                Reason::new(Code::ParentRunning, message).into()
            }
            Obstacle::Stopping => {
                let message = "the processes of its last attempt are being ended";
                Reason::new(Code::Stopping, message).into()
            }
            Obstacle::Held { by } => Reason::new(Code::Held, format!("card {by} is on hold"))
                .with_hint(format!("relevo release {by}"))
                .into(),
            Obstacle::InLine { places } => {
                let message =
                    format!("it is ready, and `parallel` lets only {places} be worked at once");
                Reason::new(Code::NoSlot, message).into()
            }
            Obstacle::Signal(name) => {
                let hint = format!("relevo signal {} {name}", self.top(id));
                Reason::new(
                    Code::AwaitsSignal,
                    format!("it waits for the signal `{name}`"),
                )
                .with_hint(hint)
                .into()
            }
            Obstacle::Throttled(throttle) => Reason::new(
                Code::NoSlot,
                format!("it is ready, and {} is at its limit", throttle.over),
            )
            .into(),
            Obstacle::Delayed(until) => self.explain_delay(id, until).into(),
            Obstacle::Paused { flow } => explain_pause(flow).into(),
            Obstacle::Condition(condition) => condition.reason.clone().into(),
        }
    }

    /// Names a dependency that has this standing.
    fn explain_dependency(&self, id: CardId, code: Code, standing: Standing) -> Explanation {
        let cause = self.first_with(self.dependencies(id), standing);
        let message = match cause {
            Some(other) if self.cards[other].is_stuck() => {
                format!("it comes after card {other}, which is stuck")
            }
            Some(other) => {
                let state = self.state_of(other);
                format!("it comes after card {other}, which is {state}")
            }
            None => "it comes after a card that is being added".to_owned(),
        };
        Explanation {
            reason: Reason::new(code, message),
            cause,
        }
    }

    fn explain_delay(&self, id: CardId, until: Time) -> Reason {
        match self.cards[id].reason() {
            Some(failure) => {
                let message = format!("it is tried again at {until}, after: {}", failure.message);
                Reason::new(Code::Backoff, message)
            }
            None => Reason::new(Code::Delayed, format!("it does not start before {until}")),
        }
    }

    /// Nothing holds the card back, so it waits for someone to take it.
    fn explain_ready(&self, lane: &LaneKey) -> Reason {
        if let Executor::Queue(queue) = &lane.executor {
            let message = format!("it is ready, and no worker has claimed it from queue `{queue}`");
            let hint = format!("relevo claim --queue {queue}{}", tag_flags(lane));
            return Reason::new(Code::Unclaimed, message).with_hint(hint);
        }
        if Taker::server().takes(&lane.needs) {
            let message = "it is ready, and starts when the engine has a free slot";
            return Reason::new(Code::NoSlot, message);
        }
        self.explain_wait_for_worker(lane)
    }

    fn explain_wait_for_worker(&self, lane: &LaneKey) -> Reason {
        let able: Vec<_> = self
            .workers()
            .filter(|worker| worker.lost.is_none() && worker.taker().takes(&lane.needs))
            .map(|worker| worker.name.as_str())
            .collect();
        if able.is_empty() {
            let needs = lane.needs.join(", ");
            let message = format!("it is ready, and no worker has all that it needs: {needs}");
            let hint = format!("relevo worker --server URL{}", tag_flags(lane));
            return Reason::new(Code::NoWorker, message).with_hint(hint);
        }
        let names = able.join(" or ");
        let harness = match lane.executor {
            Executor::Agent(_) => " and a working harness for it",
            _ => "",
        };
        let message = format!("it is ready, and starts when {names} has a free slot{harness}");
        Reason::new(Code::Unclaimed, message).with_hint("`relevo board` shows the workers")
    }
}

fn explain_pause(flow: Option<&str>) -> Reason {
    match flow {
        None => Reason::new(Code::Paused, "the board is paused").with_hint("relevo resume"),
        Some(flow) => Reason::new(Code::Paused, format!("flow `{flow}` is paused"))
            .with_hint(format!("relevo resume {flow}")),
    }
}

/// The flags with which a worker would offer what this lane needs, each after a space.
fn tag_flags(lane: &LaneKey) -> String {
    let flags = lane.needs.iter().map(|tag| format!(" --tag {tag}"));
    flags.collect()
}
