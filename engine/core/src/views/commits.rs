//! What a card's history says of its git branch.

use super::dossier::Dossier;
use crate::model::{Change, Event};

/// The latest state of a card's own branch.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    /// The branch's name.
    pub branch: &'a str,
    /// The commit at its tip.
    pub commit: &'a str,
    /// What its changes are counted from. Attempts of format 1 did not note that.
    pub base: Option<&'a str>,
    /// The event that names the commit.
    pub event: &'a Event,
}

/// A commit that the merge queue made of a card's work.
#[derive(Clone, Copy)]
pub struct Merge<'a> {
    /// The branch that it is on.
    pub branch: &'a str,
    /// The commit.
    pub commit: &'a str,
    /// The event that records it.
    pub event: &'a Event,
    /// Whether a later commit has taken it back.
    pub is_reverted: bool,
}

impl Dossier {
    /// `None` unless an attempt of it has had a worktree of its own.
    pub fn work(&self) -> Option<Work<'_>> {
        let base = self.changes().rev().find_map(|change| match change {
            Change::Branched { base, .. } => Some(base.as_str()),
            _ => None,
        });
        self.history
            .iter()
            .rev()
            .find_map(|event| match &event.change {
                Change::Branched { branch, commit, .. }
                | Change::Measured {
                    branch: Some(branch),
                    commit: Some(commit),
                    ..
                } => Some(Work {
                    branch,
                    commit,
                    base,
                    event,
                }),
                _ => None,
            })
    }

    /// The files that its branch changes, from the top of the repository.
    pub fn files_on_branch(&self) -> &[String] {
        let touched = self.changes().rev().find_map(|change| match change {
            Change::Measured {
                branch: Some(_),
                touched,
                ..
            } => Some(touched.as_slice()),
            _ => None,
        });
        touched.unwrap_or_default()
    }

    /// Each time that its work was merged, oldest first.
    pub fn merges(&self) -> Vec<Merge<'_>> {
        let mut merges = Vec::new();
        for event in &self.history {
            match &event.change {
                Change::Merged { branch, commit } => merges.push(Merge {
                    branch,
                    commit,
                    event,
                    is_reverted: false,
                }),
                // Merges are taken back newest first.
                Change::Reverted { .. } => {
                    if let Some(merge) = merges.iter_mut().rfind(|merge| !merge.is_reverted) {
                        merge.is_reverted = true;
                    }
                }
                _ => {}
            }
        }
        merges
    }

    /// The merge of its latest work, if that has been merged.
    pub fn merge(&self) -> Option<Merge<'_>> {
        let merge = self.merges().pop()?;
        let has_worked_since = self
            .work()
            .is_some_and(|work| work.event.seq > merge.event.seq);
        (!has_worked_since).then_some(merge)
    }
}
