use super::{Action, HEALTH_EVERY_SECS, Service, action};

/// One word of a unit file, whatever it holds.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
            .replace('%', "%%")
    )
}

pub fn files(service: &Service, program: &str, search_path: &str) -> Vec<String> {
    let name = &service.name;
    let relevo = format!(
        "{} -C {}",
        quoted(program),
        quoted(&service.root.to_string_lossy()).replace('$', "$$")
    );
    let environment = format!("Environment={}", quoted(&format!("PATH={search_path}")));
    vec![
        format!(
            "[Unit]\nDescription=Relevo server ({name})\nStartLimitIntervalSec=0\n\n\
             [Service]\nExecStart={relevo} serve\n{environment}\nRestart=always\nRestartSec=5\n\
             # Only the server is stopped, and one attempt running out of memory stops nothing else.\n\
             KillMode=process\nOOMPolicy=continue\n\n\
             [Install]\nWantedBy=default.target\n"
        ),
        format!(
            "[Unit]\nDescription=Relevo health check ({name})\n\n\
             [Service]\nType=oneshot\nExecStart={relevo} health --notify\n{environment}\nSuccessExitStatus=1 2\n"
        ),
        format!(
            "[Unit]\nDescription=Relevo health check timer ({name})\n\n\
             [Timer]\nOnActiveSec={HEALTH_EVERY_SECS}\nOnUnitActiveSec={HEALTH_EVERY_SECS}\n\n\
             [Install]\nWantedBy=timers.target\n"
        ),
    ]
}

pub fn search_path(unit: &str) -> Option<String> {
    let value = unit.lines().find_map(|line| {
        line.strip_prefix("Environment=")?
            .trim_matches('"')
            .strip_prefix("PATH=")
    })?;
    Some(
        value
            .replace("%%", "%")
            .replace("\\\"", "\"")
            .replace("\\\\", "\\"),
    )
}

fn on_both(service: &Service, required: bool, verb: &[&str]) -> Action {
    let (server, timer) = (
        format!("{}.service", service.name),
        format!("{}-health.timer", service.name),
    );
    action(
        required,
        &[&["systemctl", "--user"], verb, &[&server, &timer]].concat(),
    )
}

pub fn start(service: &Service) -> Vec<Action> {
    vec![
        action(true, &["systemctl", "--user", "daemon-reload"]),
        on_both(service, true, &["enable"]),
        on_both(service, true, &["restart"]),
    ]
}

pub fn stop(service: &Service) -> Vec<Action> {
    vec![on_both(service, false, &["disable", "--now"])]
}
