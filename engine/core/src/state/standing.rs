//! Keeps the sets and counters true as cards change, touching only the cards that are affected.
//!
//! Each card counts its dependencies and its children by [`Standing`], so it never has to look at
//! them to know whether it can go on. When a card's standing changes, `refresh` shifts the counts
//! of its parent and its dependents, and then refreshes those dependents in turn.

use std::mem;

use super::parts::record::{Flag, Standing, Tally};
use super::root::State;
use crate::model::{CardId, CardState, Wake};

impl State {
    /// Moves a card to another state. The caller must refresh the card afterwards.
    pub(crate) fn set_state(&mut self, id: CardId, state: CardState) {
        let old = mem::replace(&mut self.cards[id].state, state);
        self.root.by_state[old as usize].remove(id);
        self.root.by_state[state as usize].insert(id);
        if old == CardState::Running {
            self.root.lanes[self.cards[id].lane].running -= 1;
        }
        if state == CardState::Running {
            self.root.lanes[self.cards[id].lane].note_start(self.now.wall);
        }
        if old == CardState::Blocked {
            self.root.missing.remove(id);
        }
        if matches!(old, CardState::Blocked | CardState::Failed) {
            self.forget_trouble(id);
        }
    }

    /// Call after any change to a card. It puts the card in its ready set or takes it out, and
    /// tells the cards that wait for it.
    pub(crate) fn refresh(&mut self, id: CardId) {
        // A list in place of recursion, because a chain of dependencies can be very long.
        let mut affected = Vec::new();
        self.refresh_one(id, &mut affected);
        while let Some(next) = affected.pop() {
            self.refresh_one(next, &mut affected);
        }
    }

    fn refresh_one(&mut self, id: CardId, affected: &mut Vec<CardId>) {
        // A stuck card may never run again, and the cards behind its locks would wait for ever.
        if self.cards[id].is_stuck() && !self.cards[id].has_processes() {
            self.free_locks(id);
        }
        self.update_line(id, affected);
        let is_ready = self.state_of(id) == CardState::Pending && self.own_obstacle(id).is_none();
        self.set_ready(id, is_ready);

        let record = &self.cards[id];
        let old = record.standing;
        let new = record.present_standing();
        if record.is_stuck() {
            self.root.stuck.insert(id);
        } else if old == Standing::Dead {
            self.root.stuck.remove(id);
        }
        if old != new {
            self.change_standing(id, new, affected);
        }
    }

    /// Shifts the counts of the card's parent and dependents, and adds the latter to `affected`.
    fn change_standing(&mut self, id: CardId, new: Standing, affected: &mut Vec<CardId>) {
        let record = &mut self.cards[id];
        let old = mem::replace(&mut record.standing, new);
        let parent = record.parent();
        let first_dependent = affected.len();
        affected.extend(&record.links().dependents);
        for &dependent in &affected[first_dependent..] {
            let links = self.cards[dependent].links_mut();
            links.dependencies.shift(old, new);
            links.shifted = self.root.seq;
        }
        if let Some(parent) = parent {
            self.cards[parent].extra_mut().child_tally.shift(old, new);
            if new != Standing::Open {
                self.tell_parent(parent, id);
            }
        }
    }

    /// Call when a child has ended or blocked, so that its parent can wake or close.
    pub(crate) fn tell_parent(&mut self, parent: CardId, child: CardId) {
        let record = &self.cards[child];
        let is_news = !record.has(Flag::Reviews)
            && !record.has(Flag::IsNews)
            && self.cards[parent].wake() != Wake::Never;
        if is_news {
            self.cards[child].set(Flag::IsNews, true);
            self.cards[parent].extra_mut().news.push(child);
        }
        self.unsettled.push(parent);
    }

    /// The first of these cards with this standing. One that is not pending is preferred, because a
    /// pending one may only be waiting for it.
    pub(crate) fn first_with(&self, ids: &[CardId], standing: Standing) -> Option<CardId> {
        // Within an import, a dependency may not exist yet.
        let has_standing = |id: &CardId| self.has_card(*id) && self.cards[*id].standing == standing;
        let mut matching = ids.iter().copied().filter(has_standing).peekable();
        let first = *matching.peek()?;
        let not_pending = matching.find(|&id| self.state_of(id) != CardState::Pending);
        Some(not_pending.unwrap_or(first))
    }

    /// Replaces a card's dependencies. Within an import, some may not exist yet.
    pub(crate) fn set_dependencies(&mut self, id: CardId, after: Vec<CardId>) {
        // Not `==`, which calls `memcmp`. On some processors that is very slow for empty lists.
        if self.cards[id].links().after.iter().eq(&after) {
            return;
        }
        let links = self.cards[id].links_mut();
        links.dependencies = Tally::default();
        for old in mem::take(&mut links.after) {
            self.requeue_around(old, |state| {
                let dependents = &mut state.cards[old].links_mut().dependents;
                dependents.retain(|&dependent| dependent != id);
            });
        }
        for &dependency in &after {
            let standing = self.add_dependent(dependency, id);
            self.cards[id].links_mut().dependencies.add(standing);
        }
        self.cards[id].links_mut().after = after;
    }

    /// Returns the dependency's standing.
    fn add_dependent(&mut self, dependency: CardId, dependent: CardId) -> Standing {
        if dependency > self.card_count() {
            let dependents = self.early_dependents.entry(dependency).or_default();
            dependents.push(dependent);
            return Standing::Open;
        }
        self.requeue_around(dependency, |state| {
            state.cards[dependency]
                .links_mut()
                .dependents
                .push(dependent);
        });
        self.cards[dependency].standing
    }

    /// Takes a child out of its family and frees its key, as if it had never been added there.
    pub(crate) fn disown(&mut self, id: CardId) {
        let record = &mut self.cards[id];
        let Some(parent) = record.parent() else {
            return;
        };
        let standing = record.standing;
        let was_staged = record.has(Flag::Staged);
        let was_news = record.has(Flag::IsNews);
        self.requeue_around(id, |state| state.cards[id].parent = 0);
        let record = &mut self.cards[id];
        record.set(Flag::Staged, false);
        if let Some(key) = record.extra_mut().key.take() {
            self.index.set_card(Some(parent), &key, None);
        }

        let family = self.cards[parent].extra_mut();
        family.child_tally.remove(standing);
        remove_child(&mut family.children, id);
        if was_staged {
            remove_child(&mut family.staged, id);
        }
        if was_news {
            remove_child(&mut family.news, id);
        }
    }
}

/// Children are disowned last first, so a search from the end finds each at once.
fn remove_child(children: &mut Vec<CardId>, id: CardId) {
    if let Some(position) = children.iter().rposition(|&child| child == id) {
        children.remove(position);
    }
}
