//! Putting a commit on a branch of the owner's.
//!
//! A candidate is made in the queue's own tree, and the branch is moved to it in one step, and only
//! from the head that it was made on. So whenever the engine is killed, the branch is at the old
//! commit or at the new one.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use relevo_core::internal::{Landing, Worktree};

use super::carrying::uncommitted_files;
use super::git::{Git, repository_of};
use super::making::turn_at_listing;
use super::note::{Note, as_noted};
use super::sealing::Sealer;
use super::starting::origin_commit;

/// The files in which git notes the branch that a rebase or a bisection will return to.
const HELD_BY: [&str; 3] = [
    "rebase-merge/head-name",
    "rebase-apply/head-name",
    "BISECT_START",
];

/// The files that show an operation which its owner has yet to finish.
const UNFINISHED: [&str; 4] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "index.lock",
];

/// The branch that a queue merges into.
pub struct Target<'a> {
    /// The queue's tree.
    tree: &'a Worktree,
    repository: Git,
    /// The branch's name.
    pub branch: &'a str,
}

/// What comes of putting work on a head.
pub enum Candidate {
    /// This commit holds the result.
    Ready(String),
    /// The head has all of the work already.
    Nothing,
    /// These files cannot be merged.
    Conflicts(Vec<String>),
}

/// What came of trying to move the branch.
pub enum Advance {
    /// It is at the candidate.
    Done,
    /// Someone else has moved it since the candidate was made.
    Overtaken,
    /// A checkout is in the way, as this says.
    Hindered(String),
}

impl<'a> Target<'a> {
    /// The target of the queue whose tree this is.
    pub fn of(tree: &'a Worktree) -> Self {
        Self {
            tree,
            repository: Git::at(repository_of(&tree.source)),
            branch: tree.origin.target.as_deref().unwrap_or_default(),
        }
    }

    /// The commit that the next one goes on. The branch is made only by its first merge, so that it
    /// never stands at an untested commit.
    pub fn head(&mut self) -> Result<String, String> {
        match self.repository.tip_of(self.branch) {
            Some(tip) => Ok(tip),
            None => origin_commit(&mut self.repository, &self.tree.origin),
        }
    }

    /// The commit with which an engine that was then killed has done this landing.
    pub fn landed_already(&mut self, landing: &Landing) -> Result<Option<String>, String> {
        let Some(tip) = self.repository.tip_of(self.branch) else {
            return Ok(None);
        };
        let marker = format!(
            "--grep={}",
            landing.message.lines().last().unwrap_or_default()
        );
        let range = format!("{}..{tip}", landing.commit);
        let found = self.repository.run(&[
            "rev-list",
            "--max-count=1",
            "--fixed-strings",
            &marker,
            &range,
        ])?;
        Ok(Some(found).filter(|commit| !commit.is_empty()))
    }

    /// Makes the queue's tree hold the work on top of `head`. Nothing stays from the last merge,
    /// since a check that passed only thanks to that would fail in any other checkout.
    pub fn candidate(
        &self,
        sealer: &mut Sealer,
        landing: &Landing,
        head: &str,
    ) -> Result<Candidate, String> {
        Note {
            branch: Some(self.tree.branch.clone()),
            ..Note::default()
        }
        .save(&self.tree.path)?;
        sealer.reset_to(head)?;
        let git = &mut sealer.git;
        git.run(&["clean", "--quiet", "--force", "--force", "-d", "-x"])?;
        let commit = landing.commit.as_str();
        let merged = if landing.reverts {
            git.run_as_author(&["revert", "--no-commit", commit])
        } else {
            git.run_as_author(&["merge", "--quiet", "--squash", "--ff", commit])
        };
        let conflicts = git.unmerged_files()?;
        if landing.reverts {
            git.run(&["revert", "--quit"])?;
        }
        if !conflicts.is_empty() {
            return Ok(Candidate::Conflicts(
                conflicts.iter().map(|path| as_noted(path)).collect(),
            ));
        }
        merged?;
        let content = git.run(&["write-tree"])?;
        if content == git.run(&["rev-parse", &format!("{head}^{{tree}}")])? {
            return Ok(Candidate::Nothing);
        }
        let candidate = git.commit(&content, &[head], &landing.message)?;
        git.stand_on(&self.tree.branch, &candidate)?;
        Ok(Candidate::Ready(candidate))
    }

    /// The files in which the candidate differs both from its parent and from the owner's commit.
    pub fn new_to_owner(&mut self, candidate: &str) -> Result<Vec<PathBuf>, String> {
        let differing = BTreeSet::from_iter(self.repository.files_between("HEAD", candidate)?);
        let mut changed = self
            .repository
            .files_between(&format!("{candidate}^"), candidate)?;
        changed.retain(|path| differing.contains(path));
        Ok(changed)
    }

