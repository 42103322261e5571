//! The files of a workspace that hold keys, and those that the engine obeys or runs.
//!
//! An agent may not read the first kind or write the second. Paths are from the workspace unless
//! they are absolute, and a folder ends in `/`.

use std::path::{Path, PathBuf};

use crate::layout::{BOARD_FOLDER, OWN_FOLDER, SETTINGS_FILE, expand_home};
use crate::scripts::Named;
use crate::secrets::looks_secret;
use crate::settings::{SecretSource, Settings};
use crate::workspace::Workspace;

const DEFINITIONS: [&str; 6] = [
    SETTINGS_FILE,
    "agents/",
    "flows/",
    "skills/",
    "toolboxes/",
    ".claude/",
];

/// The scripts that a workspace names, by how they are run.
#[derive(Default)]
pub struct Obeyed {
    /// Definitions, and scripts that run with the owner's rights.
    pub files: Vec<String>,
    /// Scripts that judge work.
    pub checks: Vec<String>,
}

impl Workspace {
    /// Where keys are, besides the store.
    pub fn files_with_keys(&self, settings: &Settings) -> Vec<PathBuf> {
        let mut files = vec![PathBuf::from(OWN_FOLDER)];
        files.extend(settings.server.tls_key.as_deref().map(expand_home));
        for source in secret_sources(settings) {
            match source {
                SecretSource::Text(_) => files.push(SETTINGS_FILE.into()),
                SecretSource::File { file } => files.push(expand_home(file)),
                SecretSource::Command { command } => {
                    let mut arguments = Named::in_command(command, Path::new("")).arguments;
                    arguments.retain(|path| self.root.join(path).is_file());
                    files.extend(arguments);
                }
                SecretSource::Env { .. } => {}
            }
        }
        files.sort();
        files.dedup();
        files
    }

    /// What would give a later process more rights, if an agent could write it.
    pub fn obeyed_files(&self, settings: &Settings) -> Obeyed {
        let mut obeyed = Obeyed::default();
        obeyed.files.extend(DEFINITIONS.map(str::to_owned));
        // The mirror rewrites its notes, and takes in what it finds among them.
        let inbox = if settings.mirror { "" } else { "inbox/" };
        obeyed.files.push(format!("{BOARD_FOLDER}/{inbox}"));
        obeyed
            .files
            .extend(as_text(self.scripts_of_settings(settings)));
        for entry in self.flows.entries() {
            // A broken flow runs nothing.
            let Ok(flow) = &entry.parsed else {
                continue;
            };
            for command in flow.commands() {
                let scripts =
                    as_text(Named::in_command(command.text, &expand_home(command.dir)).scripts);
                if command.is_check {
                    obeyed.checks.extend(scripts);
                } else {
                    obeyed.files.extend(scripts);
                }
            }
        }
        obeyed
    }

    fn scripts_of_settings(&self, settings: &Settings) -> Vec<PathBuf> {
        let top = Path::new("");
        let mut commands = Vec::new();
        commands.extend(&settings.hooks.before_attempt);
        commands.extend(&settings.hooks.before_close);
        commands.extend(&settings.worktrees.setup);
        for source in secret_sources(settings) {
            if let SecretSource::Command { command } = source {
                commands.push(command);
            }
        }
        let mut scripts = Vec::new();
        for command in commands {
            scripts.extend(Named::in_command(command, top).scripts);
        }
        for argv in settings
            .channels
            .values()
            .filter_map(|channel| channel.argv())
        {
            scripts.extend(Named::in_words(&argv, top).scripts);
        }
        for harness in settings.harnesses.values() {
            scripts.extend(Named::in_words(&harness.command, top).scripts);
        }
        scripts
    }
}

/// Most variables that are written out for a harness are no secret.
fn secret_sources(settings: &Settings) -> Vec<&SecretSource> {
    let mut sources: Vec<_> = settings.all_secrets().map(|(_, source)| source).collect();
    for (name, source) in settings.harnesses.values().flat_map(|harness| &harness.env) {
        match source {
            SecretSource::Text(text) if !looks_secret(name, text) => {}
            _ => sources.push(source),
        }
    }
    sources
}

fn as_text(paths: Vec<PathBuf>) -> impl Iterator<Item = String> {
    paths
        .into_iter()
        .map(|path| path.to_string_lossy().into_owned())
}
