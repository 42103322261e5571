//! The keys that the engine itself holds, which must be masked like any secret.

use std::fs;

use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::{OWN_FOLDER, Workspace, expand_home};

/// No key is shorter, so shorter text need not be searched for one.
pub const SHORTEST_OWN_KEY: usize = 32;

/// The owner's token, and each line of the server's TLS key. Of named tokens the engine knows only
/// hashes, and the key of attempts' tokens is not text.
pub fn own_keys(workspace: &Workspace, settings: &Settings) -> Vec<String> {
    let mut files = vec![workspace.root.join(OWN_FOLDER).join("token")];
    if let Some(key) = &settings.server.tls_key {
        files.push(workspace.root.join(expand_home(key)));
    }
    let mut keys = Vec::new();
    for file in files {
        // A key that is not there, or is not text, cannot turn up in text.
        let text = fs::read_to_string(file).unwrap_or_default();
        let lines = text.lines().map(str::trim);
        keys.extend(
            lines
                .filter(|line| line.len() >= SHORTEST_OWN_KEY && !line.starts_with("-----"))
                .map(str::to_owned),
        );
    }
    keys
}
