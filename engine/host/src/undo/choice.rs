//! Which of a selection's changes an undo takes back.

use std::collections::{HashMap, HashSet};

use relevo_core::Change;
use relevo_core::internal::{Attempt, ChangeId, FileChange};
use relevo_projections::changes::Listed;
use relevo_protocol::changes::LeftAlone;
use relevo_record::Reversal;

use crate::selection::Selection;
use crate::wording::attempts_in_words;

/// What to do about a change that may not be the attempt's.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    Leave,
    TakeBack,
}

/// The changes to take back, and those to leave.
#[derive(Default)]
pub struct Choice {
    /// Newest first.
    pub reversals: Vec<Reversal>,
    /// The chosen changes that nothing proves an attempt's own.
    pub unproven: HashSet<ChangeId>,
    pub doubtful: Vec<LeftAlone>,
    /// A line for each event whose list is gone.
    pub lost_lists: Vec<LeftAlone>,
}

/// The reversal that was last chosen for a path.
struct Latest {
    position: usize,
    /// The attempts whose records it stands for.
    attempts: Vec<Attempt>,
}

impl Choice {
    pub fn among(selection: &Selection, doubt: Doubt) -> Self {
        let mut choice = Self::default();
        let isolated = selection
            .cards
            .iter()
            .filter(|card| card.claimed_fields().isolation.is_some());
        let isolated: HashSet<_> = isolated.map(|card| card.status.id).collect();
        let selected: HashSet<_> = selection
            .listed
            .iter()
            .filter_map(|listed| listed.event.of_attempt())
            .collect();

        let mut latest = HashMap::new();
        for listed in selection.listed.iter().rev() {
            // An undo stands unless it is what was asked about.
            if matches!(listed.event.change, Change::Undone { .. }) && !selection.is_one_event {
                continue;
            }
            if listed
                .event
                .card
                .is_some_and(|card| isolated.contains(&card))
            {
                continue;
            }
            choice.note_lost_list(listed);
            for (id, change) in listed
                .iter()
                .filter(|(id, _)| !selection.taken_back.contains_key(id))
            {
                let has_no_other_suspect = change.proof.is_some()
                    || (!change.may_be_later
                        && change.others.iter().all(|other| selected.contains(other)));
                if has_no_other_suspect || doubt == Doubt::TakeBack {
                    choice.add(id, change, listed.event.of_attempt(), &mut latest);
                } else {
                    choice.leave(change);
                }
            }
        }
        // Another of the attempts may have proven it.
        choice
            .doubtful
            .retain(|left| !latest.contains_key(&left.path));
        choice
    }

    /// Attempts that ran together each list a change, in part or whole. Those count as one, from the
    /// earliest state to the latest.
    fn add(
        &mut self,
        id: ChangeId,
        change: &FileChange,
        by: Option<Attempt>,
        latest: &mut HashMap<String, Latest>,
    ) {
        if change.proof.is_none() {
            self.unproven.insert(id);
        }
        if let Some(later) = latest.get_mut(&change.path) {
            let reversal = &mut self.reversals[later.position];
            let ran_together = by.is_some_and(|by| reversal.change.others.contains(&by))
                || change
                    .others
                    .iter()
                    .any(|other| later.attempts.contains(other));
            if ran_together && reversal.change.from == change.from {
                if change.since < reversal.change.since {
                    reversal.change.since = change.since;
                    reversal.change.before = change.before.clone();
                }
                reversal.ids.push(id);
                // What one of them proves is proven.
                if reversal.ids.iter().any(|id| !self.unproven.contains(id)) {
                    for id in &reversal.ids {
                        self.unproven.remove(id);
                    }
                }
                later.attempts.extend(by);
                return;
            }
        }
        let newest = Latest {
            position: self.reversals.len(),
            attempts: Vec::from_iter(by),
        };
        latest.insert(change.path.clone(), newest);
        self.reversals.push(Reversal {
            change: change.clone(),
            ids: vec![id],
        });
    }

    fn leave(&mut self, change: &FileChange) {
        if change.is_of_folder() {
            return;
        }
        let cause = if change.may_be_later {
            "it may have been changed after the attempt ended, while no engine ran".to_owned()
        } else {
            format!("{} may have changed it", attempts_in_words(&change.others))
        };
        self.doubtful.push(LeftAlone {
            path: change.path.clone(),
            cause,
        });
    }

    fn note_lost_list(&mut self, listed: &Listed) {
        if listed.changes.is_none() {
            self.lost_lists.push(LeftAlone {
                path: format!("the files of event {}", listed.event.seq),
                cause: "their list is gone from the recorded files".to_owned(),
            });
        }
    }
}
