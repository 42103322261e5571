//! The steps of an attempt that has a worktree: readying it, and binding verdicts to its commit.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use relevo_core::internal::{
    Change, Code, Evidence, Purpose, Reason, Step, Usage, Worktree, create_folder_in,
};

use super::context::Driver;
use super::step::not_started;
use crate::folder::{read_json, write_json};
use crate::walls::site_of;
use crate::worktree::{self, Git, Note, Sealed, Sealer, Start, clear, from_top};

/// How much of a diff goes into a reviewer's prompt.
const LONGEST_DIFF: u64 = 100 << 10;

/// A formatter needs a second run to show that its result passes, and should need no third.
const MOST_RUNS_OF_A_CHECK: usize = 2;

impl Driver<'_> {
    /// The worktree in which the card does its own work, if it has one.
    pub(super) fn own_tree(&self) -> Option<&Worktree> {
        self.plan
            .worktree
            .as_ref()
            .filter(|tree| tree.purpose == Purpose::Work)
    }

    pub(super) fn sealer<'a>(&'a self, tree: &'a Worktree) -> Result<Sealer<'a>, String> {
        let git = if self.plan.confinement.holds(Step::Check) {
            Git::inside(&site_of(self.plan), &tree.path, self.folder.path())?
        } else {
            Git::at(&tree.path)
        };
        let attempt = self.plan.attempt;
        let message = format!(
            "{}\n\nRelevo card {}, attempt {}",
            self.plan.fields.title, attempt.card, attempt.number
        );
        Ok(Sealer {
            tree,
            git,
            redactor: self.redactor(),
            is_told_of_conflicts: self.plan.agent.is_some() || self.plan.closing,
            message,
        })
    }

    /// Makes the card's worktree ready to work in. Returns evidence if the attempt ends here.
    pub(super) fn ready_worktree(&self) -> io::Result<Option<Evidence>> {
        let Some(tree) = self.own_tree() else {
            // A replay has a checkout that is made for it, and still needs `setup`.
            return self.run_gate(Step::Setup);
        };
        if let Some(output) = self
            .plan
            .fields
            .outputs
            .iter()
            .find(|output| from_top(&tree.path, &self.place.locate(output)).is_none())
        {
            let message = format!(
                "the output {output} lies outside the repository, so it cannot reach the card's branch"
            );
            let hint =
                "write it in the repository, or name its folder in `writes` and not in `outputs`";
            return Ok(Some(Evidence::Unfit(
                Reason::new(Code::NotCommitted, message).with_hint(hint),
            )));
        }
        let start = match self.start_tree(tree) {
            Ok(start) => start,
            Err(cause) => return Ok(Some(not_started(cause))),
        };
        write_json(&self.folder.start_file(), &start)?;
        let Start {
            commit,
            base,
            conflicts,
        } = start;
        self.board.record(Change::Branched {
            branch: tree.branch.clone(),
            commit,
            base,
            conflicts: conflicts.clone(),
        })?;
        if self.plan.closing && !conflicts.is_empty() {
            let message = format!(
                "the work of the cards under it conflicts in {}",
                conflicts.join(", ")
            );
            let hint = format!(
                "resolve that in {}, and `relevo retry {}`",
                tree.path.display(),
                self.plan.attempt.card
            );
            return Ok(Some(Evidence::Unfit(
                Reason::new(Code::MergeConflict, message).with_hint(hint),
            )));
        }
        self.set_up(tree)
    }

    fn start_tree(&self, tree: &Worktree) -> Result<Start, String> {
        let _in_use = worktree::in_use();
        let start = worktree::start(tree, || self.sealer(tree))?;
        worktree::furnish(tree, self.guard())?;
        worktree::carry_inputs(tree, &start, &self.plan.fields, self.guard())?;
        create_folder_in(&tree.path, &self.place.dir)
            .map_err(|error| format!("{} cannot be made: {error}", self.place.dir.display()))?;
        Ok(start)
    }

    /// Runs `setup` in a tree that is new, or has had other work merged into it.
    fn set_up(&self, tree: &Worktree) -> io::Result<Option<Evidence>> {
        if !Note::of(&tree.path).needs_setup {
            return Ok(None);
        }
        if let Some(failure) = self.run_gate(Step::Setup)? {
            return Ok(Some(failure));
        }
        let has_run = self.command_of(Step::Setup).is_some();
        Ok(Note::finish_setup(&tree.path, has_run)
            .err()
            .map(not_started))
    }

    /// What an agent must know of its tree, for the end of its prompt.
    pub(super) fn worktree_as_text(&self) -> Result<String, String> {
        let Some(tree) = &self.plan.worktree else {
            return Ok(String::new());
        };
        if let Purpose::Review { base, commit } = &tree.purpose {
            let diff = worktree::diff_between(&tree.source, base, commit, None, LONGEST_DIFF)?;
            let diff = self
                .redactor()
                .text(diff.trim_end())
                .replace('\n', "\n    ");
            return Ok(format!(
                "\n## The change under review: `git diff {base:.12} {commit:.12}`\n\n    {diff}\n"
            ));
        }
        let conflicts = self
            .start()
            .map(|start| start.conflicts)
            .unwrap_or_default();
        if conflicts.is_empty() {
            return Ok(String::new());
        }
        Ok(format!(
            "\n## Resolve these conflicts first\n\nOther work has been merged into your worktree. Edit these files so that \
             they keep what both sides meant, and leave no conflict markers. A file without \
             markers is binary, or was deleted on one side: `git log --merges -1` has both sides.\n\n- {}\n",
            conflicts.join("\n- ")
        ))
    }

    /// Commits the work, with those of `more_outputs` and the card's outputs that it wrote.
    pub(super) fn seal(&self, tree: &Worktree, more_outputs: &[String]) -> Result<Sealed, String> {
        let outputs = self.outputs_in(tree, more_outputs);
        let sealed = self
            .sealer(tree)
            .and_then(|mut sealer| sealer.seal(&outputs));
        if let Ok(Sealed { left_out, .. }) = &sealed
            && !left_out.is_empty()
        {
            let text = format!("left out of the commit: {}", left_out.join(", "));
            // The card may have been cancelled, and then nobody expects a result.
            let _ = self.board.record(Change::Milestone {
                text,
                tool: Some("git".to_owned()),
            });
        }
        sealed
    }

    /// The event that says where the card's branch is, and which files it changes.
    pub(super) fn measure_branch(
        &self,
        tree: &Worktree,
        commit: &str,
        usage: Option<Box<Usage>>,
        session: Option<String>,
    ) -> Change {
        let base = self
            .start()
            .map_or_else(|| "HEAD".to_owned(), |start| start.base);
        // The list only informs, so it is empty if git cannot make it.
        let changes = worktree::changes_between(&tree.source, &base, commit).unwrap_or_default();
        Change::Measured {
            usage,
            session,
            touched: changes.into_iter().map(|change| change.path).collect(),
            branch: Some(tree.branch.clone()),
            commit: Some(commit.to_owned()),
        }
    }

    /// Whether the card's branch holds changes of its own.
    pub(super) fn has_work_on_branch(&self) -> bool {
        let (Some(tree), Some(start)) = (self.own_tree(), self.start()) else {
            return false;
        };
        let changes = worktree::changes_between(
            &tree.source,
            &start.base,
            &format!("refs/heads/{}", tree.branch),
        );
        changes.is_ok_and(|changes| !changes.is_empty())
    }

    /// Commits the work and runs `checks` on exactly that commit. Returns evidence unless they pass.
    pub(super) fn check_commit(
        &self,
        tree: &Worktree,
        more_outputs: &[String],
        checks: impl Fn() -> io::Result<Option<Evidence>>,
    ) -> io::Result<Option<Evidence>> {
        let mut changed_file = PathBuf::new();
        for _ in 0..MOST_RUNS_OF_A_CHECK {
            let commit = match self.seal(tree, more_outputs) {
                Ok(Sealed {
                    objection: Some(cause),
                    ..
                })
                | Err(cause) => return Ok(Some(not_committed(cause))),
                Ok(sealed) => sealed.commit,
            };
            if self.board.last_commit()?.as_ref() != Some(&commit) {
                self.board
                    .record(self.measure_branch(tree, &commit, None, None))?;
            }
            let failure = checks()?;
            match (failure, self.clear_byproducts(tree, &commit, more_outputs)) {
                (Some(failure), _) => return Ok(Some(failure)),
                (None, Ok(None)) => return Ok(None),
                (None, Ok(Some(file))) => changed_file = file,
                (None, Err(cause)) => return Ok(Some(not_committed(cause))),
            }
        }
        let cause = format!(
            "{} changes each time that the work is checked, so no commit of it has passed",
            changed_file.display()
        );
        Ok(Some(not_committed(cause)))
    }

    /// Removes the files that a check left and that are no outputs. Returns something in which the
    /// tree then still differs from the commit.
    fn clear_byproducts(
        &self,
        tree: &Worktree,
        commit: &str,
        more_outputs: &[String],
    ) -> Result<Option<PathBuf>, String> {
        let outputs = self.outputs_in(tree, more_outputs);
        let differences = worktree::differences(&tree.path, commit)?;
        let (new_outputs, byproducts): (Vec<_>, Vec<_>) = differences
            .added
            .into_iter()
            .partition(|path| outputs.contains(path));
        for path in byproducts {
            clear(&tree.path, &path)?;
        }
        let has_moved = Git::at(&tree.path).tip_of(&tree.branch).as_deref() != Some(commit);
        let mut different = differences.changed.into_iter().chain(new_outputs);
        Ok(different
            .next()
            .or(has_moved.then(|| tree.branch.clone().into())))
    }

    /// Why a reviewer's approval is void, if the tree is no longer the commit that was submitted.
    /// The changes are then kept in a commit of their own, and taken out of the tree.
    pub(super) fn void_review(&self) -> Option<String> {
        let tree = self.plan.worktree.as_ref()?;
        let Purpose::Review { commit, .. } = &tree.purpose else {
            return None;
        };
        let changed = match worktree::difference_from(tree, commit) {
            Ok(changed) => changed?,
            Err(cause) => {
                return Some(format!(
                    "the worktree cannot be compared with its commit, which voids its approval: {cause}"
                ));
            }
        };
        let set_aside = self.sealer(tree).and_then(|mut sealer| {
            let sealed = sealer.seal(&BTreeSet::new())?;
            sealer.reset_to(commit)?;
            Ok(sealed.commit)
        });
        let whereabouts = match set_aside {
            Ok(commit) => format!("the change was set aside as commit {commit:.12}"),
            Err(cause) => format!("the change is still there, since {cause}"),
        };
        Some(format!(
            "{changed} changed during the review, which voids its approval; {whereabouts}"
        ))
    }

    /// The files of the outputs that the work wrote. One outside the tree keeps its full path.
    fn outputs_in(&self, tree: &Worktree, more_outputs: &[String]) -> BTreeSet<PathBuf> {
        let baseline = self.baseline();
        let mut outputs = BTreeSet::new();
        for output in self
            .plan
            .fields
            .outputs
            .iter()
            .chain(&self.plan.said_earlier.outputs)
            .chain(more_outputs)
        {
            for file in self.place.files(output) {
                if baseline.is_fresh(&self.place, output, &file) {
                    outputs.insert(from_top(&tree.path, &file).unwrap_or(file));
                }
            }
        }
        outputs
    }

    /// `None` for an attempt that an engine of format 1 began.
    fn start(&self) -> Option<Start> {
        read_json(&self.folder.start_file())
    }
}

fn not_committed(cause: String) -> Evidence {
    Evidence::Unfit(Reason::new(Code::NotCommitted, cause))
}
