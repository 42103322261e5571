//! Events in the life of one card.

use crate::model::CardState::{self, Blocked, Cancelled, Done, Failed, Pending, Running, Waiting};
use crate::model::{CardId, Change, Code, Event, Outcome, Reason, Span, Time};
use crate::state::{Delay, Ending, Flag, State};

impl State {
    pub(super) fn apply_to_card(&mut self, id: CardId, event: &Event) {
        match &event.change {
            Change::Edited { fields } => self.edit(id, event.seq, fields),
            Change::Claimed {
                lease,
                worker,
                instance,
            } => {
                if let Some(holder) = worker.clone().zip(instance.clone()) {
                    self.root.workers.holding.insert(id, holder);
                }
                self.claimed(id, *lease);
            }
            Change::Reported { intent } => {
                self.cards[id].extra_mut().intent = intent.clone().map(Box::new)
            }
            Change::Completed { outcome, .. } => {
                let skipped = *outcome == Outcome::Skipped;
                self.cards[id].set(Flag::Skipped, skipped);
                self.note_completion(id, event.time);
                self.enter(
                    id,
                    Done,
                    if skipped {
                        Ending::Skipped
                    } else {
                        Ending::Well
                    },
                    None,
                );
            }
            Change::Submitted { summary, outputs } => {
                self.enter(id, Waiting, Ending::Well, None);
                self.cards[id].extra_mut().submitted =
                    Some(Box::new((summary.clone(), outputs.clone())));
            }
            Change::Rescued { reason, free } => self.rescued(id, reason, *free),
            Change::Failed { reason, retry_at } => self.failed(id, reason, *retry_at),
            Change::Blocked { reason } => self.blocked(id, reason),
            Change::Unblocked {} => {
                self.cards[id].extra_mut().interruptions = 0;
                self.enter(id, Pending, Ending::None, None);
            }
            Change::Waiting {
                summary, outputs, ..
            } => {
                self.delegated(id);
                let record = &mut self.cards[id];
                record.set(
                    Flag::Verifies,
                    record.has(Flag::Verifies) || !outputs.is_empty(),
                );
                record.extra_mut().summary = summary.clone();
            }
            Change::Woken { closing, .. } => {
                let record = &mut self.cards[id];
                record.set(Flag::Closing, *closing);
                record.set(Flag::ChildBlocked, false);
                record.extra_mut().wakes += 1;
                for child in std::mem::take(&mut record.extra_mut().news) {
                    self.cards[child].set(Flag::IsNews, false);
                }
                self.enter(id, Pending, Ending::None, None);
            }
            Change::Cancelled { reason, key_freed } => {
                if *key_freed {
                    self.disown(id);
                }
                let kept = self.has_keeper(id);
                self.cards[id].set(Flag::Stopping, kept);
                self.enter(id, Cancelled, Ending::None, Some(reason));
            }
            Change::Stopped {} => {
                self.cards[id].set(Flag::Stopping, false);
                self.let_go(id);
                self.free_locks(id);
            }
            Change::Retried { waits } => self.retried(id, *waits),
            Change::Outdated { .. } => self.cards[id].set(Flag::Outdated, true),
            Change::HandedOff { agent, .. } => {
                self.enter(id, Pending, Ending::Well, None);
                self.hand_to(id, agent);
            }
            Change::Measured {
                branch: Some(_), ..
            } => self.cards[id].set(Flag::HasBranch, true),
            Change::Held {} => self.set_hold(id, true),
            Change::Released {} => self.set_hold(id, false),
            _ => {}
        }
    }

    fn claimed(&mut self, id: CardId, lease: Option<Span>) {
        self.set_state(id, Running);
        let record = &mut self.cards[id];
        record.attempts += 1;
        record.ending = Ending::None;
        match lease {
            Some(term) => self.root.leases.grant(id, term, self.now.awake),
            None => drop(self.root.kept.insert(id)),
        }
        self.delay(id, None);
        self.take_locks(id);
    }

