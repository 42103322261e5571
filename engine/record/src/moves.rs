//! Telling a move from a deletion and an addition.

use std::collections::{HashMap, VecDeque};
use std::mem::take;

use relevo_core::internal::{Fate, FileChange, FileKind, FileState, Time};

/// What two files must share to count as one.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Content(FileKind, String),
    /// A rename keeps both, and a file that is not kept has no hash to go by.
    SizeAndTime(u64, i64),
}

impl Identity {
    /// `None` for a folder or an empty file, since all of those are alike.
    fn of(state: &FileState) -> Option<Self> {
        if state.bytes == 0 {
            return None;
        }
        Some(match &state.hash {
            Some(hash) => Self::Content(state.kind, hash.clone()),
            None => Self::SizeAndTime(state.bytes, Time::millis(state.modified)),
        })
    }
}

/// Makes one move of each deletion and addition that have the same content.
pub fn pair_moves(mut changes: Vec<FileChange>) -> Vec<FileChange> {
    let mut deleted = HashMap::<Identity, VecDeque<usize>>::new();
    for (index, change) in changes.iter().enumerate() {
        if change.fate() == Fate::Deleted
            && let Some(identity) = change.before.as_ref().and_then(Identity::of)
        {
            deleted.entry(identity).or_default().push_back(index);
        }
    }
    for index in 0..changes.len() {
        if changes[index].fate() == Fate::Added
            && let Some(identity) = changes[index].after.as_ref().and_then(Identity::of)
            && let Some(origin) = deleted.get_mut(&identity).and_then(VecDeque::pop_front)
        {
            let deletion = take(&mut changes[origin]);
            absorb(&mut changes[index], deletion);
        }
    }
    changes.retain(|change| change.states().next().is_some());
    changes
}

fn absorb(addition: &mut FileChange, deletion: FileChange) {
    addition.from = Some(deletion.path);
    addition.raw_from = deletion.raw_path;
    addition.before = deletion.before;
    // Whoever is known to have made one half has made the other.
    addition.proof = addition.proof.or(deletion.proof);
    addition.may_be_later &= deletion.may_be_later;
    addition.since = addition.since.min(deletion.since);
    addition.others.extend(deletion.others);
    addition.others.sort_unstable();
    addition.others.dedup();
    addition.takes_back.extend(deletion.takes_back);
}
