//! The attempt of a card in the merge queue.
//!
//! The work is put on the branch's present head in a tree of the queue's own, `check` runs on that
//! result, and only then is the branch moved. Nothing is kept between tries: an engine that adopts
//! the attempt either finds the commit on the branch, or begins again.

use std::io;

use relevo_core::internal::{
    Change, Code, Evidence, Exit, Landing, Reason, Step, StepEnd, Worktree, covers,
    create_folder_in,
};
use relevo_walls::Access;

use super::context::Driver;
use crate::folder::write_json;
use crate::worktree::{self, Advance, Candidate, Note, Target, from_top, repository_of};

/// If someone keeps moving the branch, the card waits a while after this many tries.
const MOST_TRIES: usize = 3;

/// Why a merge stopped short of a conclusion.
enum Trouble {
    /// Git failed, which spends an attempt of the queue's card.
    Git(String),
    /// The engine's own.
    Engine(io::Error),
}

impl From<String> for Trouble {
    fn from(cause: String) -> Self {
        Self::Git(cause)
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Engine(error)
    }
}

impl Driver<'_> {
    /// Puts the work on the target of the queue whose tree this is, if it passes there.
    pub(super) fn merge(&self, tree: &Worktree, landing: &Landing) -> io::Result<Evidence> {
        let _in_use = worktree::in_use();
        write_json(&self.folder.card_file(), &self.plan.card_file)?;
        let mut target = Target::of(tree);
        for _ in 0..MOST_TRIES {
            match self.try_merge(tree, &mut target, landing) {
                Ok(Some(evidence)) => return Ok(evidence),
                Ok(None) => {}
                Err(Trouble::Git(cause)) => {
                    return Ok(Evidence::Unfit(Reason::new(Code::Other, cause)));
                }
                Err(Trouble::Engine(error)) => return Err(error),
            }
        }
        Ok(waits(format!(
            "{} was moved each time that the work had been checked on it",
            target.branch
        )))
    }

    /// `None` if the branch has moved meanwhile.
    fn try_merge(
        &self,
        tree: &Worktree,
        target: &mut Target,
        landing: &Landing,
    ) -> Result<Option<Evidence>, Trouble> {
        let branch = target.branch;
        if let Some(commit) = target.landed_already(landing)? {
            return self.merged(branch, commit).map(Some);
        }
        let head = target.head()?;
        worktree::ensure(tree, |_| Ok(head.clone()))?;
        let candidate = target.candidate(&mut self.sealer(tree)?, landing, &head)?;
        let candidate = match candidate {
            Candidate::Ready(commit) => commit,
            Candidate::Nothing => {
                return Ok(Some(Evidence::Merged(format!(
                    "it would change nothing on {branch}"
                ))));
            }
            Candidate::Conflicts(files) => {
                let message = format!(
                    "it conflicts with the head of {branch}, {head:.12}, in {}",
                    files.join(", ")
                );
                return Ok(Some(Evidence::Unmergeable(Reason::new(
                    Code::MergeConflict,
                    message,
                ))));
            }
        };
        if let Some(reason) = self
            .forbidden_change(tree, target, &candidate)?
            .filter(|_| !landing.reverts)
        {
            return Ok(Some(Evidence::Unmergeable(reason)));
        }
        self.board.record(Change::Measured {
            usage: None,
            session: None,
            touched: Vec::new(),
            branch: None,
            commit: Some(candidate.clone()),
        })?;
        // A check that could lead nowhere is not worth its time.
        if let Some(hindrance) = target.hindrance(&candidate)? {
            return Ok(Some(waits(hindrance)));
        }
        if let Some(failure) = self.check_candidate(tree, branch, &candidate)? {
            return Ok(Some(failure));
        }
        if !self.folder.may_run() {
            return Ok(Some(Evidence::Step(
                Step::Check,
                StepEnd::silent(Exit::Stopped),
            )));
        }
        match target.advance(&candidate)? {
            Advance::Done => self.merged(branch, candidate).map(Some),
            Advance::Overtaken => Ok(None),
            Advance::Hindered(hindrance) => Ok(Some(waits(hindrance))),
        }
    }

    fn check_candidate(
        &self,
        tree: &Worktree,
        branch: &str,
        candidate: &str,
    ) -> Result<Option<Evidence>, Trouble> {
        if self.command_of(Step::Check).is_none() {
            return Ok(None);
        }
        worktree::furnish(tree, self.guard())?;
        create_folder_in(&tree.path, &self.place.dir)?;
        for step in [Step::Setup, Step::Check] {
            let end = self.run_command(step)?;
            if !end.went_well() {
                return Ok(Some(Evidence::FailedOnceMerged(
                    branch.to_owned(),
                    step,
                    end,
                )));
            }
            if step == Step::Setup {
                Note::finish_setup(&tree.path, self.command_of(step).is_some())?;
            }
        }
        let changed = worktree::differences(&tree.path, candidate)?.changed;
        Ok(changed.first().map(|file| {
            let message = format!("merged with the head of {branch}, `check` changed {}, so the commit itself has not passed", file.display());
            Evidence::Unmergeable(Reason::new(Code::MergeFailed, message))
        }))
    }

    /// The walls keep an agent from the files that would give it more rights. A merge must not
    /// bring them into the owner's checkout by another way.
    fn forbidden_change(
        &self,
        tree: &Worktree,
        target: &mut Target,
        candidate: &str,
    ) -> Result<Option<Reason>, String> {
        if !self.plan.confinement.holds(Step::Check) {
            return Ok(None);
        }
        let granted = self
            .plan
            .fields
            .writes
            .iter()
            .filter_map(|path| from_top(&tree.path, &self.place.locate(path)));
        let granted: Vec<_> = granted
            .map(|path| path.to_string_lossy().into_owned())
            .collect();
        let checkouts = [repository_of(&tree.source), &tree.path];
        for path in target.new_to_owner(candidate)? {
            let name = path.to_string_lossy();
            let is_protected = checkouts
                .iter()
                .any(|top| self.guard().walls().access_to(&top.join(&path)) <= Access::Protected);
            if is_protected && !granted.iter().any(|grant| covers(grant, &name)) {
                let reason = Reason::new(
                    Code::MergeFailed,
                    format!("it changes {name}, which agents may not write"),
                );
                return Ok(Some(
                    reason.with_hint(format!("to allow that, add `writes: [{name}]`")),
                ));
            }
        }
        Ok(None)
    }

    fn merged(&self, branch: &str, commit: String) -> Result<Evidence, Trouble> {
        let summary = format!("{branch} is at {commit:.12}");
        self.board.record(Change::Merged {
            branch: branch.to_owned(),
            commit,
        })?;
        Ok(Evidence::Merged(summary))
    }
}

fn waits(hindrance: String) -> Evidence {
    let reason = Reason::new(
        Code::CheckoutInTheWay,
        format!("the merge waits, since {hindrance}"),
    );
    Evidence::Missing(
        reason.with_hint(
            "commit or stash that, or switch to another branch; it then goes on by itself",
        ),
    )
}