    /// Moves a card to any state but running. `ending` counts only if an attempt ends with the move.
    fn enter(&mut self, id: CardId, state: CardState, ending: Ending, reason: Option<&Reason>) {
        let was_running = self.state_of(id) == Running;
        self.set_state(id, state);
        let record = &mut self.cards[id];
        if reason.is_some() || record.extra.is_some() {
            let extra = record.extra_mut();
            extra.reason = reason.cloned().map(Box::new);
            extra.reviewer = None;
            extra.submitted.take_if(|_| state != Blocked);
        }
        if state == Waiting || record.has(Flag::Held) {
            self.unsettled.push(id);
        }
        if was_running {
            record.ending = ending;
            self.attempt_ended(id);
        }
        if state.has_ended() {
            self.delay(id, None);
            if !self.cards[id].has(Flag::Stopping) {
                self.free_locks(id);
            }
        } else {
            self.reroute(id);
        }
    }

    fn attempt_ended(&mut self, id: CardId) {
        if !self.cards[id].has(Flag::Stopping) {
            self.let_go(id);
        }
        let record = &mut self.cards[id];
        let Some(extra) = &mut record.extra else {
            return;
        };
        extra.intent = None;
        if record.ending != Ending::None {
            extra.interruptions = 0;
        }
        if let Some(fields) = extra.next_fields.take() {
            self.take_terms(id, &fields);
        }
        self.unpark(id);
    }

    /// Nothing of its attempt runs any more.
    fn let_go(&mut self, id: CardId) {
        self.root.leases.end(id);
        self.root.kept.remove(id);
        self.root.workers.holding.remove(&id);
    }

    fn rescued(&mut self, id: CardId, reason: &Reason, free: bool) {
        let record = &mut self.cards[id];
        if !free {
            record.failures += 1;
        } else if reason.code == Code::Interrupted {
            record.extra_mut().interruptions += 1;
        }
        self.enter(id, Pending, Ending::None, None);
    }

    fn failed(&mut self, id: CardId, reason: &Reason, retry_at: Option<Time>) {
        let record = &mut self.cards[id];
        // A pending card fails only straight after the rescue that used up its attempts, which has been counted.
        record.failures += u16::from(record.state != Pending);
        self.enter(
            id,
            if retry_at.is_some() { Pending } else { Failed },
            Ending::Failed,
            Some(reason),
        );
        match retry_at {
            Some(due) => {
                let backoff = Delay::backoff(self.now.wall, due);
                self.delay(id, Delay::later(self.holding_delay(id), Some(backoff)));
            }
            None => self.note_failure(id, reason),
        }
    }

    fn blocked(&mut self, id: CardId, reason: &Reason) {
        self.enter(id, Blocked, Ending::Blocked, Some(reason));
        self.note_blockage(id, reason);
        if reason.code.clears_by_itself() {
            self.root.missing.insert(id);
        }
        let record = &mut self.cards[id];
        if let Some(parent) = record
            .parent()
            .filter(|_| !record.has(Flag::BlockTold) && reason.code != Code::Held)
        {
            record.set(Flag::BlockTold, true);
            self.cards[parent].set(Flag::ChildBlocked, true);
            self.tell_parent(parent, id);
        }
    }

    fn delegated(&mut self, id: CardId) {
        self.cards[id].set(Flag::Delegated, true);
        for child in std::mem::take(&mut self.cards[id].extra_mut().staged) {
            self.cards[child].set(Flag::Staged, false);
            self.refresh(child);
        }
        self.enter(id, Waiting, Ending::Well, None);
    }

    fn retried(&mut self, id: CardId, waits: bool) {
        // Done work that is to be done again starts with no children, so that their keys make new ones.
        if self.state_of(id) == Done && !waits {
            self.children(id)
                .to_vec()
                .into_iter()
                .rev()
                .for_each(|child| self.disown(child));
        }
        let record = &mut self.cards[id];
        (record.failures, record.ending) = (0, Ending::None);
        for flag in [
            Flag::Skipped,
            Flag::Outdated,
            Flag::Closing,
            Flag::BlockTold,
        ] {
            record.set(flag, false);
        }
        record.set(Flag::Delegated, waits);
        if let Some(extra) = &mut record.extra {
            (extra.wakes, extra.interruptions, extra.handoffs) = (0, 0, 0);
        }
        self.enter(
            id,
            if waits { Waiting } else { Pending },
            Ending::None,
            None,
        );
    }

    fn set_hold(&mut self, id: CardId, held: bool) {
        self.cards[id].set(Flag::Held, held);
        self.unsettled.push(id);
        self.family(id)
            .into_iter()
            .for_each(|card| self.refresh(card));
    }
}
