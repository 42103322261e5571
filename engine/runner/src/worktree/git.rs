//! Running git for a card, inside the card's walls if it has any.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{env, io};

use relevo_walls::{Enclosure, Occupant, Site, Streams};

use crate::walls::walls_with_clients;

/// Nobody is there to answer a hook or to unlock a signing key.
const UNATTENDED: [&str; 4] = [
    "-c",
    "core.hooksPath=/dev/null",
    "-c",
    "commit.gpgSign=false",
];

/// Where git runs.
pub enum Git {
    /// With the engine's rights.
    Outside,
    /// What an agent leaves in a worktree can make git run programs and move other branches.
    Inside(Box<Enclosure>),
}

impl Git {
    /// Git within the same walls as the attempt's work, and without its secrets.
    pub fn inside(site: &Site, attempt_folder: &Path) -> Result<Self, String> {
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
        let (walls, _clients) = walls_with_clients(site, None, &variables);
        let occupant = Occupant {
            attempt_folder,
            env: variables,
            clients: &[],
            home_files: &[],
            outer_env: BTreeMap::new(),
        };
        match Enclosure::raise(site, walls, occupant) {
            Ok(enclosure) => Ok(Self::Inside(Box::new(enclosure))),
            Err(error) => Err(format!("git cannot be confined: {error}")),
        }
    }

    /// Runs git in `dir`, and returns what it printed.
    pub fn run(&mut self, dir: &Path, arguments: &[&str]) -> Result<String, String> {
        let output = self
            .output(dir, &[&UNATTENDED, arguments].concat())
            .map_err(|error| format!("git cannot be run: {error}"))?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            return Err(format!(
                "git in {} failed: {}",
                dir.display(),
                stderr.trim()
            ));
        }
        let stdout = String::from_utf8_lossy(&output.stdout);
        Ok(stdout.trim_end().to_owned())
    }

    fn output(&mut self, dir: &Path, arguments: &[&str]) -> io::Result<Output> {
        let Self::Inside(enclosure) = self else {
            return Command::new("git")
                .arg("-C")
                .arg(dir)
                .args(arguments)
                .env_remove("GIT_DIR")
                .env_remove("GIT_WORK_TREE")
                .stdin(Stdio::null())
                .output();
        };
        let words = ["git"].iter().chain(arguments);
        let argv: Vec<_> = words.map(|word| (*word).to_owned()).collect();
        enclosure
            .spawn(&argv, dir, Streams::captured())?
            .wait_with_output()
    }
}
