//! How a setting says where a secret comes from.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

const STAND_IN_PREFIX: &str = "not saved: ";

/// A secret, or where to get it.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a secret is text, { env = \"NAME\" }, { file = \"PATH\" } or { command = \"...\" }"
)]
pub enum SecretSource {
    /// The value itself.
    Text(String),
    /// An environment variable of the engine.
    Env {
        /// The variable's name.
        #[serde(alias = "Env", alias = "ENV")]
        env: String,
    },
    /// The content of a file or of a named pipe.
    File {
        /// Its path, from the workspace.
        #[serde(alias = "File", alias = "FILE")]
        file: String,
    },
    /// What a command prints.
    Command {
        /// A shell command, which runs in the workspace.
        #[serde(alias = "Command", alias = "COMMAND")]
        command: String,
    },
}

impl SecretSource {
    /// Whether reading it may mean waiting. A file may turn out to be a named pipe.
    pub(super) fn may_be_slow(&self) -> bool {
        matches!(self, Self::Command { .. } | Self::File { .. })
    }
}

/// It shows nothing, so that no log can hold a secret.
impl fmt::Debug for SecretSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretSource")
    }
}

/// What takes the place of a written-out secret in the saved copy of the settings.
pub fn stand_in_for(value: &str) -> String {
    format!("{STAND_IN_PREFIX}{}", blake3::hash(value.as_bytes()))
}

/// Whether [`stand_in_for`] made this text.
pub fn is_stand_in(text: &str) -> bool {
    text.starts_with(STAND_IN_PREFIX)
}
