//! Finds the secrets among this process's own variables.
//!
//! Keys often reach cards through `pass_env`, where nobody has said that they are secret. So a
//! variable is taken for one if its name and its value look like it.

use crate::settings::{Settings, own_variables};

const SECRET_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD"];
/// Masking a shorter value would hide too much that is no secret.
const SHORTEST_SECRET: usize = 8;

/// The values to mask among this process's variables.
pub fn in_environment(settings: &Settings) -> impl Iterator<Item = String> {
    let mut values = Vec::new();
    // A worker has the secrets that it was given under their own names.
    for name in settings.secrets.keys() {
        if let Ok(value) = std::env::var(name) {
            values.push(value);
        }
    }
    let for_clients = own_variables().filter(|(name, _)| is_for_a_client(name));
    let mut candidates = settings.passed_variables();
    candidates.extend(for_clients.cloned());
    for (name, value) in candidates {
        if looks_secret(&name, &value) {
            values.push(value);
        }
    }
    values.into_iter()
}

/// Whether a variable seems to hold a secret. A path to a key is not one.
pub fn looks_secret(name: &str, value: &str) -> bool {
    let is_secret_word = |word: &str| SECRET_WORDS.iter().any(|ending| word.ends_with(ending));
    value.len() >= SHORTEST_SECRET
        && !value.starts_with('/')
        && name.to_uppercase().split('_').any(is_secret_word)
}

fn is_for_a_client(name: &str) -> bool {
    name.ends_with("_API_KEY") || name.starts_with("ANTHROPIC_") || name.starts_with("CLAUDE_")
}
