use std::path::{Path, PathBuf};

use relevo_definitions::workspace::{OWN_FOLDER, SERVER_LOG};
use serde_json::{Value, json};

use super::{Action, HEALTH_EVERY_SECS, Service, action};

/// `bootstrap` exits with this while the job that `bootout` stopped is still being unloaded.
const STILL_UNLOADING: i32 = 5;
/// Where macOS asks each program for permission. These lie under the home folder, unless they are absolute.
const PROTECTED: [&str; 6] = [
    "Desktop",
    "Documents",
    "Downloads",
    "Library/Mobile Documents",
    "Library/CloudStorage",
    "/Volumes",
];

pub fn files(service: &Service, program: &str, search_path: &str) -> Vec<String> {
    let server = json!({
        "Label": service.name,
        "ProgramArguments": [program, "-C", service.root, "serve"],
        "EnvironmentVariables": { "PATH": search_path },
        "RunAtLoad": true,
        "KeepAlive": true,
        // Running attempts must outlive a restart of the server.
        "AbandonProcessGroup": true,
        // Any other type has its processor time and disk access throttled, and so have its cards.
        "ProcessType": "Interactive",
        // Without it, reading a file that iCloud has evicted fails instead of downloading it.
        "MaterializeDatalessFiles": true,
        "StandardErrorPath": service.root.join(OWN_FOLDER).join(SERVER_LOG),
    });
    let health = json!({
        "Label": format!("{}-health", service.name),
        "ProgramArguments": [program, "-C", service.root, "health", "--notify"],
        "EnvironmentVariables": { "PATH": search_path },
        "MaterializeDatalessFiles": true,
        "StartInterval": HEALTH_EVERY_SECS,
    });
    let as_xml = |job: Value| {
        let mut xml = Vec::new();
        plist::to_writer_xml(&mut xml, &job)
            .expect("text, numbers and lists all fit a property list");
        String::from_utf8_lossy(&xml).into_owned() + "\n"
    };
    vec![as_xml(server), as_xml(health)]
}

pub fn search_path(job: &str) -> Option<String> {
    plist::from_bytes::<Value>(job.as_bytes()).ok()?["EnvironmentVariables"]["PATH"]
        .as_str()
        .map(str::to_owned)
}

fn on_each(service: &Service, required: bool, verb: &str) -> Vec<Action> {
    let domain = format!("gui/{}", rustix::process::getuid().as_raw());
    service
        .paths()
        .iter()
        .map(|path| {
            action(
                required,
                &["launchctl", verb, &domain, &path.to_string_lossy()],
            )
        })
        .collect()
}

pub fn start(service: &Service) -> Vec<Action> {
    let mut actions = stop(service);
    for bootstrap in on_each(service, true, "bootstrap") {
        actions.push(Action {
            retry_on: Some(STILL_UNLOADING),
            ..bootstrap
        });
    }
    actions
}

pub fn protected_folder(home: &Path, path: &Path) -> Option<PathBuf> {
    PROTECTED
        .iter()
        // A folder that does not exist holds nothing.
        .filter_map(|name| home.join(name).canonicalize().ok())
        .find(|folder| path.starts_with(folder))
}

pub fn stop(service: &Service) -> Vec<Action> {
    on_each(service, false, "bootout")
}
