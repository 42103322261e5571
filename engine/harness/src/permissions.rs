//! Deciding a single call of a tool by a profile's rules, for an agent that asks first.

use std::path::{Path, PathBuf};

use relevo_core::internal::{covers, join_path};
use serde::{Deserialize, Serialize};

use crate::launch::{base_name, pattern_of};

/// With any of these a command may run more than the one that it begins with.
const SHELL_OPERATORS: [char; 9] = ['&', '|', ';', '\n', '`', '(', ')', '>', '<'];

/// A profile's rules.
#[derive(Serialize, Deserialize)]
pub struct Permissions {
    /// `None` allows all that is not denied.
    pub allowed: Option<Vec<String>>,
    /// These win over the allowed ones.
    pub denied: Vec<String>,
    /// The folder that the paths in the rules start from.
    pub dir: PathBuf,
}

/// What a call is about.
pub enum Subject<'a> {
    /// It runs this in a shell.
    Command(&'a str),
    /// It reads or writes these.
    Files(Vec<&'a Path>),
    /// The agent does not say.
    Unknown,
}

impl Permissions {
    /// `tools` are the profile's names for what the call does. A rule for any of them counts.
    pub fn permit(&self, tools: &[&str], subject: &Subject) -> bool {
        let is_about_it = |rule: &&String| tools.contains(&base_name(rule));
        let mut denials = self.denied.iter().filter(is_about_it);
        if denials
            .any(|rule| pattern_of(rule).is_none_or(|pattern| self.may_match(pattern, subject)))
        {
            return false;
        }

        let Some(allowed) = &self.allowed else {
            return true;
        };
        let mut allowances = allowed.iter().filter(is_about_it);
        allowances.any(|rule| {
            pattern_of(rule).is_none_or(|pattern| self.surely_matches(pattern, subject))
        })
    }

    fn surely_matches(&self, pattern: &str, subject: &Subject) -> bool {
        match subject {
            Subject::Command(command) => {
                !command.contains(SHELL_OPERATORS) && matches_command(pattern, command)
            }
            Subject::Files(files) => {
                !files.is_empty() && files.iter().all(|file| self.matches_file(pattern, file))
            }
            Subject::Unknown => false,
        }
    }

    fn may_match(&self, pattern: &str, subject: &Subject) -> bool {
        match subject {
            Subject::Command(command) => command
                .split(SHELL_OPERATORS)
                .any(|part| matches_command(pattern, part)),
            Subject::Files(files) => {
                files.is_empty() || files.iter().any(|file| self.matches_file(pattern, file))
            }
            Subject::Unknown => true,
        }
    }

    /// As in Claude Code, `//` begins a full path, and a name alone matches in any folder.
    fn matches_file(&self, pattern: &str, file: &Path) -> bool {
        let dir = join_path(None, &self.dir.to_string_lossy());
        let file = join_path(Some(&dir), &file.to_string_lossy());
        if let Some(full) = pattern.strip_prefix("//") {
            return covers(&format!("/{full}"), &file);
        }
        // A confined agent has a home of its own as well as its owner's, so this matches in any folder.
        if let Some(in_home) = pattern.strip_prefix("~/") {
            return covers(&format!("/**/{in_home}"), &file);
        }

        let anywhere = if pattern.contains('/') { "" } else { "**/" };
        let pattern = format!(
            "{anywhere}{}",
            join_path(None, pattern.trim_start_matches('/'))
        );
        file.strip_prefix(&format!("{dir}/"))
            .is_some_and(|inside| covers(&pattern, inside))
    }
}

/// The words with which every command begins that a pattern like `git log *` matches.
pub(crate) fn command_prefix(pattern: &str) -> Option<&str> {
    let prefix = pattern.strip_suffix(" *").or(pattern.strip_suffix(":*"))?;
    (!prefix.contains('*')).then_some(prefix)
}

fn matches_command(pattern: &str, command: &str) -> bool {
    let command = command.trim();
    match command_prefix(pattern) {
        Some(prefix) => command
            .strip_prefix(prefix)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')),
        None => {
            globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(command))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permissions(allowed: &[&str], denied: &[&str]) -> Permissions {
        let owned = |rules: &[&str]| rules.iter().map(|rule| (*rule).to_owned()).collect();
        Permissions {
            allowed: Some(owned(allowed)),
            denied: owned(denied),
            dir: "/vault".into(),
        }
    }

    #[test]
    fn a_pattern_allows_one_command_and_denies_any_part_of_a_list() {
        let permits =
            |rules: &Permissions, command| rules.permit(&["Bash"], &Subject::Command(command));
        let narrow = permissions(&["Bash(git *)"], &[]);
        assert!(permits(&narrow, "git log"));
        for command in ["gitk", "git log; rm x", "git $(rm x)", "git log > x"] {
            assert!(!permits(&narrow, command), "{command}");
        }

        let wide = permissions(&["Bash"], &["Bash(rm *)"]);
        assert!(permits(&wide, "ls | wc"));
        assert!(!permits(&wide, "ls && rm x"));
        assert!(!wide.permit(&["Bash"], &Subject::Unknown));
    }

    #[test]
    fn paths_start_from_the_cards_folder() {
        let rules = permissions(&["Write(/notes/**)"], &["Edit(*.key)"]);
        let permits =
            |file: &str| rules.permit(&["Edit", "Write"], &Subject::Files(vec![Path::new(file)]));
        assert!(permits("/vault/notes/a.md") && permits("notes/deep/a.md"));
        for file in ["/notes/a.md", "notes/../a.md", "notes/a.key"] {
            assert!(!permits(file), "{file}");
        }
    }
}
