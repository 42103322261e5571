//! The table of named locks and of the locks on output paths.
//!
//! A lock is a string: `name:` and a name, or `path:` and a path that ends in `/`. A named lock
//! conflicts only with itself. Because of the closing slash, a path's lock covers exactly the locks
//! that it is a prefix of, and those lie side by side in a sorted map.

use std::collections::{BTreeMap, BTreeSet};

use bincode::{Decode, Encode};

use super::ids::IdSet;
use super::lanes::Rank;
use crate::model::{CardId, CardSpec, WATCH_LOCK, composed, fixed_part, join_path};

const NAME: &str = "name:";
const PATH: &str = "path:";

/// Who holds each lock, and who waits behind each holder.
#[derive(Default, Encode, Decode)]
pub struct Locks {
    /// A lock has several holders when descendants borrow it.
    holders: BTreeMap<String, Vec<CardId>>,
    /// The cards that are locked out, by the card that holds their lock.
    pub parked: BTreeMap<CardId, IdSet>,
    /// The ready cards that want locks. No queue is empty.
    pub queues: BTreeMap<QueueKey, BTreeSet<Rank>>,
}

/// What cards must share for one to be locked out whenever the other is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct QueueKey {
    pub locks: Vec<String>,
    pub lane: u32,
    pub members: Members,
    /// Whether other cards come after them, through which a holder could be waiting for one.
    pub are_awaited: bool,
}

/// Which cards can share a queue.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub enum Members {
    /// A card that has run may hold locks itself, or lend them to its children, so it stands alone.
    Only(CardId),
    /// Cards may borrow the locks of those above them, so only siblings stand together.
    ChildrenOf(Option<CardId>),
}

impl Locks {
    pub fn add_holder(&mut self, lock: &str, id: CardId) {
        self.holders.entry(lock.to_owned()).or_default().push(id);
    }

    pub fn remove_holder(&mut self, lock: &str, id: CardId) {
        let Some(holders) = self.holders.get_mut(lock) else {
            return;
        };
        holders.retain(|&holder| holder != id);
        if holders.is_empty() {
            self.holders.remove(lock);
        }
    }

    /// The held locks that conflict with this one, each with its holders: those on the folders
    /// above it, the lock itself, and those on what is inside it.
    pub fn overlapping<'a>(
        &'a self,
        lock: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a Vec<CardId>)> {
        let is_path = lock.starts_with(PATH);
        let above = lock
            .match_indices('/')
            .map(|(slash, _)| &lock[..=slash])
            .filter(move |folder| is_path && folder.len() < lock.len())
            .filter_map(|folder| self.holders.get_key_value(folder));
        let same_or_inside = self
            .holders
            .range(lock.to_owned()..)
            .take_while(move |(held, _)| *held == lock || (is_path && held.starts_with(lock)));
        above.chain(same_or_inside)
    }
}

/// The locks that a card with these fields needs.
pub fn lock_names(fields: &CardSpec) -> Vec<String> {
    let named = fields
        .locks
        .iter()
        .map(|name| format!("{NAME}{}", composed(name)));
    // An isolated card writes in a worktree of its own, where no other card can get in its way.
    let shared_outputs: &[String] = if fields.isolation.is_some() {
        &[]
    } else {
        &fields.outputs
    };
    let paths = shared_outputs
        .iter()
        .map(|output| output_lock(fields.dir.as_deref(), output));
    named.chain(paths).collect()
}

/// A glob locks the folder before its first wildcard. The path is put in lower case, because some
/// file systems ignore case.
fn output_lock(dir: Option<&str>, output: &str) -> String {
    let path = join_path(dir, fixed_part(output));
    if path.starts_with('/') {
        format!("{PATH}{}/", path.trim_end_matches('/').to_lowercase())
    } else if path.is_empty() {
        format!("{PATH}./")
    } else {
        format!("{PATH}./{}/", path.to_lowercase())
    }
}

/// Whether this is the lock by which the runs of a watch take turns.
pub fn is_watch_lock(lock: &str) -> bool {
    lock.strip_prefix(NAME)
        .is_some_and(|name| name.starts_with(WATCH_LOCK))
}

/// The lock as a message names it.
pub fn describe_lock(lock: &str) -> String {
    match lock.strip_prefix(PATH) {
        Some("./") => "the lock on the whole workspace".to_owned(),
        Some(path) => {
            let path = path.trim_start_matches("./").trim_end_matches('/');
            format!("the lock on {path}")
        }
        None => format!("the lock `{}`", &lock[NAME.len()..]),
    }
}
