//! The settings, their secrets and their channels.

use relevo_definitions::secrets::SecretSource;
use relevo_definitions::workspace::Workspace;

use super::diagnosis::Diagnosis;
use crate::notify::{self, Message, alert_channels};

/// A shorter secret is not masked, since it would match all over any text.
const SHORTEST_MASKED: usize = 4;

/// Checks the settings, and reads each secret. `as_service` says that the system starts the server,
/// which then gets none of this shell's variables.
pub fn check_settings(workspace: &Workspace, as_service: bool) -> Vec<Diagnosis> {
    let settings = workspace.settings.current();
    let mut found = vec![match workspace.settings.problem() {
        Some(problem) => Diagnosis::of_error("settings_broken", &problem),
        None => Diagnosis::ok("settings", "the settings are valid"),
    }];
    for (name, source) in settings.all_secrets() {
        let problem = match source {
            SecretSource::Env { env } if as_service => Some(hidden_from_service(&name, env)),
            _ => check_secret(workspace, &name, source),
        };
        if let Some(problem) = problem {
            let table = name.rsplit_once('.').map_or(&*name, |(table, _)| table);
            found.push(problem.in_settings(workspace, table));
        }
    }
    if alert_channels(&settings).is_empty() {
        let message = "no channel gets alerts, so nobody is told of a failure";
        let hint = "add one under [channels] in relevo.toml";
        found.push(Diagnosis::warning("no_channel", message).with_hint(hint));
    }
    found
}

fn hidden_from_service(name: &str, variable: &str) -> Diagnosis {
    let message = format!(
        "{name} comes from the variable {variable}, which the service does not get from your shell"
    );
    Diagnosis::error("secret_from_env", message)
        .with_hint("use { file = \"...\" } or { command = \"...\" }")
}

fn check_secret(workspace: &Workspace, name: &str, source: &SecretSource) -> Option<Diagnosis> {
    let value = match workspace.secrets.value(source) {
        Ok(value) => value,
        Err(cause) => {
            let message = format!("{name} cannot be read: {cause}");
            return Some(Diagnosis::error("secret_missing", message));
        }
    };
    if name.ends_with("url") && notify::parse_url(&value).is_err() {
        let message = format!("{name} is not an http or https address");
        return Some(Diagnosis::error("bad_url", message));
    }
    if value.len() < SHORTEST_MASKED {
        let message = format!("{name} is too short to be redacted");
        return Some(Diagnosis::warning("secret_short", message));
    }
    None
}

/// Sends a test message through every channel.
pub fn try_channels(workspace: &Workspace) -> Vec<Diagnosis> {
    let title = format!("Relevo test from {}", workspace.name());
    let test = Message::new(workspace, "test", &title, "This channel works.");
    let mut found = Vec::new();
    for (name, channel) in &workspace.settings.current().channels {
        found.push(match notify::send(workspace, channel, &test) {
            Ok(()) => Diagnosis::ok(
                "channel",
                format!("the channel `{name}` took a test message"),
            ),
            Err(failure) => {
                let message = format!("the channel `{name}` takes no messages: {}", failure.cause);
                Diagnosis::error("channel_failing", message)
                    .in_settings(workspace, &format!("channels.{name}"))
            }
        });
    }
    found
}
