//! Whether the programs that commands name are on the server's PATH.

use std::collections::BTreeSet;

use relevo_core::CardSpec;
use relevo_definitions::secrets::SecretSource;
use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::Workspace;

use super::diagnosis::Diagnosis;
use super::shell::programs_in;

/// Gathers the programs that are missing, from the settings and any number of cards. Each is
/// reported once, for the first that uses it.
pub struct ProgramCheck<'a> {
    workspace: &'a Workspace,
    search_path: String,
    whose: &'static str,
    seen: BTreeSet<String>,
    missing: Vec<Diagnosis>,
}

impl<'a> ProgramCheck<'a> {
    /// `whose` says in messages whose PATH `search_path` is, like "the service's".
    pub fn new(workspace: &'a Workspace, search_path: String, whose: &'static str) -> Self {
        Self {
            workspace,
            search_path,
            whose,
            seen: BTreeSet::new(),
            missing: Vec::new(),
        }
    }

    /// Checks the commands of the hooks, the secrets and the channels.
    pub fn settings(&mut self) {
        for program in programs_of_settings(&self.workspace.settings.current()) {
            if let Some(missing) = self.check(&program, None, "the settings") {
                self.missing
                    .push(missing.in_settings(self.workspace, &program));
            }
        }
    }

    /// Checks the commands of a card and of its steps. `user` names the card or the flow in
    /// messages.
    pub fn card(&mut self, card: &CardSpec, user: &str) {
        // A card that sets its own PATH does not depend on the server's.
        if !card.env.contains_key("PATH") {
            let commands = [&card.when, &card.run, &card.check].into_iter().flatten();
            for program in commands.flat_map(|command| programs_in(command)) {
                let missing = self.check(&program, card.dir.as_deref(), user);
                self.missing.extend(missing);
            }
        }
        for step in &card.steps {
            self.card(step, user);
        }
    }

    /// Each program that is missing, or else that none is.
    pub fn finish(self) -> Vec<Diagnosis> {
        if !self.missing.is_empty() {
            return self.missing;
        }
        let message = format!("every program that is named is on {} PATH", self.whose);
        vec![Diagnosis::ok("programs", message)]
    }

    fn check(&mut self, program: &str, dir: Option<&str>, user: &str) -> Option<Diagnosis> {
        let is_new = self.seen.insert(program.to_owned());
        let folder = self.workspace.root.join(dir.unwrap_or_default());
        if !is_new || which::which_in(program, Some(&self.search_path), folder).is_ok() {
            return None;
        }
        // A path is only a warning, since an earlier card may be going to write that file.
        if program.contains('/') {
            let message = format!("`{program}`, used by {user}, is missing or not executable");
            return Some(Diagnosis::warning("program_missing", message));
        }
        let message = format!(
            "`{program}`, used by {user}, is not on {} PATH ({})",
            self.whose, self.search_path
        );
        let hint = "install it, or run `relevo service install` from a shell that finds it";
        Some(Diagnosis::error("program_missing", message).with_hint(hint))
    }
}

fn programs_of_settings(settings: &Settings) -> Vec<String> {
    let mut programs = Vec::new();
    let hooks = [&settings.hooks.before_attempt, &settings.hooks.before_close];
    for command in hooks.into_iter().flatten() {
        programs.extend(programs_in(command));
    }
    for (_name, source) in settings.all_secrets() {
        if let SecretSource::Command { command } = source {
            programs.extend(programs_in(command));
        }
    }
    for argv in settings
        .channels
        .values()
        .filter_map(|channel| channel.argv())
    {
        match &argv[..] {
            [_shell, flag, command] if flag == "-c" => programs.extend(programs_in(command)),
            words => programs.extend(words.first().cloned()),
        }
    }
    programs
}
