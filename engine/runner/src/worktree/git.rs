//! Running git for a card, inside the card's walls if it has any.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use relevo_walls::{Enclosure, Occupant, Site, Streams};

use crate::walls::walls_with_clients;

/// Settings that override the owner's.
const SETTINGS: [&str; 12] = [
    // Nobody is there to answer a hook or to unlock a signing key.
    "core.hooksPath=/dev/null",
    "commit.gpgSign=false",
    "merge.verifySignatures=false",
    // Nothing may go on in the background, or reach into a repository that an agent has made.
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "diff.ignoreSubmodules=dirty",
    // What is checked must be the whole commit, and a conflict must not be resolved from memory.
    "core.sparseCheckout=false",
    "rerere.enabled=false",
    "merge.autoStash=false",
    // The log must not name a commit that a loss of power could take away.
    "core.fsync=committed,reference",
];

/// Git, for one checkout.
pub struct Git {
    dir: PathBuf,
    /// Without one, it has the engine's rights.
    enclosure: Option<Box<Enclosure>>,
    /// An index to use in place of the checkout's own.
    index: Option<PathBuf>,
}

/// An empty `.git` is only a stand-in, which keeps a running agent from making a repository there.
pub fn is_checkout(folder: &Path) -> bool {
    let entry = folder.join(".git");
    entry.is_file() || entry.join("HEAD").exists()
}

/// The top of the checkout that this folder lies in. If there is none, git says so when it is run.
pub fn repository_of(folder: &Path) -> &Path {
    folder
        .ancestors()
        .find(|above| is_checkout(above))
        .unwrap_or(folder)
}

impl Git {
    /// Git with the engine's rights.
    pub fn at(dir: &Path) -> Self {
        Self {
            dir: dir.to_owned(),
            enclosure: None,
            index: None,
        }
    }

    /// Git within the walls of an attempt, and without its secrets.
    pub fn inside(site: &Site, checkout: &Path, attempt_folder: &Path) -> Result<Self, String> {
        let is_for_git = |name: &str| {
            ["PATH", "EMAIL", "XDG_CONFIG_HOME"].contains(&name)
                || name.starts_with("GIT_AUTHOR_")
                || name.starts_with("GIT_COMMITTER_")
        };
        let mut variables = BTreeMap::new();
        for (name, value) in env::vars_os() {
            let name = name.to_string_lossy();
            if is_for_git(&name) {
                variables.insert(name.into_owned(), value.to_string_lossy().into_owned());
            }
        }
        let (mut walls, _clients) = walls_with_clients(site, None, &variables);
        walls.open_checkout(checkout);
        let occupant = Occupant {
            attempt_folder,
            env: variables,
            clients: &[],
            home_files: &[],
            outer_env: BTreeMap::new(),
        };
        let enclosure = Enclosure::raise(site, walls, occupant)
            .map_err(|error| format!("git cannot be confined: {error}"))?;
        Ok(Self {
            enclosure: Some(Box::new(enclosure)),
            ..Self::at(checkout)
        })
    }

    /// The same as [`Self::at`], with an index that no agent can have touched.
    pub fn with_index(dir: &Path, index: PathBuf) -> Self {
        Self {
            index: Some(index),
            ..Self::at(dir)
        }
    }

    /// Returns what git printed, without the last line's end.
    pub fn run(&mut self, arguments: &[&str]) -> Result<String, String> {
        let output = self.output(arguments, Stdio::null())?;
        Ok(String::from_utf8_lossy(&output).trim_end().to_owned())
    }

    /// For a question that git answers with its status.
    pub fn confirms(&mut self, arguments: &[&str]) -> bool {
        self.run(arguments).is_ok()
    }

