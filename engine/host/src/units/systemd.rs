//! Three user units for systemd: the server, a health check, and the timer that runs the check.

use std::env;
use std::path::{Path, PathBuf};

use super::action::Action;
use super::job::{HEALTH_EVERY_SECS, Job};

/// What follows the service's name in the name of each file.
pub(super) const ENDINGS: &[&str] = &[SERVER, "-health.service", TIMER];
const SERVER: &str = ".service";
const TIMER: &str = "-health.timer";

/// Where a user's units are.
pub(super) fn folder(home: &Path) -> PathBuf {
    let config = match env::var_os("XDG_CONFIG_HOME").map(PathBuf::from) {
        Some(config) if config.is_absolute() => config,
        _ => home.join(".config"),
    };
    config.join("systemd/user")
}

/// The text of each file, in the order of [`ENDINGS`].
pub(super) fn files(job: &Job) -> Vec<String> {
    let name = job.name;
    // systemd expands variables in a command's arguments, but not in its program.
    let root = quoted(&job.root.to_string_lossy()).replace('$', "$$");
    let relevo = format!("{} -C {root}", quoted(job.program));
    let path = quoted(&format!("PATH={}", job.search_path));
    let server = format!(
        "[Unit]\n\
         Description=Relevo server ({name})\n\
         StartLimitIntervalSec=0\n\
         \n\
         [Service]\n\
         ExecStart={relevo} serve\n\
         Environment={path}\n\
         Restart=always\n\
         RestartSec=5\n\
         # Only the server is stopped, and one attempt running out of memory stops nothing else.\n\
         KillMode=process\n\
         OOMPolicy=continue\n\
         \n\
         [Install]\n\
         WantedBy=default.target\n"
    );
    let health = format!(
        "[Unit]\n\
         Description=Relevo health check ({name})\n\
         \n\
         [Service]\n\
         Type=oneshot\n\
         ExecStart={relevo} health --notify\n\
         Environment={path}\n\
         SuccessExitStatus=1 2\n"
    );
    let timer = format!(
        "[Unit]\n\
         Description=Relevo health check timer ({name})\n\
         \n\
         [Timer]\n\
         OnActiveSec={HEALTH_EVERY_SECS}\n\
         OnUnitActiveSec={HEALTH_EVERY_SECS}\n\
         \n\
         [Install]\n\
         WantedBy=timers.target\n"
    );
    vec![server, health, timer]
}

/// The text as one word of a unit file, whatever it holds.
fn quoted(text: &str) -> String {
    let escaped = text
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n")
        .replace('%', "%%");
    format!("\"{escaped}\"")
}

/// The PATH that a unit sets.
pub(super) fn search_path(unit: &str) -> Option<String> {
    let escaped = unit.lines().find_map(|line| {
        let assignment = line.strip_prefix("Environment=")?.trim_matches('"');
        assignment.strip_prefix("PATH=")
    })?;
    let search_path = escaped
        .replace("%%", "%")
        .replace("\\\"", "\"")
        .replace("\\\\", "\\");
    Some(search_path)
}

/// Has systemd read the files, and start the server and the timer now and at each login.
pub(super) fn start(name: &str) -> Vec<Action> {
    let server = format!("{name}{SERVER}");
    let timer = format!("{name}{TIMER}");
    vec![
        Action::required(&["systemctl", "--user", "daemon-reload"]),
        Action::required(&["systemctl", "--user", "enable", &server, &timer]),
        Action::required(&["systemctl", "--user", "restart", &server, &timer]),
    ]
}

/// Stops the server and the timer for good, if they are running.
pub(super) fn stop(name: &str) -> Vec<Action> {
    let server = format!("{name}{SERVER}");
    let timer = format!("{name}{TIMER}");
    let disable = ["systemctl", "--user", "disable", "--now", &server, &timer];
    vec![Action::optional(&disable)]
}
