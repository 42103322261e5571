//! Checks of a whole set-up. They call no model, and send nothing unless asked to.

mod agents;
mod programs;
mod skills;

use std::path::Path;

pub use agents::check_agents;
pub use programs::{ProgramCheck, programs_in};
use relevo_core::{Error, Reason};
use relevo_definitions::secrets::SecretSource;
use relevo_definitions::settings::SETTINGS_FILE;
use relevo_definitions::workspace::Workspace;
use serde::Serialize;
pub use skills::check_skills;

use crate::alerts::{free_mib, low_disk};
use crate::notify::{self, Message, alert_channels};
use crate::runs::{Exists, broken_flows};

const SYNCED_FOLDERS: [&str; 7] = [
    "Dropbox",
    "Mobile Documents",
    "CloudStorage",
    "OneDrive",
    "Google Drive",
    "Nextcloud",
    "ownCloud",
];
const SYNC_MARKERS: [&str; 4] = [
    ".stfolder",
    ".dropbox.cache",
    ".sync/ID",
    ".nextcloudsync.log",
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Warning,
    Error,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Diagnosis {
    pub level: Level,
    pub code: String,
    pub message: String,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub hint: Option<String>,
}

impl Diagnosis {
    pub fn new(level: Level, code: &str, message: impl Into<String>) -> Self {
        Self {
            level,
            code: code.to_owned(),
            message: message.into(),
            file: None,
            line: None,
            hint: None,
        }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    pub fn of_error(code: &str, error: &Error) -> Self {
        let mut place = error.place().unwrap_or_default().split(':');
        let (file, line) = (
            place
                .next()
                .filter(|file| !file.is_empty())
                .map(str::to_owned),
            place.next().and_then(|line| line.parse().ok()),
        );
        Self {
            file,
            line,
            hint: error.hint().map(str::to_owned),
            ..Self::new(Level::Error, code, error.message())
        }
    }

    pub fn of_reason(level: Level, reason: Reason) -> Self {
        Self {
            hint: reason.hint,
            ..Self::new(level, &reason.code.to_string(), reason.message)
        }
    }

    /// Places it at the first line of the settings that has this text.
    pub fn in_settings(self, workspace: &Workspace, near: &str) -> Self {
        let text = std::fs::read_to_string(workspace.root.join(SETTINGS_FILE)).unwrap_or_default();
        let line = text
            .lines()
            .position(|line| line.contains(near) && !line.trim_start().starts_with('#'));
        Self {
            file: Some(SETTINGS_FILE.to_owned()),
            line: line.map(|at| at + 1),
            ..self
        }
    }
}

/// `as_service` says that the server is started by the system, which passes on none of this shell's variables.
pub fn check_settings(workspace: &Workspace, as_service: bool) -> Vec<Diagnosis> {
    let settings = workspace.settings.current();
    let valid = || Diagnosis::new(Level::Ok, "settings", "the settings are valid");
    let mut found = vec![workspace.settings.problem().map_or_else(valid, |problem| {
        Diagnosis::of_error("settings_broken", &problem)
    })];
    for (name, source) in settings.all_secrets() {
        let problem = match (workspace.secrets.value(source), source) {
            (_, SecretSource::Env { env }) if as_service => Diagnosis::new(
                Level::Error,
                "secret_from_env",
                format!("{name} comes from the variable {env}, which the service does not get from your shell"),
            )
            .with_hint("use { file = \"...\" } or { command = \"...\" }"),
            (Err(cause), _) => {
                Diagnosis::new(Level::Error, "secret_missing", format!("{name} cannot be read: {cause}"))
            }
            (Ok(url), _) if name.ends_with("url") && notify::parse_url(&url).is_err() => {
                Diagnosis::new(Level::Error, "bad_url", format!("{name} is not an http or https address"))
            }
            (Ok(value), _) if value.len() < 4 => {
                Diagnosis::new(Level::Warning, "secret_short", format!("{name} is too short to be redacted"))
            }
            _ => continue,
        };
        found.push(problem.in_settings(
            workspace,
            name.rsplit_once('.').map_or(&name, |(table, _)| table),
        ));
    }
    if alert_channels(&settings).is_empty() {
        found.push(
            Diagnosis::new(
                Level::Warning,
                "no_channel",
                "no channel gets alerts, so nobody is told of a failure",
            )
            .with_hint("add one under [channels] in relevo.toml"),
        );
    }
    found
}

pub fn check_flows(workspace: &Workspace, exists: Exists) -> Vec<Diagnosis> {
    let (entries, broken) = (workspace.flows.entries(), broken_flows(workspace, exists));
    let doubts = entries
        .iter()
        .filter_map(|entry| entry.parsed.as_ref().ok())
        .flat_map(|flow| &flow.doubts);
    let doubts = doubts.map(|doubt| Diagnosis {
        level: Level::Warning,
        ..Diagnosis::of_error("template_in_command", doubt)
    });
    let fine = (broken.is_empty() && !entries.is_empty()).then(|| {
        Diagnosis::new(
            Level::Ok,
            "flows",
            format!("every flow loads ({})", entries.len()),
        )
    });
    broken
        .iter()
        .map(|(_, error)| Diagnosis::of_error("flow_broken", error))
        .chain(doubts)
        .chain(fine)
        .collect()
}

pub fn check_disk(workspace: &Workspace) -> Vec<Diagnosis> {
    let free = || {
        Diagnosis::new(
            Level::Ok,
            "disk",
            format!(
                "{} MiB of disk is free",
                free_mib(&workspace.root).unwrap_or_default()
            ),
        )
    };
    let space = low_disk(workspace, 1.0)
        .map_or_else(free, |reason| Diagnosis::of_reason(Level::Error, reason));
    let store = workspace
        .store
        .canonicalize()
        .unwrap_or_else(|_| workspace.store.clone());
    let synced = store
        .ancestors()
        .find(|folder| is_synced(folder))
        .map(|folder| {
            Diagnosis::new(
                Level::Error,
                "store_synced",
                format!(
                    "the store is inside {}, a synced folder; syncing a database in use damages it",
                    folder.display()
                ),
            )
            .with_hint("move it out, and set `store.dir` in relevo.toml")
        });
    [space].into_iter().chain(synced).collect()
}

fn is_synced(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    SYNCED_FOLDERS.iter().any(|service| {
        name.strip_prefix(service)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '-']))
    }) || SYNC_MARKERS
        .iter()
        .any(|marker| folder.join(marker).exists())
}

pub fn try_channels(workspace: &Workspace) -> Vec<Diagnosis> {
    let message = Message::new(
        workspace,
        "test",
        &format!("Relevo test from {}", workspace.name()),
        "This channel works.",
    );
    let settings = workspace.settings.current();
    let tried = settings.channels.iter().map(|(name, channel)| {
        match notify::send(workspace, channel, &message) {
            Ok(()) => Diagnosis::new(
                Level::Ok,
                "channel",
                format!("the channel `{name}` took a test message"),
            ),
            Err(failure) => Diagnosis::new(
                Level::Error,
                "channel_failing",
                format!("the channel `{name}` takes no messages: {}", failure.cause),
            )
            .in_settings(workspace, &format!("channels.{name}")),
        }
    });
    tried.collect()
}
