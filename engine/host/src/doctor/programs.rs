//! Whether the programs that commands name are on the server's PATH.

use std::collections::BTreeSet;

use relevo_core::CardSpec;
use relevo_definitions::secrets::SecretSource;
use relevo_definitions::workspace::Workspace;

use super::{Diagnosis, Level};

/// A program follows these.
const LEADING_WORDS: [&str; 11] = [
    "!", "{", "if", "then", "elif", "else", "while", "until", "do", "exec", "time",
];
const NOT_PROGRAMS: &str = ". : [ } alias break cd command continue done echo esac eval exit export false fi for kill \
                            local printf pwd read relevo return set shift test trap true type ulimit umask unset wait";

pub struct ProgramCheck<'a> {
    workspace: &'a Workspace,
    search_path: String,
    /// Like "the service's".
    whose: &'static str,
    seen: BTreeSet<String>,
    missing: Vec<Diagnosis>,
}

impl<'a> ProgramCheck<'a> {
    pub fn new(workspace: &'a Workspace, search_path: String, whose: &'static str) -> Self {
        Self {
            workspace,
            search_path,
            whose,
            seen: BTreeSet::new(),
            missing: Vec::new(),
        }
    }

    pub fn settings(&mut self) {
        let settings = self.workspace.settings.current();
        let hooks = [&settings.hooks.before_attempt, &settings.hooks.before_close]
            .into_iter()
            .flatten();
        let secrets = settings.all_secrets().filter_map(|(_, source)| {
            if let SecretSource::Command { command } = source {
                Some(command)
            } else {
                None
            }
        });
        let channels = settings
            .channels
            .values()
            .filter_map(|channel| channel.argv())
            .flat_map(|argv| match &argv[..] {
                [_, flag, command] if flag == "-c" => programs_in(command),
                _ => argv[..1].to_vec(),
            });
        for program in hooks
            .chain(secrets)
            .flat_map(|command| programs_in(command))
            .chain(channels)
        {
            let missing = self.program(&program, None, "the settings");
            self.missing
                .extend(missing.map(|missing| missing.in_settings(self.workspace, &program)));
        }
    }

    /// `user` names the card or the flow, for the message.
    pub fn card(&mut self, card: &CardSpec, user: &str) {
        let commands = [&card.when, &card.run, &card.check].into_iter().flatten();
        for program in commands
            .flat_map(|command| programs_in(command))
            .filter(|_| !card.env.contains_key("PATH"))
        {
            let missing = self.program(&program, card.dir.as_deref(), user);
            self.missing.extend(missing);
        }
        card.steps.iter().for_each(|step| self.card(step, user));
    }

    fn program(&mut self, program: &str, dir: Option<&str>, user: &str) -> Option<Diagnosis> {
        let folder = self.workspace.root.join(dir.unwrap_or_default());
        if !self.seen.insert(program.to_owned())
            || which::which_in(program, Some(&self.search_path), folder).is_ok()
        {
            return None;
        }
        Some(match program.contains('/') {
            // An earlier card may be going to write it.
            true => Diagnosis::new(
                Level::Warning,
                "program_missing",
                format!("`{program}`, used by {user}, is missing or not executable"),
            ),
            false => Diagnosis::new(
                Level::Error,
                "program_missing",
                format!(
                    "`{program}`, used by {user}, is not on {} PATH ({})",
                    self.whose, self.search_path
                ),
            )
            .with_hint("install it, or run `relevo service install` from a shell that finds it"),
        })
    }

    pub fn finish(self) -> Vec<Diagnosis> {
        let found = || {
            vec![Diagnosis::new(
                Level::Ok,
                "programs",
                format!("every program that is named is on {} PATH", self.whose),
            )]
        };
        if self.missing.is_empty() {
            found()
        } else {
            self.missing
        }
    }
}

/// The programs that a shell command plainly names. It leaves out whatever it is not sure of.
pub fn programs_in(command: &str) -> Vec<String> {
    if ["#", "<<", "()", "case ", "PATH=", "$((", ". "]
        .iter()
        .any(|hard| command.starts_with(hard) || (*hard != ". " && command.contains(hard)))
    {
        return Vec::new();
    }
    let (mut quote, mut previous) = (None, ' ');
    let ends_command = |c: char| {
        let before = std::mem::replace(&mut previous, c);
        match quote {
            _ if before == '\\' => {}
            Some(open) if c == open => quote = None,
            None if matches!(c, '\'' | '"' | '`') => quote = Some(c),
            None => return matches!(c, ';' | '|' | '\n' | '(') || (c == '&' && before != '>'),
            Some(_) => {}
        }
        false
    };
    let program = |part: &str| {
        let is_assignment = |word: &str| word.contains('=') && !word.contains(['\'', '"', '`']);
        let word = part
            .split_whitespace()
            .find(|word| !LEADING_WORDS.contains(word) && !is_assignment(word))?
            .trim_end_matches(')');
        let is_plain = !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_alphanumeric() || "-_./+".contains(c));
        (is_plain && !NOT_PROGRAMS.split(' ').any(|builtin| builtin == word))
            .then(|| word.to_owned())
    };
    command.split(ends_command).filter_map(program).collect()
}

#[cfg(test)]
mod tests {
    use super::programs_in;

    #[test]
    fn programs_are_told_from_arguments_quotes_and_builtins() {
        assert_eq!(
            programs_in(
                "cd x && LANG=C pandoc a 2>&1 | grep 'b; c' > \"$OUT\"; if test -e f; then ./go.sh; fi"
            ),
            ["pandoc", "grep", "./go.sh"]
        );
        assert_eq!(programs_in("n=$(wc -l < f); $TOOL run"), ["wc"]);
        assert!(programs_in("f() { x; }; f").is_empty());
    }
}
