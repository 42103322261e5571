//! The scripts that a shell command plainly names.
//!
//! A script is a program given by its path, or the file that an interpreter is told to run. Other
//! arguments are data, which an agent may well be meant to change. Nothing is expanded but `~` and
//! `$RELEVO_DIR`, and no script is looked into.

use std::path::{Path, PathBuf};

use crate::layout::expand_home;

/// A program follows these, perhaps after their options.
const LEADING_WORDS: [&str; 22] = [
    "!",
    "{",
    "if",
    "then",
    "elif",
    "else",
    "while",
    "until",
    "do",
    "exec",
    "time",
    "command",
    "env",
    "nice",
    "nohup",
    "sudo",
    "timeout",
    "caffeinate",
    "xargs",
    "uv",
    "poetry",
    "npx",
];
const INTERPRETERS: [&str; 18] = [
    ".",
    "source",
    "sh",
    "bash",
    "dash",
    "zsh",
    "fish",
    "python",
    "node",
    "deno",
    "bun",
    "tsx",
    "ruby",
    "perl",
    "php",
    "osascript",
    "Rscript",
    "run",
];
const WORKSPACE_VARIABLE: [&str; 2] = ["$RELEVO_DIR/", "${RELEVO_DIR}/"];

/// What one command names. Paths are from the workspace, unless they are absolute.
#[derive(Debug, Default, PartialEq)]
pub struct Named {
    /// What it runs.
    pub scripts: Vec<PathBuf>,
    /// Every other word that could be a path.
    pub arguments: Vec<PathBuf>,
}

impl Named {
    /// For text that `sh -c` runs in `dir`.
    pub fn in_command(command: &str, dir: &Path) -> Self {
        let mut named = Self::default();
        let mut dir = dir.to_owned();
        for words in simple_commands(command) {
            match &words[..] {
                [cd, folder] if cd == "cd" => dir = path_of(folder, &dir).unwrap_or(dir),
                _ => named.add_words(&words, &dir),
            }
        }
        named
    }

    /// For a program and its arguments, which no shell reads.
    pub fn in_words(words: &[String], dir: &Path) -> Self {
        let mut named = Self::default();
        named.add_words(words, dir);
        named
    }

    fn add_words(&mut self, words: &[String], dir: &Path) {
        let mut words = words.iter().skip_while(|word| comes_before_program(word));
        let Some(program) = words.next() else {
            return;
        };
        if program.contains('/') {
            self.scripts.extend(path_of(program, dir));
        }
        if is_interpreter(program) {
            self.add_interpreted(&mut words, dir);
        }
        self.arguments
            .extend(words.filter_map(|word| path_of(word, dir)));
    }

    fn add_interpreted<'a>(&mut self, words: &mut impl Iterator<Item = &'a String>, dir: &Path) {
        while let Some(word) = words.next() {
            match word.as_str() {
                "-c" | "-ec" | "-lc" => {
                    let inner = Self::in_command(words.next().map_or("", String::as_str), dir);
                    self.scripts.extend(inner.scripts);
                    self.arguments.extend(inner.arguments);
                    return;
                }
                // A module, or the program's own text.
                "-m" | "-" => return,
                _ if word.starts_with('-') || is_interpreter(word) => {}
                // A word like `pytest` or `build` is a program or a task, and no file.
                _ if !word.contains(['/', '.']) => return,
                _ => return self.scripts.extend(path_of(word, dir)),
            }
        }
    }
}

fn comes_before_program(word: &str) -> bool {
    let is_option_or_number =
        word.starts_with(|first: char| first == '-' || first.is_ascii_digit());
    LEADING_WORDS.contains(&word)
        || word.contains('=')
        || (is_option_or_number && !word.contains('/'))
}

/// Also under a path or with a version, as in `/usr/bin/python3.12`.
fn is_interpreter(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program);
    name == "."
        || INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

/// `None` for a word that is only known once it has been expanded, or that is code.
fn path_of(word: &str, dir: &Path) -> Option<PathBuf> {
    let from_workspace = WORKSPACE_VARIABLE
        .iter()
        .find_map(|start| word.strip_prefix(start));
    let path = from_workspace.unwrap_or(word);
    if path.is_empty() || path.contains(['$', '*', '?', '{', '(', ';', '\n']) {
        return None;
    }
    let dir = if from_workspace.is_some() {
        Path::new("")
    } else {
        dir
    };
    Some(dir.join(expand_home(path)))
}

/// The words of each command of a list or a pipeline, without their quotes.
fn simple_commands(text: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut start = 0;
    let mut quote = None;
    let mut previous = ' ';
    for (at, letter) in text.char_indices().chain([(text.len(), '\n')]) {
        let is_separator = ";|\n()`".contains(letter) || (letter == '&' && previous != '>');
        match quote {
            _ if previous == '\\' => {}
            Some(open) if letter == open => quote = None,
            Some(_) => {}
            None if letter == '\'' || letter == '"' => quote = Some(letter),
            None if is_separator => {
                commands.extend(shlex::split(&text[start..at].replace(" <", " < ")));
                start = at + 1;
            }
            None => {}
        }
        previous = letter;
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_are_told_from_the_files_that_they_work_on() {
        let cases: [(&str, &[&str]); 11] = [
            ("./lint.sh notes.md", &["top/lint.sh"]),
            ("grep -q TODO notes.md && ruff check main.py", &[]),
            (
                "LANG=C timeout 30 python3.12 -u 'my tools/a.py' b.py 2>&1 | sh b.sh",
                &["top/my tools/a.py", "top/b.sh"],
            ),
            ("cd tools; ./go", &["top/tools/go"]),
            ("if test -e f; then . env.sh; fi", &["top/env.sh"]),
            ("bash -c 'node x.js'", &["top/x.js"]),
            ("uv run python index.py", &["top/index.py"]),
            ("python -m pytest tests/test_a.py; uv run pytest", &[]),
            (
                "n=$(bin/count); \"$RELEVO_DIR/send.sh\"",
                &["top/bin/count", "send.sh"],
            ),
            ("./\"$TOOL\" && echo './not.sh'", &[]),
            ("node -e 'console.log(1)'", &[]),
        ];
        for (command, scripts) in cases {
            let scripts: Vec<_> = scripts.iter().map(PathBuf::from).collect();
            assert_eq!(
                Named::in_command(command, Path::new("top")).scripts,
                scripts,
                "{command}"
            );
        }
    }
}