    /// Why the branch cannot be moved to this candidate now, if a checkout of it is in the way.
    pub fn hindrance(&mut self, candidate: &str) -> Result<Option<String>, String> {
        let branch = self.branch;
        if self.is_held_by_rebase()? {
            return Ok(Some(format!("{branch} is being rebased or bisected")));
        }
        let Some(checkout) = self.checkout()? else {
            return Ok(None);
        };
        let place = format!("{branch} is checked out in {}", checkout.display());
        let mut git = Git::at(&checkout);
        let git_folder = PathBuf::from(git.run(&["rev-parse", "--absolute-git-dir"])?);
        if let Some(file) = UNFINISHED
            .iter()
            .find(|file| git_folder.join(file).exists())
        {
            return Ok(Some(format!(
                "{place}, where a git command has not been finished ({file})"
            )));
        }
        let parent = format!("{candidate}^");
        let mut in_the_way = uncommitted_files(&checkout)?;
        // Git does not list an ignored file as uncommitted, and it must not be overwritten either.
        let added = git.paths(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            "--diff-filter=A",
            &parent,
            candidate,
        ])?;
        in_the_way.extend(
            added
                .into_iter()
                .filter(|path| checkout.join(path).is_file()),
        );
        let changed = git.files_between(&parent, candidate)?;
        let clash = changed
            .iter()
            .find(|path| path.ancestors().any(|above| in_the_way.contains(above)));
        Ok(clash.map(|path| {
            format!(
                "{place}, where {} has changes that are not committed",
                path.display()
            )
        }))
    }

    /// Whether the branch is no longer at the commit that this candidate was made on.
    pub fn has_overtaken(&mut self, candidate: &str) -> bool {
        let tip = self.repository.tip_of(self.branch);
        tip.is_some() && tip != self.repository.commit_named(&format!("{candidate}^"))
    }

    /// Moves the branch, and with it the files of a checkout that is on it.
    pub fn advance(&mut self, candidate: &str) -> Result<Advance, String> {
        if self.has_overtaken(candidate) {
            return Ok(Advance::Overtaken);
        }
        if let Some(hindrance) = self.hindrance(candidate)? {
            return Ok(Advance::Hindered(hindrance));
        }
        let checkout = self.checkout()?;
        let moved = match &checkout {
            Some(checkout) => Git::at(checkout).run(&[
                "merge",
                "--quiet",
                "--ff-only",
                "--no-overwrite-ignore",
                candidate,
            ]),
            None => {
                // An empty old value means that the branch must not exist.
                let exists = self.repository.tip_of(self.branch).is_some();
                let old = if exists {
                    format!("{candidate}^")
                } else {
                    String::new()
                };
                let reference = format!("refs/heads/{}", self.branch);
                self.repository.run(&[
                    "update-ref",
                    "-m",
                    "relevo: merge queue",
                    &reference,
                    candidate,
                    &old,
                ])
            }
        };
        match moved {
            Ok(_) => Ok(Advance::Done),
            Err(_) if self.has_overtaken(candidate) => Ok(Advance::Overtaken),
            Err(cause) if checkout.is_some() => Ok(Advance::Hindered(cause)),
            Err(cause) => Err(cause),
        }
    }

    /// The checkout that is on the branch. A card's tree does not count, whatever its agent did.
    fn checkout(&mut self) -> Result<Option<PathBuf>, String> {
        let _turn = turn_at_listing();
        let list = self.repository.run(&["worktree", "list", "--porcelain"])?;
        let on_branch = format!("branch refs/heads/{}", self.branch);
        let entries = list
            .split("\n\n")
            .filter(|entry| entry.lines().any(|line| line == on_branch));
        let mut paths = entries.filter_map(|entry| {
            Some(PathBuf::from(
                entry.lines().next()?.strip_prefix("worktree ")?,
            ))
        });
        Ok(paths.find(|path| path.exists() && !self.is_a_cards(path)))
    }

    fn is_held_by_rebase(&mut self) -> Result<bool, String> {
        let common = PathBuf::from(self.repository.run(&[
            "rev-parse",
            "--path-format=absolute",
            "--git-common-dir",
        ])?);
        let records = common
            .join("worktrees")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let is_owners = |record: &PathBuf| {
            fs::read_to_string(record.join("gitdir"))
                .is_ok_and(|link| !self.is_a_cards(Path::new(&link)))
        };
        let names_branch = |file: PathBuf| {
            fs::read_to_string(file)
                .is_ok_and(|name| name.trim_end().trim_start_matches("refs/heads/") == self.branch)
        };
        let mut folders = records.filter(is_owners).chain([common.clone()]);
        Ok(folders.any(|folder| HELD_BY.iter().any(|file| names_branch(folder.join(file)))))
    }

    fn is_a_cards(&self, path: &Path) -> bool {
        self.tree
            .path
            .parent()
            .is_some_and(|worktrees| path.starts_with(worktrees))
    }
}
