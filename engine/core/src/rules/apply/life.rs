//! Applies the events in the life of one card.
//!
//! `apply_to_card` has an arm for each event. A claim is the only way into the running state. Every
//! other change of state goes through `enter`, which ends the attempt if one was running, and frees
//! the card's locks if the card has ended.

use std::mem;

use crate::model::CardState::{self, Blocked, Cancelled, Done, Failed, Pending, Running, Waiting};
use crate::model::{CardId, Change, Code, Event, Outcome, Reason, Span, Time};
use crate::state::{Delay, Ending, Flag, Holder, State, Submission};

impl State {
    /// The caller refreshes the card afterwards.
    pub(super) fn apply_to_card(&mut self, id: CardId, event: &Event) {
        match &event.change {
            Change::Edited { fields } => self.edit(id, event.seq, fields),
            Change::Claimed {
                lease,
                worker,
                instance,
            } => {
                if let Some(worker) = worker
                    && let Some(instance) = instance
                {
                    let holder = Holder {
                        worker: worker.clone(),
                        instance: instance.clone(),
                    };
                    self.root.workers.holding.insert(id, holder);
                }
                self.claimed(id, *lease);
            }
            Change::Reported { intent } => {
                self.cards[id].extra_mut().intent = intent.clone().map(Box::new);
            }
            Change::Completed { outcome, .. } => self.completed(id, *outcome, event.time),
            Change::Submitted { summary, outputs } => {
                self.enter(id, Waiting, Ending::Well, None);
                let submission = Submission {
                    commit: self.cards[id].extra().commit.clone(),
                    summary: summary.clone(),
                    outputs: outputs.clone(),
                };
                self.cards[id].extra_mut().submitted = Some(Box::new(submission));
            }
            Change::Corrected { files } => {
                let submission = self.cards[id].extra_mut().submitted.as_deref_mut();
                for submitted in submission
                    .into_iter()
                    .flat_map(|submission| &mut submission.outputs)
                {
                    if let Some(corrected) = files.iter().find(|file| file.path == submitted.path) {
                        *submitted = corrected.clone();
                    }
                }
            }
            Change::Answered { .. } | Change::Noted { .. } => {
                self.cards[id].extra_mut().has_decisions = true
            }
            Change::Reusable { fingerprint } => {
                let attempt = event.attempt.unwrap_or_default();
                self.index.set_work(fingerprint, (id, attempt));
            }
            Change::Signalled { name, .. } => {
                self.cards[id].extra_mut().signals.insert(name.clone());
                self.refresh_family(id);
            }
            Change::Overdue { fails } => {
                self.stop_watching_deadline(id);
                if *fails && self.has_keeper(id) {
                    self.cards[id].set(Flag::Stopping, true);
                }
            }
            Change::Postponed { until } => {
                self.set_delay(id, Some(Delay::backoff(self.now.wall, *until)))
            }
            Change::HandedIn { .. } => self.cards[id].extra_mut().has_result = true,
            Change::Briefed { brief } => self.root.harness_uses.note(&brief.harness, event.time),
            Change::Queued { .. } => {
                let submission = self.cards[id].extra_mut().submitted.take();
                self.enter(id, Waiting, Ending::Well, None);
                self.cards[id].extra_mut().submitted = submission;
            }
            Change::Rescued { reason, free } => {
                let record = &mut self.cards[id];
                if !free {
                    record.failures += 1;
                } else if reason.code == Code::Interrupted {
                    record.extra_mut().interruptions += 1;
                }
                self.enter(id, Pending, Ending::None, None);
            }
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
                record.extra_mut().summary = summary.clone();
                if !outputs.is_empty() {
                    record.set(Flag::Verifies, true);
                }
            }
            Change::Woken { closing, .. } => {
                self.cards[id].set(Flag::Closing, *closing);
                self.woken(id);
            }
            Change::Cancelled { reason, key_freed } => {
                if *key_freed {
                    self.disown(id);
                }
                let has_keeper = self.has_keeper(id);
                self.cards[id].set(Flag::Stopping, has_keeper);
                self.enter(id, Cancelled, Ending::None, Some(reason));
            }
            Change::Stopped {} => {
                self.cards[id].set(Flag::Stopping, false);
                self.forget_processes(id);
                self.free_locks(id);
            }
            Change::Retried { waits: true } => self.retried(id, Waiting),
            Change::Retried { waits: false } => self.retried(id, Pending),
            Change::Outdated { .. } => self.cards[id].set(Flag::Outdated, true),
            Change::HandedOff { agent, .. } => {
                self.enter(id, Pending, Ending::Well, None);
                self.hand_to(id, agent);
            }
            Change::Branched { commit, .. }
            | Change::Measured {
                branch: Some(_),
                commit: Some(commit),
                ..
            } => {
                self.cards[id].extra_mut().commit = Some(commit.clone());
                self.cards[id].set(Flag::HasBranch, true);
                self.root.has_branches = true;
            }
            Change::Held {} => self.set_held(id, true),
            Change::Released {} => self.set_held(id, false),
            _ => {}
        }
    }

    /// An attempt without a lease runs under a keeper on this machine.
    fn claimed(&mut self, id: CardId, lease: Option<Span>) {
        self.set_state(id, Running);
        // Before its count of attempts changes, since that says which queue it stands in.
        self.set_ready(id, false);
        let record = &mut self.cards[id];
        record.attempts += 1;
        record.ending = Ending::None;
        if let Some(term) = lease {
            self.root.leases.grant(id, term, self.now.awake);
        } else {
            self.root.kept.insert(id);
        }
        self.set_delay(id, None);
        self.take_locks(id);
    }

    fn completed(&mut self, id: CardId, outcome: Outcome, time: Time) {
        let is_skipped = outcome == Outcome::Skipped;
        self.cards[id].set(Flag::Skipped, is_skipped);
        if let Some(extra) = &mut self.cards[id].extra {
            extra.rejected = None;
        }
        self.note_completion(id, time);
        let ending = if is_skipped {
            Ending::Skipped
        } else {
            Ending::Well
        };
        self.enter(id, Done, ending, None);
    }

    fn failed(&mut self, id: CardId, reason: &Reason, retry_at: Option<Time>) {
        let record = &mut self.cards[id];
        if reason.code == Code::Rejected {
            let extra = record.extra_mut();
            extra.rejected = extra.submitted.take();
            extra.has_decisions = true;
        }
        // A pending card fails only straight after the rescue that used up its attempts, and that
        // rescue has been counted.
        if record.state != Pending {
            record.failures += 1;
        }
        if let Some(due) = retry_at {
            self.enter(id, Pending, Ending::Failed, Some(reason));
            let backoff = Delay::backoff(self.now.wall, due);
            self.set_delay(id, Delay::later(self.holding_delay(id), Some(backoff)));
            self.give_up_turn(id);
        } else {
            self.enter(id, Failed, Ending::Failed, Some(reason));
            self.note_failure(id, reason);
        }
    }

    fn blocked(&mut self, id: CardId, reason: &Reason) {
        self.enter(id, Blocked, Ending::Blocked, Some(reason));
        self.note_blockage(id, reason);
        self.give_up_turn(id);
        // A merge begins afresh each time, so others can have the branch meanwhile.
        if self.is_in_merge_queue(id) {
            self.free_locks(id);
        }
        if reason.code.clears_by_itself() {
            self.root.missing.insert(id);
        }
        // A parent hears only of a child's first blockage, and never of a hold.
        let record = &mut self.cards[id];
        if let Some(parent) = record.parent()
            && !record.has(Flag::BlockTold)
            && reason.code != Code::Held
        {
            record.set(Flag::BlockTold, true);
            self.cards[parent].set(Flag::ChildBlocked, true);
            self.tell_parent(parent, id);
        }
    }

    /// The attempt has ended well, so the children that it added may start.
    fn delegated(&mut self, id: CardId) {
        self.cards[id].set(Flag::Delegated, true);
        for child in mem::take(&mut self.cards[id].extra_mut().staged) {
            self.cards[child].set(Flag::Staged, false);
            self.refresh(child);
        }
        self.enter(id, Waiting, Ending::Well, None);
    }

    fn woken(&mut self, id: CardId) {
        let record = &mut self.cards[id];
        record.set(Flag::ChildBlocked, false);
        let extra = record.extra_mut();
        extra.wakes += 1;
        for child in mem::take(&mut extra.news) {
            self.cards[child].set(Flag::IsNews, false);
        }
        self.enter(id, Pending, Ending::None, None);
    }

    /// Reopens a card with fresh counts. `state` is pending if it is to run again, and waiting if
    /// only its children are.
    fn retried(&mut self, id: CardId, state: CardState) {
        // Done work that is to be done again starts with no children, so that their keys make new
        // cards.
        if self.state_of(id) == Done && state == Pending {
            while let Some(&child) = self.children(id).last() {
                self.disown(child);
            }
        }
        let record = &mut self.cards[id];
        record.failures = 0;
        record.ending = Ending::None;
        for flag in [
            Flag::Skipped,
            Flag::Outdated,
            Flag::Closing,
            Flag::BlockTold,
        ] {
            record.set(flag, false);
        }
        record.set(Flag::Delegated, state == Waiting);
        if let Some(extra) = &mut record.extra {
            extra.wakes = 0;
            extra.interruptions = 0;
            extra.handoffs = 0;
        }
        self.watch_deadline_again(id);
        self.enter(id, state, Ending::None, None);
    }

    /// A hold covers every card under this one, so they are all refreshed.
    fn set_held(&mut self, id: CardId, is_held: bool) {
        self.cards[id].set(Flag::Held, is_held);
        self.unsettled.push(id);
        self.refresh_family(id);
    }

    fn refresh_family(&mut self, id: CardId) {
        for card in self.family(id) {
            self.refresh(card);
        }
    }

    /// Moves a card to any state but running. `ending` counts only if the move ends an attempt.
    fn enter(&mut self, id: CardId, state: CardState, ending: Ending, reason: Option<&Reason>) {
        let was_running = self.state_of(id) == Running;
        self.set_state(id, state);
        let record = &mut self.cards[id];
        if reason.is_some() || record.extra.is_some() {
            let extra = record.extra_mut();
            extra.reason = reason.cloned().map(Box::new);
            extra.reviewer = None;
            // A card that awaits a person's review is blocked, and needs its submission still.
            if state != Blocked {
                extra.submitted = None;
            }
        }
        if state == Waiting || record.has(Flag::Held) {
            self.unsettled.push(id);
        }
        if was_running {
            record.ending = ending;
            self.attempt_ended(id);
        }
        if state.has_ended() {
            self.set_delay(id, None);
            self.stop_watching_deadline(id);
            // Processes that are still being stopped may write, so they keep the locks till then.
            if !self.cards[id].has(Flag::Stopping) {
                self.free_locks(id);
            }
        } else {
            self.reroute(id);
        }
    }

    fn attempt_ended(&mut self, id: CardId) {
        if !self.cards[id].has(Flag::Stopping) {
            self.forget_processes(id);
        }
        let record = &mut self.cards[id];
        let Some(extra) = &mut record.extra else {
            return;
        };
        extra.intent = None;
        // The worker ended this attempt itself, which breaks any row of interruptions.
        if record.ending != Ending::None {
            extra.interruptions = 0;
        }
        if let Some(fields) = extra.next_fields.take() {
            self.take_terms(id, &fields);
        }
        // The card may keep its locks, but its relatives can borrow them now.
        self.unpark(id);
    }

    /// Call when nothing of the card's attempt runs any more.
    fn forget_processes(&mut self, id: CardId) {
        self.root.leases.end(id);
        self.root.kept.remove(id);
        self.root.workers.holding.remove(&id);
    }
}
