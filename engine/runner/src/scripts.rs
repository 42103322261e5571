//! The scripts that a command leads to.
//!
//! No language is parsed. Every word of the command that names a text file counts as a script, and
//! so does every word of that script in turn. The search goes breadth first, and is bounded.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::keeper::Job;

const LARGEST_SCRIPT: u64 = 1 << 20;
const MOST_LOOKUPS: usize = 200_000;
/// What `import helper` and `require("./helper")` leave out.
const ENDINGS: [&str; 5] = ["", ".py", ".js", ".ts", ".rb"];
/// A file with such an ending may well mention a variable, but is not run.
const DOCUMENTS: [&str; 7] = ["md", "txt", "rst", "html", "csv", "log", "jsonl"];
/// Programs that run a file without being told its name, each with that name.
const RUNNERS: [(&str, &str); 7] = [
    ("make", "Makefile"),
    ("make", "makefile"),
    ("make", "GNUmakefile"),
    ("just", "justfile"),
    ("npm", "package.json"),
    ("pnpm", "package.json"),
    ("yarn", "package.json"),
];

/// The command, or a file that it may run.
pub struct Script {
    /// What a message calls it.
    pub name: String,
    /// Its text, without the lines that are comments.
    pub code: String,
    /// Where the files that it names are looked for, besides the step's folder and the workspace.
    folders: Vec<PathBuf>,
}

/// The scripts that a job may run, beginning with its command.
pub struct Scripts<'a> {
    step_folder: &'a Path,
    workspace: &'a Path,
    /// Those that are found, and have not been followed yet.
    queue: VecDeque<Script>,
    tried: BTreeSet<PathBuf>,
    /// The real paths of the files found, since several names can lead to one.
    found: BTreeSet<PathBuf>,
}

impl<'a> Scripts<'a> {
    pub fn reached_from(job: &'a Job, workspace: &'a Path) -> Self {
        let search_path = match job.env.get("PATH") {
            Some(path) => env::split_paths(path).collect(),
            None => Vec::new(),
        };
        let command = Script {
            name: "it".to_owned(),
            code: job.argv.join("\n"),
            folders: search_path,
        };
        Self {
            step_folder: &job.dir,
            workspace,
            queue: VecDeque::from([command]),
            tried: BTreeSet::new(),
            found: BTreeSet::new(),
        }
    }

    /// Queues every file that this script may name.
    fn follow(&mut self, script: &Script) {
        let mut folders = vec![self.step_folder.to_owned(), self.workspace.to_owned()];
        folders.extend_from_slice(&script.folders);
        for after_cd in script.code.split("cd ").skip(1) {
            if let Some(folder) = words(after_cd).next() {
                folders.push(self.step_folder.join(folder));
            }
        }
        for name in names_in(&script.code) {
            for folder in &folders {
                for ending in ENDINGS {
                    self.try_file(&folder.join(format!("{name}{ending}")));
                }
            }
        }
    }

    fn try_file(&mut self, path: &Path) {
        if self.tried.len() >= MOST_LOOKUPS {
            return;
        }
        let is_new = self.tried.insert(path.to_owned());
        if !is_new || !may_be_a_script(path) {
            return;
        }
        // What cannot be reached, or read as text, cannot be run as a script.
        let Ok(path) = path.canonicalize() else {
            return;
        };
        let Ok(text) = fs::read_to_string(&path) else {
            return;
        };
        if !self.found.insert(path.clone()) {
            return;
        }
        let name = path.strip_prefix(self.workspace).unwrap_or(&path);
        self.queue.push_back(Script {
            name: name.display().to_string(),
            code: without_comments(&text),
            folders: Vec::from_iter(path.parent().map(Path::to_owned)),
        });
    }
}

impl Iterator for Scripts<'_> {
    type Item = Script;

    fn next(&mut self) -> Option<Script> {
        let script = self.queue.pop_front()?;
        self.follow(&script);
        Some(script)
    }
}

fn may_be_a_script(path: &Path) -> bool {
    if let Some(ending) = path.extension()
        && DOCUMENTS.iter().any(|document| ending == *document)
    {
        return false;
    }
    let metadata = path.metadata();
    metadata.is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SCRIPT)
}

fn without_comments(text: &str) -> String {
    let mut code = Vec::new();
    for line in text.lines() {
        let start = line.trim_start();
        if !start.starts_with('#') && !start.starts_with("//") {
            code.push(line);
        }
    }
    code.join("\n")
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    let ends_word = |letter: char| !letter.is_alphanumeric() && !"/._-+@".contains(letter);
    code.split(ends_word).filter(|word| !word.is_empty())
}

/// Whatever in this code could be the name of a file.
fn names_in(code: &str) -> BTreeSet<String> {
    let quoted = code.lines().flat_map(|line| line.split(['"', '\'', '`']));
    let mut names = BTreeSet::new();
    for word in words(code).chain(quoted) {
        names.insert(word.to_owned());
        // The start may be a variable, as in `$HERE/helper.sh`.
        if let Some((_, rest)) = word.split_once('/') {
            names.insert(rest.to_owned());
        }
        // It may be a module, as in `python -m tools.index`.
        names.insert(word.trim_start_matches('.').replace('.', "/"));
        for (program, file) in RUNNERS {
            if word == program {
                names.insert(file.to_owned());
            }
        }
    }
    names
}
