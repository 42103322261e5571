//! The scripts that a command leads to.
//!
//! No language is parsed. Every word of the command that names a text file counts as a script, and so does every word
//! of that script in turn. The search goes breadth first, and is bounded.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use crate::keeper::Job;

const LARGEST_SCRIPT: u64 = 1 << 20;
const MOST_LOOKUPS: usize = 200_000;
/// What `import helper` and `require("./helper")` leave out.
const ENDINGS: [&str; 5] = ["", ".py", ".js", ".ts", ".rb"];
/// Such a file may well mention a variable, but is not run.
const DOCUMENTS: [&str; 7] = ["md", "txt", "rst", "html", "csv", "log", "jsonl"];
/// Programs that run a file without being told its name.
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
    /// For a message.
    pub name: String,
    /// Without the lines that are comments.
    pub code: String,
    /// Where the files that it names are looked for, besides the step's folder and the workspace.
    folders: Vec<PathBuf>,
}

struct Search {
    folders: [PathBuf; 2],
    queue: VecDeque<Script>,
    tried: BTreeSet<PathBuf>,
    found: BTreeSet<PathBuf>,
}

/// The job's command first.
pub fn reached_from(job: &Job, workspace: &Path) -> impl Iterator<Item = Script> + use<> {
    let command = Script {
        name: "it".to_owned(),
        code: job.argv.join("\n"),
        folders: job
            .env
            .get("PATH")
            .into_iter()
            .flat_map(std::env::split_paths)
            .collect(),
    };
    let mut search = Search {
        folders: [job.dir.clone(), workspace.to_owned()],
        queue: VecDeque::from([command]),
        tried: BTreeSet::new(),
        found: BTreeSet::new(),
    };
    std::iter::from_fn(move || {
        let script = search.queue.pop_front()?;
        search.follow(&script);
        Some(script)
    })
}

impl Search {
    fn follow(&mut self, script: &Script) {
        let mut folders = [&self.folders[..], &script.folders].concat();
        for folder in script
            .code
            .split("cd ")
            .skip(1)
            .filter_map(|rest| words(rest).next())
        {
            folders.push(self.folders[0].join(folder));
        }
        for name in names_in(&script.code) {
            for folder in &folders {
                for ending in ENDINGS {
                    self.try_file(folder.join(format!("{name}{ending}")));
                }
            }
        }
    }

    fn try_file(&mut self, path: PathBuf) {
        if self.tried.len() >= MOST_LOOKUPS || !self.tried.insert(path.clone()) {
            return;
        }
        let is_document = path
            .extension()
            .is_some_and(|ending| DOCUMENTS.iter().any(|known| ending == *known));
        let is_small_file = path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SCRIPT);
        if is_document || !is_small_file {
            return;
        }
        // What cannot be read as text cannot be run as a script.
        let (Ok(path), Ok(text)) = (path.canonicalize(), std::fs::read_to_string(&path)) else {
            return;
        };
        if !self.found.insert(path.clone()) {
            return;
        }
        let is_code = |line: &&str| {
            !["#", "//"]
                .iter()
                .any(|mark| line.trim_start().starts_with(mark))
        };
        self.queue.push_back(Script {
            name: path
                .strip_prefix(&self.folders[1])
                .unwrap_or(&path)
                .display()
                .to_string(),
            code: text.lines().filter(is_code).collect::<Vec<_>>().join("\n"),
            folders: path.parent().map(Path::to_owned).into_iter().collect(),
        });
    }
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
        // A module, as in `python -m tools.index`.
        names.insert(word.trim_start_matches('.').replace('.', "/"));
        for (program, file) in RUNNERS {
            if word == program {
                names.insert(file.to_owned());
            }
        }
    }
    names
}
