//! Committing the work in a tree, and nothing else.
//!
//! What the engine brought stays out. So does what is unfit for a repository: a secret, a link that
//! leads out of the tree, and a nested repository. The work may have committed such things itself,
//! and then its commits are replaced by one that is free of them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use relevo_core::internal::{Worktree, join_path};
use relevo_walls::real;

use super::git::Git;
use super::making::{detach_from_original, record_of, remove_stale_locks};
use super::note::{Note, as_noted, hash_of};
use crate::redact::Redactor;

/// Commits in one worktree.
pub struct Sealer<'a> {
    pub tree: &'a Worktree,
    /// Inside the card's walls, if it has any.
    pub git: Git,
    pub redactor: &'a Redactor,
    /// Whether the worker is told of conflicts, and so may resolve one by leaving a file as it is.
    pub is_told_of_conflicts: bool,
    /// The message of each commit.
    pub message: String,
}

/// A card's branch after its work.
pub struct Sealed {
    /// The commit at its tip.
    pub commit: String,
    /// The new files that stayed out for the first time, each with the cause.
    pub left_out: Vec<String>,
    /// Why that commit cannot count as the work, if it cannot.
    pub objection: Option<String>,
}

/// The paths in which a tree differs from its last sealed commit.
#[derive(Default)]
struct Sorted {
    work: Vec<PathBuf>,
    not_work: Vec<PathBuf>,
    unfit: Vec<(PathBuf, &'static str)>,
}

impl Sealer<'_> {
    /// `outputs` are the files, from the top of the tree, that must be in the commit.
    pub fn seal(&mut self, outputs: &BTreeSet<PathBuf>) -> Result<Sealed, String> {
        let tree = self.tree;
        // Without this file, git would take the folder for a part of the repository around it.
        if !tree.path.join(".git").exists() {
            return Err(format!(
                "{} is no longer a git worktree",
                tree.path.display()
            ));
        }
        detach_from_original(tree)?;
        remove_stale_locks(tree);
        if let Some(file) = self
            .git
            .unmerged_files()?
            .iter()
            .find(|file| self.has_markers(file))
        {
            return Err(format!("{}, so nothing was committed", unresolved(file)));
        }
        let head = self.head()?;
        let mut note = Note::of(&tree.path);
        let anchor = note.sealed.clone().unwrap_or_else(|| head.clone());
        let sorted = self.sort(&note, &anchor, outputs)?;
        let commit = self.commit(&sorted, &anchor, &head)?;

        let mut objection = self.unresolved_conflict(&mut note);
        let known_already = std::mem::take(&mut note.left_out);
        let mut left_out = Vec::new();
        for (path, cause) in &sorted.unfit {
            let name = as_noted(path);
            let shown = self.redactor.text(&name);
            if outputs.contains(path) || self.is_in(&anchor, path) {
                objection.get_or_insert(format!("{shown} cannot be committed, since {cause}"));
                continue;
            }
            if !known_already.contains(&name) {
                left_out.push(format!("{shown} ({cause})"));
            }
            note.left_out.insert(name);
        }
        for path in &sorted.work {
            note.borrowed.remove(&as_noted(path));
            note.brought.remove(&as_noted(path));
            note.made_by_setup.remove(&as_noted(path));
        }
        note.sealed = Some(commit.clone());
        note.save(&tree.path)?;
        if objection.is_none() {
            objection = self.missing_output(outputs)?.or(self.changed_submodule()?);
        }
        Ok(Sealed {
            commit,
            left_out,
            objection,
        })
    }

    /// Takes the conflicts that have been resolved off the note, and tells of one that is left.
    fn unresolved_conflict(&self, note: &mut Note) -> Option<String> {
        let is_untouched = |file: &String, hash: &mut Option<String>| {
            *hash == hash_of(&self.tree.path, Path::new(file))
        };
        note.unmarked_conflicts
            .retain(|file, hash| !self.is_told_of_conflicts && is_untouched(file, hash));
        note.conflicts.retain(|file| {
            self.has_markers(Path::new(file)) || note.unmarked_conflicts.contains_key(file)
        });

        let file = note.conflicts.first()?;
        if note.unmarked_conflicts.contains_key(file) {
            return Some(format!(
                "the work before it conflicts in {file}, which it has not changed"
            ));
        }
        Some(unresolved(Path::new(file)))
    }

    /// Puts the branch and the tracked files back to this commit.
    pub fn reset_to(&mut self, commit: &str) -> Result<(), String> {
        self.git.run(&["read-tree", "--reset", "-u", commit])?;
        self.git.stand_on(&self.tree.branch, commit)?;
        self.git.run(&["merge", "--quit"])?;
        let mut note = Note::of(&self.tree.path);
        note.sealed = Some(commit.to_owned());
        note.save(&self.tree.path)
    }