    /// For a command that lists paths, which needs `-z` among its arguments.
    pub fn paths(&mut self, arguments: &[&str]) -> Result<Vec<PathBuf>, String> {
        let output = self.output(arguments, Stdio::null())?;
        let names = output
            .split(|byte| *byte == 0)
            .filter(|name| !name.is_empty());
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    /// For a command that reads paths, each ended by a zero byte. With none, it is not run.
    pub fn feed(&mut self, arguments: &[&str], paths: &[PathBuf]) -> Result<(), String> {
        if paths.is_empty() {
            return Ok(());
        }
        let names = paths
            .iter()
            .flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]);
        let input = as_input(&names.collect::<Vec<_>>().concat())?;
        self.output(arguments, input).map(drop)
    }

    /// Has `read` go through what git prints for this input, which need not fit in memory.
    pub fn stream<T>(
        &mut self,
        arguments: &[&str],
        input: &[u8],
        read: impl FnOnce(&mut dyn io::Read) -> io::Result<T>,
    ) -> Result<T, String> {
        let mut child = self
            .spawn(arguments, as_input(input)?)
            .map_err(cannot_run)?;
        let mut stdout = child.stdout.take().expect("its output is piped");
        let result = read(&mut stdout);
        // Git then ends, even if it has more to print.
        drop(stdout);
        child.wait_with_output().and(result).map_err(cannot_run)
    }

    /// The commit that a name stands for, if it stands for one.
    pub fn commit_named(&mut self, name: &str) -> Option<String> {
        self.run(&[
            "rev-parse",
            "--verify",
            "--quiet",
            &format!("{name}^{{commit}}"),
        ])
        .ok()
    }

    /// The commit at which a branch stands, if there is such a branch.
    pub fn tip_of(&mut self, branch: &str) -> Option<String> {
        self.commit_named(&format!("refs/heads/{branch}"))
    }

    /// Whether `later` is `earlier`, or has it in its history.
    pub fn follows(&mut self, later: &str, earlier: &str) -> bool {
        later == earlier || self.confirms(&["merge-base", "--is-ancestor", earlier, later])
    }

    /// The files that differ between two commits.
    pub fn files_between(&mut self, from: &str, to: &str) -> Result<Vec<PathBuf>, String> {
        self.paths(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            from,
            to,
        ])
    }

    /// The files that a merge has left in conflict.
    pub fn unmerged_files(&mut self) -> Result<Vec<PathBuf>, String> {
        self.paths(&["diff", "--name-only", "-z", "--diff-filter=U"])
    }

    /// Runs a command that needs an author, as Relevo if the owner has named none.
    pub fn run_as_author(&mut self, arguments: &[&str]) -> Result<String, String> {
        if self.confirms(&["config", "user.email"]) {
            return self.run(arguments);
        }
        let identity = [
            "-c",
            "user.name=Relevo",
            "-c",
            "user.email=relevo@localhost",
        ];
        self.run(&[&identity, arguments].concat())
    }

    /// Makes a commit of a tree, and moves no branch.
    pub fn commit(
        &mut self,
        tree: &str,
        parents: &[&str],
        message: &str,
    ) -> Result<String, String> {
        let mut arguments = vec!["commit-tree", tree, "-m", message];
        for parent in parents {
            arguments.extend(["-p", parent]);
        }
        self.run_as_author(&arguments)
    }

    /// Moves a branch to this commit and has the checkout stand on it, whichever branch the work
    /// left it on. The files stay as they are.
    pub fn stand_on(&mut self, branch: &str, commit: &str) -> Result<(), String> {
        let reference = format!("refs/heads/{branch}");
        self.run(&["update-ref", "--no-deref", &reference, commit])?;
        self.run(&["symbolic-ref", "HEAD", &reference]).map(drop)
    }

    fn output(&mut self, arguments: &[&str], stdin: Stdio) -> Result<Vec<u8>, String> {
        let output = self
            .spawn(arguments, stdin)
            .and_then(Child::wait_with_output)
            .map_err(cannot_run)?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            return Err(format!(
                "git in {} failed: {}",
                self.dir.display(),
                stderr.trim()
            ));
        }
        Ok(output.stdout)
    }

    fn spawn(&mut self, arguments: &[&str], stdin: Stdio) -> io::Result<Child> {
        // A file's name is never a pattern, and looking at the owner's checkout must not lock it.
        let mut words = vec!["git", "--literal-pathspecs", "--no-optional-locks"];
        words.extend(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        words.extend(arguments);
        if let Some(enclosure) = &mut self.enclosure {
            let argv: Vec<_> = words.into_iter().map(str::to_owned).collect();
            return enclosure.spawn(
                &argv,
                &self.dir,
                Streams {
                    stdin,
                    ..Streams::captured()
                },
            );
        }
        let mut command = Command::new(words[0]);
        command.arg("-C").arg(&self.dir).args(&words[1..]);
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(inherited);
        }
        if let Some(index) = &self.index {
            command.env("GIT_INDEX_FILE", index);
        }
        // In a group of its own, it is not stopped halfway through a checkout along with the engine.
        command.process_group(0);
        command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    }
}

/// A file rather than a pipe, so that neither side can wait for the other.
fn as_input(bytes: &[u8]) -> Result<Stdio, String> {
    let mut file = tempfile::tempfile().map_err(cannot_run)?;
    file.write_all(bytes)
        .and_then(|()| file.rewind())
        .map_err(cannot_run)?;
    Ok(file.into())
}

fn cannot_run(error: io::Error) -> String {
    format!("git cannot be run: {error}")
}
