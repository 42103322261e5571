//! How cards take, wait for and free their locks.
//!
//! A card takes its locks when it is claimed, and keeps them until it ends. While it waits for its
//! children, they may borrow them.
//!
//! Ready cards that want the same locks stand in one queue, and only its first is in their lane. That
//! card is found to be locked out when dispatch reaches it. It is then parked behind the holder, and
//! goes back to its lane when the holder's attempt ends. So passing a lock on costs the same however
//! many wait for it.

use std::collections::BTreeSet;
use std::mem;

use super::parts::lanes::Rank;
use super::parts::locks::{Members, QueueKey, is_watch_lock};
use super::parts::record::Flag;
use super::root::State;
use crate::model::CardId;

/// A lock that keeps a card from starting.
#[derive(Debug)]
pub struct LockConflict<'a> {
    pub lock: &'a str,
    pub holder: CardId,
}

impl State {
    /// The first lock that keeps this card from starting, and who holds it.
    pub(crate) fn lock_conflict(&self, id: CardId) -> Option<LockConflict<'_>> {
        for wanted in &self.cards[id].extra().locks {
            for (lock, holders) in self.root.locks.overlapping(wanted) {
                if let Some(&holder) = holders.iter().find(|&&holder| self.excludes(holder, id)) {
                    return Some(LockConflict { lock, holder });
                }
            }
        }
        None
    }

    /// A card shares its locks with those above and below it, but only while nothing of it runs.
    fn excludes(&self, holder: CardId, id: CardId) -> bool {
        if holder == id {
            return false;
        }
        self.cards[holder].has_processes()
            || !(self.is_under(id, holder) || self.is_under(holder, id))
    }

    fn is_under(&self, id: CardId, other: CardId) -> bool {
        self.ancestors(id).any(|above| above == other)
    }

    /// Gives the card the locks that it asks for, in place of any that it held before an edit.
    pub(crate) fn take_locks(&mut self, id: CardId) {
        let extra = self.cards[id].extra();
        if extra.holding == extra.locks {
            return;
        }
        let wanted = extra.locks.clone();
        self.free_locks(id);
        for lock in &wanted {
            self.root.locks.add_holder(lock, id);
        }
        self.cards[id].extra_mut().holding = wanted;
    }

    /// Frees the card's locks, and lets the cards that were parked behind it try again.
    pub(crate) fn free_locks(&mut self, id: CardId) {
        if self.cards[id].extra().holding.is_empty() {
            return;
        }
        for lock in mem::take(&mut self.cards[id].extra_mut().holding) {
            self.root.locks.remove_holder(&lock, id);
        }
        self.unpark(id);
    }

    /// Call when a card has blocked or failed. The other files of a watch must not wait for that.
    pub(crate) fn give_up_turn(&mut self, id: CardId) {
        let run = self.top(id);
        let holding = &self.cards[run].extra().holding;
        if let Some(position) = holding.iter().position(|lock| is_watch_lock(lock)) {
            let lock = self.cards[run].extra_mut().holding.remove(position);
            self.root.locks.remove_holder(&lock, run);
            self.unpark(run);
        }
    }

    /// Takes a card out of its lane, so that dispatch does not meet it again in vain.
    pub(crate) fn park(&mut self, id: CardId, holder: CardId) {
        let record = &self.cards[id];
        self.root.lanes[record.lane].remove(id, record.priority);
        self.root.locks.parked.entry(holder).or_default().insert(id);
    }

    /// Returns the cards that were parked behind this one to their lanes.
    pub(crate) fn unpark(&mut self, holder: CardId) {
        let Some(parked) = self.root.locks.parked.remove(&holder) else {
            return;
        };
        for id in parked.iter() {
            if self.cards[id].has(Flag::Ready) {
                self.offer_first(&self.queue_key(id));
            }
        }
    }

    /// The cards of this one's queue that a holder could be waiting for, apart from itself.
    pub(crate) fn awaited_behind(&self, id: CardId) -> Vec<CardId> {
        let key = self.queue_key(id);
        let queue = self.root.locks.queues.get(&key).filter(|_| key.are_awaited);
        queue
            .into_iter()
            .flatten()
            .map(|rank| rank.id)
            .filter(|other| *other != id)
            .collect()
    }

    /// The first card of the queue that this one stands in, unless it is the first itself.
    pub(super) fn ahead_in_queue(&self, id: CardId) -> Option<CardId> {
        if self.cards[id].extra().locks.is_empty() {
            return None;
        }
        let first = self.root.locks.queues.get(&self.queue_key(id))?.first()?;
        (first.id != id).then_some(first.id)
    }

    /// Call when a card that wants locks has become ready.
    pub(super) fn join_queue(&mut self, id: CardId) {
        let key = self.queue_key(id);
        let queue = self.root.locks.queues.entry(key.clone()).or_default();
        if let Some(first) = queue.first() {
            self.root.lanes[key.lane].remove(first.id, first.priority());
        }
        queue.insert(Rank::new(id, self.cards[id].priority));
        self.offer_first(&key);
    }

    /// Call when such a card is no longer ready.
    pub(super) fn leave_queue(&mut self, id: CardId) {
        let key = self.queue_key(id);
        let rank = Rank::new(id, self.cards[id].priority);
        self.root.lanes[key.lane].remove(id, rank.priority());
        let queue = self
            .root
            .locks
            .queues
            .get_mut(&key)
            .expect("a ready card is in its queue");
        queue.remove(&rank);
        if queue.is_empty() {
            self.root.locks.queues.remove(&key);
        }
        self.offer_first(&key);
    }

    /// Makes a change to a card that may move it to another queue.
    pub(super) fn requeue_around(&mut self, id: CardId, change: impl FnOnce(&mut Self)) {
        let is_queued = self.cards[id].has(Flag::Ready) && !self.cards[id].extra().locks.is_empty();
        if is_queued {
            self.leave_queue(id);
        }
        change(self);
        if is_queued {
            self.join_queue(id);
        }
    }

    fn offer_first(&mut self, key: &QueueKey) {
        if let Some(first) = self.root.locks.queues.get(key).and_then(BTreeSet::first) {
            self.root.lanes[key.lane].insert(first.id, first.priority());
        }
    }

    fn queue_key(&self, id: CardId) -> QueueKey {
        let record = &self.cards[id];
        let members = if record.attempts > 0 {
            Members::Only(id)
        } else {
            Members::ChildrenOf(record.parent())
        };
        QueueKey {
            locks: record.extra().locks.clone(),
            lane: record.lane,
            members,
            are_awaited: !record.links().dependents.is_empty(),
        }
    }
}