    /// The work may have moved to another branch, but later cards go on from the card's own.
    fn head(&mut self) -> Result<String, String> {
        let branch = &self.tree.branch;
        let head = self.git.run(&["rev-parse", "HEAD"])?;
        if !self.git.follows(&head, &format!("refs/heads/{branch}")) {
            return Err(format!(
                "the worktree was left on {head}, which does not follow from {branch}"
            ));
        }
        Ok(head)
    }

    fn sort(
        &mut self,
        note: &Note,
        anchor: &str,
        outputs: &BTreeSet<PathBuf>,
    ) -> Result<Sorted, String> {
        let mut paths = BTreeSet::new();
        paths.extend(self.git.paths(&[
            "ls-files",
            "-z",
            "--modified",
            "--others",
            "--exclude-standard",
        ])?);
        paths.extend(
            self.git
                .paths(&["diff-index", "--cached", "-z", "--name-only", anchor])?,
        );
        // An output behind a link, or in another repository, cannot be added. That is found later.
        paths.extend(
            outputs
                .iter()
                .filter(|output| self.is_plainly_inside(output))
                .cloned(),
        );
        let mut sorted = Sorted::default();
        for path in paths {
            if !outputs.contains(&path) && note.is_foreign(&self.tree.path, &path) {
                sorted.not_work.push(path);
            } else if let Some(cause) = self.unfitness(&path, anchor)? {
                sorted.not_work.push(path.clone());
                sorted.unfit.push((path, cause));
            } else {
                sorted.work.push(path);
            }
        }
        Ok(sorted)
    }

    fn is_plainly_inside(&self, path: &Path) -> bool {
        let mut folders = path
            .ancestors()
            .skip(1)
            .filter(|folder| *folder != Path::new(""));
        folders.all(|folder| {
            let folder = self.tree.path.join(folder);
            !folder.is_symlink() && !folder.join(".git").exists()
        })
    }

