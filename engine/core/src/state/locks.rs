//! Named locks and the locks on output paths.
//!
//! A card is found to be locked out only when dispatch reaches it. It is then parked behind the holder, and goes back
//! to its ready set when the holder's attempt ends.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};
use rustc_hash::FxHashSet;

use super::{IdSet, Standing, State};
use crate::model::{CardId, CardSpec, CardState, composed, fixed_part, join_path};

const NAME: &str = "name:";
const PATH: &str = "path:";

#[derive(Default, Encode, Decode)]
pub struct Locks {
    /// A lock has several holders when descendants borrow it.
    holders: BTreeMap<String, Vec<CardId>>,
    parked: BTreeMap<CardId, IdSet>,
}

/// Paths end in `/`, so that a lock covers exactly the locks that it is a prefix of.
pub fn lock_names(fields: &CardSpec) -> Vec<String> {
    let named = fields
        .locks
        .iter()
        .map(|name| format!("{NAME}{}", composed(name)));
    let shared_outputs = fields.outputs.iter().filter(|_| fields.isolation.is_none());
    let paths =
        shared_outputs.map(
            |output| match join_path(fields.dir.as_deref(), fixed_part(output)) {
                path if path.starts_with('/') => {
                    format!("{PATH}{}/", path.trim_end_matches('/').to_lowercase())
                }
                path if path.is_empty() => format!("{PATH}./"),
                path => format!("{PATH}./{}/", path.to_lowercase()),
            },
        );
    named.chain(paths).collect()
}

pub fn describe(lock: &str) -> String {
    match lock.strip_prefix(PATH) {
        Some("./") => "the lock on the whole workspace".to_owned(),
        Some(path) => format!(
            "the lock on {}",
            path.trim_start_matches("./").trim_end_matches('/')
        ),
        None => format!("the lock `{}`", &lock[NAME.len()..]),
    }
}

impl Locks {
    fn overlapping<'a>(
        &'a self,
        lock: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a Vec<CardId>)> {
        let is_path = lock.starts_with(PATH);
        let folders = lock
            .match_indices('/')
            .filter(move |(at, _)| is_path && at + 1 < lock.len());
        let above = folders.filter_map(|(at, _)| self.holders.get_key_value(&lock[..=at]));
        let from_here = self.holders.range(lock.to_owned()..);
        above.chain(
            from_here
                .take_while(move |(held, _)| *held == lock || (is_path && held.starts_with(lock))),
        )
    }
}

impl State {
    /// The lock that keeps this card from starting, and who holds it.
    pub(crate) fn lock_conflict(&self, id: CardId) -> Option<(&str, CardId)> {
        let related = |other| {
            self.ancestors(id).any(|up| up == other) || self.ancestors(other).any(|up| up == id)
        };
        let excludes = |holder: CardId| {
            holder != id && (self.cards[holder].has_processes() || !related(holder))
        };
        let mut held = self.cards[id]
            .extra()
            .locks
            .iter()
            .flat_map(|lock| self.root.locks.overlapping(lock));
        held.find_map(|(lock, holders)| {
            Some((
                lock.as_str(),
                *holders.iter().find(|&&holder| excludes(holder))?,
            ))
        })
    }

    pub(crate) fn take_locks(&mut self, id: CardId) {
        let extra = self.cards[id].extra();
        if extra.holding != extra.locks {
            let wanted = extra.locks.clone();
            self.free_locks(id);
            for lock in &wanted {
                self.root
                    .locks
                    .holders
                    .entry(lock.clone())
                    .or_default()
                    .push(id);
            }
            self.cards[id].extra_mut().holding = wanted;
        }
    }

    pub(crate) fn free_locks(&mut self, id: CardId) {
        if self.cards[id].extra().holding.is_empty() {
            return;
        }
        for lock in std::mem::take(&mut self.cards[id].extra_mut().holding) {
            if let Some(holders) = self.root.locks.holders.get_mut(&lock) {
                holders.retain(|&holder| holder != id);
                if holders.is_empty() {
                    self.root.locks.holders.remove(&lock);
                }
            }
        }
        self.unpark(id);
    }

    pub(crate) fn park(&mut self, id: CardId, holder: CardId) {
        self.file(id, false);
        self.root.locks.parked.entry(holder).or_default().insert(id);
    }

    pub(crate) fn unpark(&mut self, holder: CardId) {
        if let Some(parked) = self.root.locks.parked.remove(&holder) {
            parked.iter().for_each(|id| self.refresh(id));
        }
    }

    /// Whether `from` cannot end before one of `targets` does, through children, dependencies or, if asked, locks.
    pub(crate) fn waits_for(
        &self,
        from: CardId,
        targets: &[CardId],
        through_locks: bool,
    ) -> Option<Vec<CardId>> {
        let mut seen = FxHashSet::default();
        let (mut path, mut stack) = (Vec::new(), vec![(from, 0)]);
        while let Some((id, depth)) = stack.pop() {
            path.truncate(depth);
            path.push(id);
            if targets.contains(&id) {
                return Some(path);
            }
            let record = &self.cards[id];
            let settled = through_locks && record.standing != Standing::Open;
            if settled || !seen.insert(id) {
                continue;
            }
            let at_locks = through_locks && record.state == CardState::Pending;
            let holder = at_locks
                .then(|| self.lock_conflict(id))
                .flatten()
                .map(|(_, holder)| holder);
            let holder = holder.filter(|&holder| !self.cards[holder].has_processes());
            let awaited = record
                .extra()
                .children
                .iter()
                .chain(&record.links().after)
                .copied()
                .chain(holder);
            stack.extend(awaited.map(|next| (next, depth + 1)));
        }
        None
    }
}
