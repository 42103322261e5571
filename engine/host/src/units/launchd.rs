//! Two launch agents for macOS: the server, and a health check that runs at intervals.

use std::path::{Path, PathBuf};

use relevo_definitions::workspace::{OWN_FOLDER, SERVER_LOG};
use serde_json::{Value, json};

use super::action::Action;
use super::job::{HEALTH_EVERY_SECS, Job};

/// What follows the service's name in the name of each file.
pub(super) const ENDINGS: &[&str] = &[".plist", "-health.plist"];
/// `bootstrap` exits with this while the job that `bootout` stopped is still being unloaded.
const STILL_UNLOADING: i32 = 5;
/// Where macOS asks each program for permission. They are under the home folder, unless absolute.
const PROTECTED: [&str; 6] = [
    "Desktop",
    "Documents",
    "Downloads",
    "Library/Mobile Documents",
    "Library/CloudStorage",
    "/Volumes",
];

/// Where a user's launch agents are.
pub(super) fn folder(home: &Path) -> PathBuf {
    home.join("Library/LaunchAgents")
}

/// The text of each file, in the order of [`ENDINGS`].
pub(super) fn files(job: &Job) -> Vec<String> {
    let server = json!({
        "Label": job.name,
        "ProgramArguments": [job.program, "-C", job.root, "serve"],
        "EnvironmentVariables": { "PATH": job.search_path },
        "RunAtLoad": true,
        "KeepAlive": true,
        // Running attempts must outlive a restart of the server.
        "AbandonProcessGroup": true,
        // Any other type has its processor time and disk access throttled, and so have its cards.
        "ProcessType": "Interactive",
        // Without it, reading a file that iCloud has evicted fails instead of downloading it.
        "MaterializeDatalessFiles": true,
        "StandardErrorPath": job.root.join(OWN_FOLDER).join(SERVER_LOG),
    });
    let health = json!({
        "Label": format!("{}-health", job.name),
        "ProgramArguments": [job.program, "-C", job.root, "health", "--notify"],
        "EnvironmentVariables": { "PATH": job.search_path },
        "MaterializeDatalessFiles": true,
        "StartInterval": HEALTH_EVERY_SECS,
    });
    vec![as_property_list(&server), as_property_list(&health)]
}

fn as_property_list(agent: &Value) -> String {
    let mut xml = Vec::new();
    plist::to_writer_xml(&mut xml, agent).expect("text, numbers and lists all fit a property list");
    String::from_utf8_lossy(&xml).into_owned() + "\n"
}

/// The PATH that a launch agent's file sets.
pub(super) fn search_path(file: &str) -> Option<String> {
    // A file that has been edited into something else sets none.
    let agent: Value = plist::from_bytes(file.as_bytes()).ok()?;
    let search_path = agent["EnvironmentVariables"]["PATH"].as_str()?;
    Some(search_path.to_owned())
}

/// The folder around `path` for which macOS asks permission, if there is one.
pub(super) fn protected_folder(home: &Path, path: &Path) -> Option<PathBuf> {
    PROTECTED
        .iter()
        // A folder that does not exist holds nothing.
        .filter_map(|name| home.join(name).canonicalize().ok())
        .find(|folder| path.starts_with(folder))
}

/// It unloads the agents first, because launchd reads a file only when it loads it.
pub(super) fn start(files: &[PathBuf]) -> Vec<Action> {
    let mut actions = stop(files);
    for file in files {
        let file = file.to_string_lossy();
        let mut load = Action::required(&["launchctl", "bootstrap", &domain(), &file]);
        load.retry_on = Some(STILL_UNLOADING);
        actions.push(load);
    }
    actions
}

/// Unloads the agents, if they are loaded.
pub(super) fn stop(files: &[PathBuf]) -> Vec<Action> {
    let mut actions = Vec::new();
    for file in files {
        let file = file.to_string_lossy();
        actions.push(Action::optional(&[
            "launchctl",
            "bootout",
            &domain(),
            &file,
        ]));
    }
    actions
}

/// This user's login session.
fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}
