//! Keeps the sets and counters true as cards change, touching only the cards that are affected.

use super::{Flag, Standing, State};
use crate::model::{CardId, CardState, Wake};

impl State {
    pub(crate) fn set_state(&mut self, id: CardId, state: CardState) {
        let old = std::mem::replace(&mut self.cards[id].state, state);
        self.root.by_state[old as usize].remove(id);
        self.root.by_state[state as usize].insert(id);
        if old == CardState::Blocked {
            self.root.missing.remove(id);
        }
        if matches!(old, CardState::Blocked | CardState::Failed) {
            self.forget_trouble(id);
        }
    }

    /// Call after any change to a card: files it, and tells those that wait for it.
    pub(crate) fn refresh(&mut self, id: CardId) {
        let mut affected = Vec::new();
        self.refresh_one(id, &mut affected);
        while let Some(next) = affected.pop() {
            self.refresh_one(next, &mut affected);
        }
    }

    fn refresh_one(&mut self, id: CardId, affected: &mut Vec<CardId>) {
        // It may never run again, and nothing would say so to those behind its locks.
        if self.cards[id].is_stuck() && !self.cards[id].has_processes() {
            self.free_locks(id);
        }
        self.file(
            id,
            self.cards[id].state == CardState::Pending && self.own_obstacle(id).is_none(),
        );
        let record = &self.cards[id];
        let stuck = record.is_stuck();
        let standing = match record.state {
            CardState::Done => Standing::Done,
            CardState::Failed | CardState::Cancelled => Standing::Dead,
            _ if stuck => Standing::Dead,
            _ => Standing::Open,
        };
        let (old, parent) = (record.standing, record.parent());
        if stuck {
            self.root.stuck.insert(id);
        } else if old == Standing::Dead {
            self.root.stuck.remove(id);
        }
        if old == standing {
            return;
        }
        let first = affected.len();
        affected.extend(&record.links().dependents);
        self.cards[id].standing = standing;
        for &dependent in &affected[first..] {
            let links = self.cards[dependent].links_mut();
            links.dependencies.shift(old, standing);
            links.shifted = self.root.seq;
        }
        if let Some(parent) = parent {
            self.cards[parent]
                .extra_mut()
                .child_tally
                .shift(old, standing);
            if standing != Standing::Open {
                self.tell_parent(parent, id);
            }
        }
    }

    pub(crate) fn tell_parent(&mut self, parent: CardId, child: CardId) {
        let record = &self.cards[child];
        if !record.has(Flag::Reviews)
            && !record.has(Flag::IsNews)
            && self.cards[parent].wake() != Wake::Never
        {
            self.cards[child].set(Flag::IsNews, true);
            self.cards[parent].extra_mut().news.push(child);
        }
        self.unsettled.push(parent);
    }

    /// Replaces a card's dependencies. Within an import, some may not exist yet.
    pub(crate) fn set_dependencies(&mut self, id: CardId, after: Vec<CardId>) {
        if self.cards[id].links().after == after {
            return;
        }
        let links = self.cards[id].links_mut();
        links.dependencies = Default::default();
        for old in std::mem::take(&mut links.after) {
            self.cards[old]
                .links_mut()
                .dependents
                .retain(|&dependent| dependent != id);
        }
        for &dependency in &after {
            let standing = if dependency > self.card_count() {
                self.awaited.entry(dependency).or_default().push(id);
                Standing::Open
            } else {
                self.cards[dependency].links_mut().dependents.push(id);
                self.cards[dependency].standing
            };
            self.cards[id]
                .links_mut()
                .dependencies
                .shift(Standing::Done, standing);
        }
        self.cards[id].links_mut().after = after;
    }

    /// Takes a child out of its family, as if the attempt that added it never had.
    pub(crate) fn disown(&mut self, id: CardId) {
        let record = &mut self.cards[id];
        let Some(parent) = record.parent() else {
            return;
        };
        let (standing, key) = (record.standing, record.extra_mut().key.take());
        let (was_staged, was_news) = (record.has(Flag::Staged), record.has(Flag::IsNews));
        record.parent = 0;
        record.set(Flag::Staged, false);
        if let Some(key) = key {
            self.index.set_card(Some(parent), &key, None);
        }
        let family = self.cards[parent].extra_mut();
        family.child_tally.shift(standing, Standing::Done);
        // Children are cut loose last first, so each is found at once.
        for list in [&mut family.children]
            .into_iter()
            .chain(was_staged.then_some(&mut family.staged))
            .chain(was_news.then_some(&mut family.news))
        {
            list.iter()
                .rposition(|&child| child == id)
                .map(|at| list.remove(at));
        }
    }
}