    fn unfitness(&mut self, path: &Path, anchor: &str) -> Result<Option<&'static str>, String> {
        let file = self.tree.path.join(path);
        let Ok(found) = file.symlink_metadata() else {
            return Ok(None);
        };
        if self.redactor.finds_secret(as_noted(path).as_bytes()) {
            return Ok(Some("its name holds the value of a secret"));
        }
        if found.is_symlink() {
            return Ok(self
                .leads_out(path)
                .then_some("it is a link that leads out of the worktree"));
        }
        if found.is_dir() {
            let is_nested = file.join(".git").exists() && !self.is_in(anchor, path);
            return Ok(is_nested.then_some("it is a git repository of its own"));
        }
        if !found.is_file() || !self.is_plainly_inside(path) {
            return Ok(None);
        }
        let redactor = self.redactor;
        let has_secret = File::open(&file).and_then(|file| redactor.finds_secret_in(file));
        if !has_secret.map_err(|error| format!("{} cannot be read: {error}", path.display()))? {
            return Ok(None);
        }
        // If the owner has committed that value there, the work gives nothing away.
        let earlier = format!("{anchor}:{}\n", path.display());
        let had_secret = self.holds_secret(earlier.as_bytes())?;
        Ok((!had_secret).then_some("it holds the value of a secret"))
    }

    /// A link with a full path leads out of every other checkout, even if it stays in this one.
    fn leads_out(&self, link: &Path) -> bool {
        let whole = self.tree.path.join(link);
        let target = fs::read_link(&whole).unwrap_or_default();
        let as_written = join_path(
            link.parent().and_then(Path::to_str),
            &target.to_string_lossy(),
        );
        target.is_absolute()
            || as_written.split('/').next() == Some("..")
            || !real(&whole).starts_with(real(&self.tree.path))
    }

    fn commit(&mut self, sorted: &Sorted, anchor: &str, head: &str) -> Result<String, String> {
        let not_work: Vec<PathBuf> = sorted
            .not_work
            .iter()
            .map(|path| path.components().collect())
            .collect();
        let (present, gone): (Vec<_>, Vec<_>) = sorted
            .work
            .iter()
            .cloned()
            .partition(|path| self.is_plainly_inside(path));
        self.git
            .feed(&["update-index", "--force-remove", "-z", "--stdin"], &gone)?;
        self.git.feed(
            &[
                "update-index",
                "--add",
                "--remove",
                "--replace",
                "-z",
                "--stdin",
            ],
            &present,
        )?;
        let staged = BTreeSet::from_iter(self.git.paths(&[
            "diff-index",
            "--cached",
            "-z",
            "--name-only",
            anchor,
        ])?);
        let to_unstage: Vec<_> = not_work
            .iter()
            .filter(|path| staged.contains(*path))
            .cloned()
            .collect();
        self.git.feed(
            &[
                "reset",
                "--quiet",
                anchor,
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            ],
            &to_unstage,
        )?;
        let content = self.git.run(&["write-tree"])?;

        let is_tainted = head != anchor && self.is_tainted(anchor, head, &not_work)?;
        let parent = if is_tainted { anchor } else { head };
        let merging = self.git.commit_named("MERGE_HEAD");
        let is_new = merging.is_some()
            || content
                != self
                    .git
                    .run(&["rev-parse", &format!("{parent}^{{tree}}")])?;
        let mut commit = parent.to_owned();
        if is_new {
            let parents: Vec<_> = [parent].into_iter().chain(merging.as_deref()).collect();
            commit = self.git.commit(&content, &parents, &self.message)?;
        }
        self.git.stand_on(&self.tree.branch, &commit)?;
        // Git's own way to forget the merge would also start a `git status`.
        if let (Some(_), Some(record)) = (merging, record_of(&self.tree.path)) {
            fs::remove_file(record.join("MERGE_HEAD"))
                .map_err(|error| format!("the merge cannot be ended: {error}"))?;
        }
        Ok(commit)
    }

    /// Whether a commit that the work made itself holds something that must stay out.
    fn is_tainted(
        &mut self,
        anchor: &str,
        head: &str,
        not_work: &[PathBuf],
    ) -> Result<bool, String> {
        let range = format!("{anchor}..{head}");
        let touched = BTreeSet::from_iter(self.git.paths(&[
            "log",
            "--format=",
            "--name-only",
            "--no-renames",
            "-z",
            &range,
        ])?);
        if not_work.iter().any(|path| touched.contains(path)) {
            return Ok(true);
        }
        if !self.redactor.has_secrets() {
            return Ok(false);
        }
        let objects = self
            .git
            .run(&["rev-list", "--objects", "--no-object-names", &range])?;
        self.holds_secret(format!("{objects}\n").as_bytes())
    }

    /// `objects` names one of git's on each line.
    fn holds_secret(&mut self, objects: &[u8]) -> Result<bool, String> {
        let redactor = self.redactor;
        self.git
            .stream(&["cat-file", "--batch=", "--buffer"], objects, |content| {
                redactor.finds_secret_in(content)
            })
    }

    fn missing_output(&mut self, outputs: &BTreeSet<PathBuf>) -> Result<Option<String>, String> {
        if outputs.is_empty() {
            return Ok(None);
        }
        let committed = BTreeSet::from_iter(self.git.paths(&["ls-files", "-z"])?);
        // On a Mac git lists a name with its accents composed, however the disk spells it.
        let is_committed = |output: &PathBuf| {
            committed.contains(output)
                || committed.contains(Path::new(&join_path(None, &as_noted(output))))
        };
        Ok(outputs.iter().find(|output| !is_committed(output)).map(|output| {
            format!("the output {} cannot reach the branch: it lies behind a link, in a submodule or outside the repository", output.display())
        }))
    }

    /// A commit holds only the name of a submodule's commit, so edits in one would be lost.
    fn changed_submodule(&mut self) -> Result<Option<String>, String> {
        if !self.tree.path.join(".gitmodules").exists() {
            return Ok(None);
        }
        let status = self.git.run(&[
            "status",
            "--porcelain=v2",
            "--ignore-submodules=none",
            "--untracked-files=normal",
        ])?;
        let changed = status.lines().find_map(|line| {
            let fields: Vec<_> = line.splitn(9, ' ').collect();
            (fields[0] == "1" && fields.get(2)?.starts_with('S')).then(|| fields[fields.len() - 1])
        });
        Ok(changed.map(|path| {
            format!("the submodule {path} has changes, which cannot be committed with the card's")
        }))
    }

    fn is_in(&mut self, commit: &str, path: &Path) -> bool {
        self.git.confirms(&[
            "rev-parse",
            "--verify",
            "--quiet",
            &format!("{commit}:{}", as_noted(path)),
        ])
    }

    pub(super) fn has_markers(&self, path: &Path) -> bool {
        let file = self.tree.path.join(path);
        let is_plain_file = file.symlink_metadata().is_ok_and(|found| found.is_file());
        // A file that was deleted has no markers.
        let content = if is_plain_file {
            fs::read(file).unwrap_or_default()
        } else {
            Vec::new()
        };
        content
            .split(|byte| *byte == b'\n')
            .any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
    }
}

fn unresolved(file: &Path) -> String {
    format!(
        "{} still has the markers of a merge conflict",
        file.display()
    )
}
